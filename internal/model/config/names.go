package config

import "github.com/pbsgate/pbsgate/internal/model/api"

// The names of those attributes that code outside their table uses.
const (
	// The server. Queues have some of these too.
	AttrServerState        = "server_state"
	AttrScheduling         = "scheduling"
	AttrTotalJobs          = "total_jobs"
	AttrStateCount         = "state_count"
	AttrPBSVersion         = "pbs_version"
	AttrNextJobNumber      = "next_job_number"
	AttrDefaultQueue       = "default_queue"
	AttrDefaultBackend     = "default_backend"
	AttrDialect            = "dialect"
	AttrComment            = "comment"
	AttrListen             = "listen"
	AttrManagers           = "managers"
	AttrOperators          = "operators"
	AttrACLRoots           = "acl_roots"
	AttrACLHosts           = "acl_hosts"
	AttrACLHostEnable      = "acl_host_enable"
	AttrMailDomain         = "mail_domain"
	AttrPbsdshExitStatus   = "pbsdsh_exit_status"
	AttrKillDelay          = "kill_delay"
	AttrMaxRunning         = "max_running"
	AttrMaxUserRun         = "max_user_run"
	AttrMaxGroupRun        = "max_group_run"
	AttrResourcesAvailable = "resources_available"
	AttrResourcesDefault   = "resources_default"
	AttrResourcesMax       = "resources_max"
	AttrResourcesMin       = "resources_min"

	// Scheduling, at the server.
	AttrBackfill            = "backfill"
	AttrReservationDepth    = "reservation_depth"
	AttrNodeAllocation      = "node_allocation"
	AttrNodePack            = "node_pack"
	AttrNodePacking         = "node_packing"
	AttrWaitWeight          = "wait_weight"
	AttrQueuePriorityWeight = "queue_priority_weight"
	AttrJobPriorityWeight   = "job_priority_weight"
	AttrSizeWeight          = "size_weight"
	AttrFairshare           = "fairshare"
	AttrFairshareInterval   = "fairshare_interval"
	AttrFairshareDepth      = "fairshare_depth"
	AttrFairshareDecay      = "fairshare_decay"
	AttrFairshareTargets    = "fairshare_targets"
	AttrFloatingGres        = "floating_gres"

	// Queues. A node of another scheduler has AttrBackend too, and a backend AttrPartition.
	AttrQueueType         = "queue_type"
	AttrPriority          = "Priority"
	AttrEnabled           = "enabled"
	AttrStarted           = "started"
	AttrRouteDestinations = "route_destinations"
	AttrBackend           = "backend"
	AttrPartition         = "partition"

	// Nodes.
	AttrState            = "state"
	AttrPowerState       = "power_state"
	AttrNP               = "np"
	AttrProperties       = "properties"
	AttrNType            = "ntype"
	AttrJobs             = "jobs"
	AttrStatus           = "status"
	AttrNote             = "note"
	AttrGPUs             = "gpus"
	AttrMemory           = "memory"
	AttrGres             = "gres"
	AttrDedicatedThreads = "dedicated_threads"
	AttrDedicatedGPUs    = "dedicated_gpus"

	// Backends.
	AttrType         = "type"
	AttrURL          = "url"
	AttrCAFile       = "ca_file"
	AttrJWTKey       = "jwt_key"
	AttrTokenFile    = "token_file"
	AttrTokenCommand = "token_command"

	// Reservations.
	AttrStart    = "start"
	AttrEnd      = "end"
	AttrHosts    = "hosts"
	AttrUsers    = "users"
	AttrGroups   = "groups"
	AttrAccounts = "accounts"
	AttrQueues   = "queues"
)

// The attributes by which jobs are limited, favoured and kept to some nodes.
const (
	AttrLimit                = "limit"
	AttrSoftLimit            = "soft_limit"
	AttrIdleLimit            = "idle_limit"
	AttrOverrideLimit        = "override_limit"
	AttrExemptFrom           = "exempt_from"
	AttrDefaultQOS           = "default_qos"
	AttrAllowedQOS           = "allowed_qos"
	AttrDefaultPartition     = "default_partition"
	AttrAllowedPartitions    = "allowed_partitions"
	AttrPreemptor            = "preemptor"
	AttrPreemptible          = "preemptible"
	AttrPreemptPolicy        = "preempt_policy"
	AttrPreemptGrace         = "preempt_grace"
	AttrNoBackfill           = "no_backfill"
	AttrNoReservation        = "no_reservation"
	AttrHostlist             = "hostlist"
	AttrFeaturesRequired     = "features_required"
	AttrNodeSets             = "node_sets"
	AttrNodeSetsOptional     = "node_sets_optional"
	AttrSizeCap              = "size_cap"
	AttrWaitCap              = "wait_cap"
	AttrExpansionWeight      = "expansion_weight"
	AttrExpansionCap         = "expansion_cap"
	AttrExpansionMinWalltime = "expansion_min_walltime"
	AttrNodeWeight           = "node_weight"
	AttrMemoryWeight         = "memory_weight"
	AttrWalltimeWeight       = "walltime_weight"
	AttrCoreSecondWeight     = "core_second_weight"
)

// PriorityWeightAttr returns the server's attribute by which the Priority of a kind of party is multiplied.
func PriorityWeightAttr(kind api.Kind) string { return string(kind) + "_priority_weight" }

// The attributes of a standing reservation, and those that choose a reservation's nodes and jobs.
const (
	AttrDays         = "days"
	AttrOpens        = "opens"
	AttrCloses       = "closes"
	AttrTimeZone     = "time_zone"
	AttrNodeCount    = "node_count"
	AttrCoresPerNode = "cores_per_node"
	AttrQOS          = "qos"
	AttrMaxWalltime  = "max_walltime"
	AttrByName       = "by_name"
)
