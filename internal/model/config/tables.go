package config

import (
	"math"
	"slices"
	"sync"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// The tables are in the order in which Torque prints the attributes. Our own come last.

var serverTable = sync.OnceValue(func() []row[Server] {
	type S = Server
	kept := func(names string) []row[S] { return inert(func(s *S) *pbs.Resources { return &s.inert }, names) }
	return slices.Concat([]row[S]{
		status[S](AttrServerState),
		truth(AttrScheduling, func(s *S) *Optional[bool] { return &s.Scheduling }),
		integer(AttrMaxRunning, func(s *S) *Optional[int] { return &s.MaxRunning }, 0),
		integer(AttrMaxUserRun, func(s *S) *Optional[int] { return &s.MaxUserRun }, 0),
		integer(AttrMaxGroupRun, func(s *S) *Optional[int] { return &s.MaxGroupRun }, 0),
		status[S](AttrTotalJobs),
		status[S](AttrStateCount),
		truth(AttrACLHostEnable, func(s *S) *Optional[bool] { return &s.HostACLEnabled }).by(Manager),
		accessList(AttrACLHosts, func(s *S) *[]string { return &s.HostACL }, oneWord).withRanges().by(Manager),
		truth("acl_user_enable", func(s *S) *Optional[bool] { return &s.UserACLEnabled }).by(Manager),
		accessList("acl_users", func(s *S) *[]string { return &s.UserACL }, oneWord).by(Manager),
		accessList(AttrACLRoots, func(s *S) *[]string { return &s.Roots }, oneWord).by(Owner),
		accessList(AttrManagers, func(s *S) *[]string { return &s.Managers }, userAtHost).by(Manager),
		accessList(AttrOperators, func(s *S) *[]string { return &s.Operators }, userAtHost).by(Manager),
		word(AttrDefaultQueue, func(s *S) *string { return &s.DefaultQueue }, oneWord),
	}, kept("log_events"), []row[S]{
		word("mail_from", func(s *S) *string { return &s.MailFrom }, oneWord).by(Manager),
		truth("query_other_jobs", func(s *S) *Optional[bool] { return &s.QueryOtherJobs }).by(Manager),
		resources(AttrResourcesAvailable, func(s *S) *pbs.Resources { return &s.Available }),
		resources(AttrResourcesDefault, func(s *S) *pbs.Resources { return &s.Defaults }),
		resources(AttrResourcesMax, func(s *S) *pbs.Resources { return &s.Maxima }),
	}, kept("resources_cost system_cost scheduler_iteration node_ping_rate node_check_rate tcp_timeout"), []row[S]{
		prose(AttrComment, func(s *S) *string { return &s.Comment }, noControls),
	}, kept("default_node"), []row[S]{
		truth(AttrNodePack, func(s *S) *Optional[bool] { return &s.policy.nodePack }).by(Manager),
	}, kept(`node_suffix job_stat_rate poll_jobs log_level down_on_error disable_server_id_check
		job_nanny owner_purge queue_centric_limits mom_job_sync`), []row[S]{
		word(AttrMailDomain, func(s *S) *string { return &s.MailDomain }, oneWord).by(Manager),
		status[S](AttrPBSVersion),
		integer(AttrKillDelay, func(s *S) *Optional[int] { return &s.KillDelay }, 0),
		truth("acl_logic_or", func(s *S) *Optional[bool] { return &s.ACLLogicOr }).by(Manager),
		truth("acl_group_sloppy", func(s *S) *Optional[bool] { return &s.ACLGroupSloppy }).by(Manager),
		integer("keep_completed", func(s *S) *Optional[int] { return &s.KeepCompleted }, 0),
		list("submit_hosts", func(s *S) *[]string { return &s.SubmitHosts }, oneWord).withRanges().by(Manager),
		truth("allow_node_submit", func(s *S) *Optional[bool] { return &s.AllowNodeSubmit }).by(Manager),
	}, kept(`allow_proxy_user auto_node_np log_file_max_size log_file_roll_depth
		log_keep_days`), []row[S]{
		integer(AttrNextJobNumber, func(s *S) *Optional[int] { return &s.NextJobNumber }, 0).by(Manager),
	}, kept(`tokens extra_resc server_name sched_version accounting_keep_days lock_file lock_file_update_time
		lock_file_check_time credential_lifetime job_must_report checkpoint_dir`), []row[S]{
		truth("display_job_server_suffix", func(s *S) *Optional[bool] { return &s.ShowSuffix }).by(Manager),
		prose("mail_subject_fmt", func(s *S) *string { return &s.MailSubject }, noControls).by(Manager),
		prose("mail_body_fmt", func(s *S) *string { return &s.MailBody }, anyText).by(Manager),
		integer("max_job_array_size", func(s *S) *Optional[int] { return &s.MaxArraySize }, 1),
		integer("max_slot_limit", func(s *S) *Optional[int] { return &s.MaxSlotLimit }, 1),
		truth("no_mail_force", func(s *S) *Optional[bool] { return &s.NoMailForce }).by(Manager),
		integer("max_user_queuable", func(s *S) *Optional[int] { return &s.MaxUserQueuable }, 0),
	}, kept(`job_suffix_alias use_jobs_subdirs np_default clone_batch_size clone_batch_delay job_start_timeout
		job_force_cancel_time record_job_info record_job_script job_log_file_max_size job_log_file_roll_depth
		job_log_keep_days authorized_users min_threads max_threads thread_idle_seconds moab_array_compatible cray_enabled
		interactive_jobs_can_roam automatic_requeue_exit_code nppcu job_sync_timeout pass_cpu_clock job_full_report_time
		copy_on_rerun job_exclusive_on_use disable_automatic_requeue exit_code_canceled_job timeout_for_job_delete
		timeout_for_job_requeue dont_write_nodes_file acl_user_hosts acl_group_hosts node_submit_exceptions`), []row[S]{
		truth("legacy_vmem", func(s *S) *Optional[bool] { return &s.LegacyVmem }).by(Manager),
	}, kept(`note_append_on_error email_batch_seconds tcp_incoming_timeout ghost_array_recovery cgroup_per_task
		idle_slot_limit default_gpu_mode gres_modifiers`), []row[S]{
		// The server runs this program with its own rights, which a manager need not have.
		word("sendmail_path", func(s *S) *string { return &s.Sendmail }, absolutePath).by(Owner),
		word(AttrDefaultBackend, func(s *S) *string { return &s.DefaultBackend }, oneWord).by(Manager),
		word(AttrDialect, func(s *S) *string { return &s.Dialect },
			choice(pbs.TorqueDialect, pbs.ProDialect, pbs.GridEngineDialect, pbs.LSFDialect)).by(Manager),
		word(AttrListen, func(s *S) *string { return &s.Listen }, hostAndPort).by(Owner),
		word("metrics_listen", func(s *S) *string { return &s.MetricsListen }, fixedAddress).by(Owner),
		integer("certificate_lifetime", func(s *S) *Optional[int] { return &s.CertificateLifetime }, 3).by(Owner),
		list("shared_paths", func(s *S) *[]string { return &s.SharedPaths }, absolutePath).by(Manager),
		bounded("history_days", func(s *S) *Optional[int] { return &s.HistoryDays }, 1, 36500).by(Manager),
		integer("node_requeue_delay", func(s *S) *Optional[int] { return &s.NodeRequeueDelay }, 0),
		truth(AttrPbsdshExitStatus, func(s *S) *Optional[bool] { return &s.PbsdshExitStatus }),
	}, torqueRows(), conventionRows(), vocabularyRows(), schedulingRows(), sharingRows(),
		privilegeRows(func(s *S) *privileges { return &s.privileges }))
})

// jobTypes checks the values of disallowed_types.
func jobTypes(value string) (string, error) {
	return choice("batch", "interactive", "rerunable", "nonrerunable", "fault_tolerant", "fault_intolerant",
		"job_array")(value)
}

var queueTable = sync.OnceValue(func() []row[Queue] {
	type Q = Queue
	kept := func(names string) []row[Q] { return inert(func(q *Q) *pbs.Resources { return &q.inert }, names) }
	return slices.Concat([]row[Q]{
		word(AttrQueueType, func(q *Q) *string { return &q.Type }, choice(Execution, Route)),
		integer(AttrPriority, func(q *Q) *Optional[int] { return &q.Priority }, math.MinInt32),
		integer("max_queuable", func(q *Q) *Optional[int] { return &q.MaxQueuable }, 0),
		integer("max_user_queuable", func(q *Q) *Optional[int] { return &q.MaxUserQueuable }, 0),
		status[Q](AttrTotalJobs),
		status[Q](AttrStateCount),
		integer(AttrMaxRunning, func(q *Q) *Optional[int] { return &q.MaxRunning }, 0),
		truth(AttrACLHostEnable, func(q *Q) *Optional[bool] { return &q.HostACLEnabled }),
		accessList(AttrACLHosts, func(q *Q) *[]string { return &q.HostACL }, oneWord).withRanges(),
		truth("acl_user_enable", func(q *Q) *Optional[bool] { return &q.UserACLEnabled }),
		accessList("acl_users", func(q *Q) *[]string { return &q.UserACL }, oneWord),
		truth("from_route_only", func(q *Q) *Optional[bool] { return &q.FromRouteOnly }),
		resources(AttrResourcesMax, func(q *Q) *pbs.Resources { return &q.Maxima }),
		resources(AttrResourcesMin, func(q *Q) *pbs.Resources { return &q.Minima }),
		resources(AttrResourcesDefault, func(q *Q) *pbs.Resources { return &q.Defaults }),
		truth("acl_group_enable", func(q *Q) *Optional[bool] { return &q.GroupACLEnabled }),
		accessList("acl_groups", func(q *Q) *[]string { return &q.GroupACL }, noControls),
		truth("acl_logic_or", func(q *Q) *Optional[bool] { return &q.ACLLogicOr }),
		truth("acl_group_sloppy", func(q *Q) *Optional[bool] { return &q.ACLGroupSloppy }),
		status[Q]("mtime"),
		list("disallowed_types", func(q *Q) *[]string { return &q.DisallowedTypes }, jobTypes),
	}, kept("checkpoint_dir checkpoint_min checkpoint_defaults resources_available"), []row[Q]{
		integer(AttrKillDelay, func(q *Q) *Optional[int] { return &q.KillDelay }, 0).only(Execution),
		integer(AttrMaxUserRun, func(q *Q) *Optional[int] { return &q.MaxUserRun }, 0).only(Execution),
		integer(AttrMaxGroupRun, func(q *Q) *Optional[int] { return &q.MaxGroupRun }, 0).only(Execution),
		integer("keep_completed", func(q *Q) *Optional[int] { return &q.KeepCompleted }, 0),
		list(AttrRouteDestinations, func(q *Q) *[]string { return &q.Destinations }, oneWord).only(Route),
	}, kept("alt_router route_held_jobs route_waiting_jobs route_retry_time route_lifetime"), []row[Q]{
		truth(AttrEnabled, func(q *Q) *Optional[bool] { return &q.Enabled }),
		truth(AttrStarted, func(q *Q) *Optional[bool] { return &q.Started }),
		list(AttrHostlist, func(q *Q) *[]string { return &q.Hosts }, oneWord).withRanges(),
	}, kept("restartable max_report is_transit"), []row[Q]{
		list(AttrFeaturesRequired, func(q *Q) *[]string { return &q.Features }, oneWord),
	}, kept(`required_login_property req_information_max
		req_information_min req_information_default ghost_queue rendezvous_retry reserved_expedite reserved_sync`), []row[Q]{
		word(AttrBackend, func(q *Q) *string { return &q.Backend }, oneWord).only(Execution).by(Manager),
		word(AttrPartition, func(q *Q) *string { return &q.Partition }, oneWord).only(Execution).by(Manager),
	}, privilegeRows(func(q *Q) *privileges { return &q.privileges }))
})

var nodeTable = sync.OnceValue(func() []row[Node] {
	kept := func(names string) []row[Node] { return inert(func(n *Node) *pbs.Resources { return &n.inert }, names) }
	return slices.Concat([]row[Node]{
		{name: AttrState, role: Operator, show: showNodeState, change: changeNodeState},
		fixed[Node](AttrPowerState, "Running"),
		integer(AttrNP, func(n *Node) *Optional[int] { return &n.Cores }, 1),
		list(AttrProperties, func(n *Node) *[]string { return &n.Properties }, oneWord),
		fixed[Node](AttrNType, "cluster"),
	}, reported[Node]("jobs status"), []row[Node]{
		prose(AttrNote, func(n *Node) *string { return &n.Note }, noControls),
		integer(AttrGPUs, func(n *Node) *Optional[int] { return &n.GPUs }, 0),
		word(AttrMemory, func(n *Node) *string { return &n.Memory }, size),
		keyedList(AttrGres, func(n *Node) *[]string { return &n.Generic }, generic),
		word(AttrPartition, func(n *Node) *string { return &n.Partition }, plainName).by(Manager),
	}, kept("mom_service_port mom_manager_port num_node_boards numa_board_str numa_gpu_node_str mics TTL acl requestid"),
		reported[Node](`gpu_status mic_status total_sockets total_numa_nodes total_cores total_threads dedicated_sockets
		dedicated_numa_nodes dedicated_cores dedicated_threads`))
})

var backendTable = sync.OnceValue(func() []row[Backend] {
	type B = Backend
	return []row[B]{
		word(AttrType, func(b *B) *string { return &b.Type }, choice("slurm")),
		word(AttrURL, func(b *B) *string { return &b.URL }, serviceURL),
		word(AttrCAFile, func(b *B) *string { return &b.CAFile }, absolutePath),
		word("api_version", func(b *B) *string { return &b.APIVersion }, apiVersion),
		word(AttrJWTKey, func(b *B) *string { return &b.JWTKey }, absolutePath),
		word(AttrTokenFile, func(b *B) *string { return &b.TokenFile }, absolutePath),
		word(AttrTokenCommand, func(b *B) *string { return &b.TokenCommand }, noControls),
		word(AttrPartition, func(b *B) *string { return &b.Partition }, oneWord),
		word("gpu_partition", func(b *B) *string { return &b.GPUPartition }, oneWord),
		integer("max_jobs", func(b *B) *Optional[int] { return &b.MaxJobs }, 1),
		list("feature_map", func(b *B) *[]string { return &b.FeatureMap }, pair),
		list("account_map", func(b *B) *[]string { return &b.AccountMap }, pair),
		list("qos_map", func(b *B) *[]string { return &b.QOSMap }, pair),
		list("resource_map", func(b *B) *[]string { return &b.ResourceMap }, resourcePair),
		word("unknown_resources", func(b *B) *string { return &b.UnknownResources }, choice("ignore", "refuse")),
		word("spool_dir", func(b *B) *string { return &b.Spool }, absolutePath),
		word("program", func(b *B) *string { return &b.Program }, absolutePath),
		word("slurm_commands", func(b *B) *string { return &b.Commands }, absolutePath),
	}
})

// fixed is an attribute with one possible value, which Torque's dumps set.
func fixed[T any](name, value string) row[T] {
	return row[T]{
		name: name, role: Operator,
		show: func(*T) api.Attributes { return shown(name, value) },
		change: func(_ *T, e edit) error {
			_, err := choice(value)(e.value)
			return err
		},
	}
}

func showNodeState(n *Node) api.Attributes {
	if n.Offline {
		return shown(AttrState, "offline")
	}
	return shown(AttrState, "free")
}

// changeNodeState takes every state that a dump may hold. Only offline is the site's to decide.
func changeNodeState(n *Node, e edit) error {
	if e.operator == "" || e.operator == "=" {
		n.Offline = false
	}
	for _, given := range members(e.value) {
		state, err := choice("free", "offline", "down", "job-exclusive", "busy", "state-unknown")(given)
		if err != nil {
			return err
		}
		if state == "offline" {
			n.Offline = e.operator != "-="
		}
	}
	return nil
}
