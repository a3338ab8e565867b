package pbs

import "github.com/pbsgate/pbsgate/translate"

// The names of job attributes, in the order of [Attributes].
const (
	AttrJobName            = "Job_Name"
	AttrJobOwner           = "Job_Owner"
	AttrResourcesUsed      = "resources_used"
	AttrJobState           = "job_state"
	AttrQueue              = "queue"
	AttrServer             = "server"
	AttrAccountName        = translate.AccountAttribute
	AttrCheckpoint         = "Checkpoint"
	AttrCTime              = "ctime"
	AttrDepend             = "depend"
	AttrErrorPath          = "Error_Path"
	AttrExecHost           = "exec_host"
	AttrExecGPUs           = "exec_gpus"
	AttrExecutionTime      = "Execution_Time"
	AttrGroupList          = "group_list"
	AttrHoldTypes          = "Hold_Types"
	AttrInteractive        = "interactive"
	AttrJoinPath           = "Join_Path"
	AttrKeepFiles          = "Keep_Files"
	AttrMailPoints         = "Mail_Points"
	AttrMailUsers          = "Mail_Users"
	AttrMTime              = "mtime"
	AttrOutputPath         = "Output_Path"
	AttrPriority           = translate.PriorityAttribute
	AttrQTime              = "qtime"
	AttrRerunable          = "Rerunable"
	AttrResourceList       = "Resource_List"
	AttrSessionID          = "session_id"
	AttrShellPathList      = "Shell_Path_List"
	AttrStageIn            = "stagein"
	AttrStageOut           = "stageout"
	AttrUserList           = "User_List"
	AttrVariableList       = "Variable_List"
	AttrEUser              = "euser"
	AttrEGroup             = "egroup"
	AttrQueueType          = "queue_type"
	AttrSchedHint          = "sched_hint"
	AttrComment            = "comment"
	AttrETime              = "etime"
	AttrExitStatus         = "exit_status"
	AttrForwardX11         = "forward_x11"
	AttrSubmitArgs         = "submit_args"
	AttrArrayID            = "job_array_id"
	AttrArrayRequest       = "job_array_request"
	AttrUmask              = "umask"
	AttrStartTime          = "start_time"
	AttrRemaining          = "Walltime.Remaining"
	AttrStartCount         = "start_count"
	AttrFaultTolerant      = "fault_tolerant"
	AttrCompTime           = "comp_time"
	AttrJobType            = "jobtype"
	AttrInteractiveCommand = "inter_cmd"
	AttrTotalRuntime       = "total_runtime"
	AttrProxyUser          = "proxy_user"
	AttrNodeExclusive      = "node_exclusive"
	AttrSubmitHost         = "submit_host"
	AttrWorkDir            = "init_work_dir"
	AttrJobArguments       = "job_arguments"
	AttrReqInformation     = "req_information"
	AttrUserKillDelay      = "user_kill_delay"
	AttrIdleSlotLimit      = "idle_slot_limit"
	AttrTasks              = translate.TasksAttribute
	AttrExtensions         = translate.ExtensionsAttribute
	AttrProIndexes         = "array_indices_submitted"
	AttrBlock              = "block"
	AttrRemoveFiles        = "Remove_Files"
	AttrSlotLimit          = "slot_limit"
	AttrDialect            = "dialect"
	AttrBackend            = "backend"
	AttrSlurmJobID         = "slurm_job_id"
	AttrFindings           = "findings"
	AttrProject            = "project"
)

// AttrProcessors is the count of a job's cores. It has no row, and is sent only to those who ask for it by name.
const AttrProcessors = "processors"

// The starts of the names of a job's resources, as requested and as used.
const (
	ResourcePrefix = translate.ResourcePrefix
	UsedPrefix     = AttrResourcesUsed + "."
)
