package importer

import (
	"path"
	"strings"
)

// advice is what to do instead of the settings whose names match one of some patterns.
type advice struct{ patterns, text string }

// adviceFor takes the first that matches, in any case.
func adviceFor(name string, table []advice) string {
	for _, a := range table {
		for pattern := range strings.FieldsSeq(strings.ToLower(a.patterns)) {
			if matches, _ := path.Match(pattern, strings.ReplaceAll(strings.ToLower(name), "/", "_")); matches {
				return a.text
			}
		}
	}
	return ""
}

func adviceOnAttribute(name string) string {
	return adviceFor(name, []advice{
		{"log_* job_log_*", "the server has one log; rotate it with logrotate or the journal"},
		{"accounting_keep_days", "accounting logs are kept for good; remove old ones from cron"},
		{"record_job_*", "there is no job log; use tracejob and the accounting log"},
		{"server_name", "name the server with pbsgate up --server-name, or pbsgate server --name"},
		{"np_default auto_node_np", "give each node its np"},
		{"default_node", "set resources_default.nodes"},
		{"down_on_error", "set $down_on_error in each node's mom_priv/config"},
		{"allow_proxy_user authorized_users",
			"a host submits once it has joined and is in submit_hosts; managers have qsub -P"},
		{"acl_user_hosts acl_group_hosts node_submit_exceptions",
			"this restriction is not enforced; use acl_users with user@host, and submit_hosts"},
		{"extra_resc tokens", "count such resources in floating_gres or a node's gres"},
		{"req_information_*", "this is not enforced; use resources_max, resources_min and resources_default"},
		{"resources_available*", "a queue's total is not enforced; set its limit.cores, limit.nodes or limit.memory"},
		{"route_*", "jobs are routed at once, held ones too, and wait as long as a destination is full"},
		{"checkpoint_*", "jobs are not checkpointed"},
		{"job_exclusive_on_use", "set resources_default.naccesspolicy = singlejob"},
		{"default_gpu_mode", "set the GPUs' mode with nvidia-smi, at boot or in the prologue"},
		{"*_automatic_requeue automatic_requeue_* exit_code_canceled_job job_suffix_alias",
			"there is no counterpart; check the scripts that rely on it"},
		{"num_node_boards numa_* mics", "a node is one pool of cores; count devices in its gres"},
		{"*", "it has no effect here, and is left out"},
	})
}

func adviceOnMomSetting(name string) string {
	return adviceFor(name, []advice{
		{"$pbsserver $pbsclient $clienthost $restricted $mom_host $alias_server_name",
			"a node learns its server and its name from pbsgate join"},
		{"$rcpcmd $nospool_dir_list",
			"output is delivered without rcp; list the folders that every host has in the server's shared_paths"},
		{"$log*", "the daemon has one log; rotate it with logrotate or the journal"},
		{"$auto_*_load", "give each node its own $max_load and $ideal_load"},
		{"$job_output_file_umask", "a user's own umask is not known when the files are made; give one, such as 022"},
		{"$ignwalltime", "the node enforces walltime, as Maui did; drop the default or the request that should not hold"},
		{"$*checkpoint* $restart_script", "jobs are not checkpointed"},
		{"$job_starter* $jobstarter $preexec", "no wrapper starts jobs; use prologue.user or the submit filter"},
		{"$*", "it has no effect here, and is left out"},
		{"*", "a node reports no resources of its own; give it a property or a gres with qmgr"},
	})
}

func adviceOnFile(name string) string {
	return adviceFor(name, []advice{
		{"pbs_environment", "the daemons pass no variables to jobs; set them in the users' profiles"},
		{"mom.layout", "a node is one pool of cores"},
		{"mom_hierarchy", "each node talks to the server itself"},
		{"sched_config resource_group dedicated_time holidays",
			"pbs_sched's policy is not read; set the server's with qmgr, and use setres for dedicated time"},
		{"maui-private.cfg moab-private.cfg", "it is not read; hosts prove who they are with certificates"},
	})
}
