package api

import "github.com/pbsgate/pbsgate/translate"

// Ending is how a job or a run ended.
type Ending string

// The endings. All but Succeeded and Requeued count as failures.
const (
	Succeeded Ending = "succeeded"
	// ExitedBadly is an exit status of the script's own, other than 0.
	ExitedBadly Ending = "failed"
	Signalled   Ending = "killed"
	OutOfTime   Ending = "out_of_time"
	OutOfMemory Ending = "out_of_memory"
	Deleted     Ending = "deleted"
	// Dropped is for a job whose dependency could no longer be met.
	Dropped    Ending = "dropped"
	NotStarted Ending = "not_started"
	Lost       Ending = "lost"
	// Requeued is for a run that was broken off to be tried again.
	Requeued Ending = "requeued"
)

// FinishedJob is a job, an array or an element that has ended, or one of its runs. Times are seconds since the epoch,
// durations are in seconds and sizes in bytes.
type FinishedJob struct {
	ID      string `json:"id"`
	Name    Text   `json:"name"`
	User    string `json:"user"`
	Group   string `json:"group"`
	Account Text   `json:"account"`
	Project Text   `json:"project"`
	Queue   string `json:"queue"`
	// Backend is "torque" for a job from another server's log, and empty for one that reached no backend.
	Backend string `json:"backend"`

	// ExitStatus is null if there is none, as for a job that was deleted while it waited.
	ExitStatus *int `json:"exit_status"`
	// Signal is the number of the signal that ended the job, if the exit status names one.
	Signal int    `json:"signal,omitempty"`
	Ending Ending `json:"outcome"`
	// Reason says in words why the job ended.
	Reason Text `json:"reason"`
	// Run counts the job's starts, up to this one. Superseded is set if the job went on after this run.
	Run        int  `json:"run"`
	Superseded bool `json:"superseded,omitempty"`

	Submitted int64 `json:"submitted"`
	Eligible  int64 `json:"eligible,omitempty"`
	// Started is zero if the job never ran.
	Started int64 `json:"started,omitempty"`
	Ended   int64 `json:"ended"`

	Hosts []string `json:"hosts,omitempty"`
	// Cores and GPUs are those that the job held, or if it never ran those that it asked for.
	Cores int `json:"cores"`
	GPUs  int `json:"gpus"`
	// The limits are zero if there was none.
	WalltimeLimit int64 `json:"walltime_limit"`
	MemoryLimit   int64 `json:"memory_limit"`
	Walltime      int64 `json:"walltime"`
	// CPUTime is null, and the two peaks are zero, if they were not measured.
	CPUTime       *float64 `json:"cpu_time"`
	Memory        int64    `json:"memory"`
	VirtualMemory int64    `json:"virtual_memory"`
	// Efficiency is CPU time over core time, or null.
	Efficiency *float64 `json:"efficiency"`

	// Attributes holds those of qstat -f that the query named, and that the caller may see.
	Attributes Attributes `json:"attributes,omitempty"`
}

// HistoryOrder is what a [HistoryQuery] sorts by.
type HistoryOrder string

// The orders.
const (
	ByEnd        HistoryOrder = "ended"
	ByStart      HistoryOrder = "started"
	BySubmission HistoryOrder = "submitted"
	ByID         HistoryOrder = "id"
	ByName       HistoryOrder = "name"
	ByUser       HistoryOrder = "user"
	ByQueue      HistoryOrder = "queue"
	ByBackend    HistoryOrder = "backend"
	ByEnding     HistoryOrder = "outcome"
	ByExitStatus HistoryOrder = "exit_status"
	ByCores      HistoryOrder = "cores"
	ByWalltime   HistoryOrder = "walltime"
	ByMemory     HistoryOrder = "memory"
)

// The sizes of a page of the history, the most jobs that are counted for [History.Total], and the most ids in a query.
const (
	DefaultHistoryPage = 1000
	MaxHistoryPage     = 10_000
	MaxHistoryCount    = 100_000
	MaxHistoryIDs      = 500
)

// HistoryQuery is the query of GET /v1/history. The zero value lists all that the caller may see, oldest end first.
// An array is listed as its elements. It has an entry of its own only if some of them ended without ever being tried.
type HistoryQuery struct {
	// IDs limits the list to these jobs. An array's id, or its number alone, stands for its elements.
	IDs []string
	// Mine limits the list to the caller's jobs.
	Mine                                                bool
	Users, Groups, Accounts, Projects, Queues, Backends []string
	// Name is a job's name, in which * and ? are wildcards. An element also answers to its array's name.
	Name string
	// Search is a job's id, or a part of its name, user, account or queue in any case.
	Search string
	// Since and Until bound the time of the end, the first inclusively. Zero is no bound.
	Since, Until int64
	Failed       bool
	// Runs lists each run, also one that was requeued, and leaves out what never ran.
	Runs bool
	// Attributes is as in a [JobQuery].
	Attributes []string

	Order      HistoryOrder
	Descending bool
	// Limit is [DefaultHistoryPage] if zero. After is the [History.Next] of the page before.
	Offset, Limit int
	After         string
	// Count asks for [History.Total].
	Count bool
}

// History answers a [HistoryQuery].
type History struct {
	Jobs []FinishedJob `json:"jobs"`
	// Next is set if there are more jobs.
	Next string `json:"next,omitempty"`
	// Total counts the jobs on all pages, up to [MaxHistoryCount].
	Total int `json:"total,omitempty"`
	// Incomplete says why some jobs may be missing for now.
	Incomplete string `json:"incomplete,omitempty"`
}

// FinishedDetail answers GET /v1/history/{id}.
type FinishedDetail struct {
	// Job has all attributes. For an array that has yet to end, its Ending is empty.
	Job FinishedJob `json:"job"`
	// Earlier lists the runs before the last, oldest first.
	Earlier []FinishedJob `json:"earlier_runs,omitempty"`
	// Fit is a value for -l that would have fitted what the job used. For an array it fits each element.
	Fit      string              `json:"fit,omitempty"`
	Findings []translate.Finding `json:"findings,omitempty"`
	Array    *ArraySummary       `json:"array,omitempty"`
	// Incomplete is as in [History].
	Incomplete string `json:"incomplete,omitempty"`
}

// ArraySummary is what became of an array's elements. Indexes are written as qsub -t takes them.
type ArraySummary struct {
	Total int `json:"total"`
	// Unfinished counts the elements that still wait or run.
	Unfinished int          `json:"unfinished"`
	Endings    []ArrayGroup `json:"outcomes"`
	// Failed holds the indexes of all that ended without success.
	Failed string `json:"failed"`
}

// ArrayGroup is the elements that ended in one way.
type ArrayGroup struct {
	Ending  Ending `json:"outcome"`
	Count   int    `json:"count"`
	Indexes string `json:"indexes"`
}

// Resubmission is the body of POST /v1/history/{id}/resubmission, which is answered with [Submitted].
type Resubmission struct {
	// Key is as in a [Submission].
	Key string `json:"key,omitempty"`
}

// MaxLogRecords bounds [LogRecords].
const MaxLogRecords = 2000

// LogRecords is the body of POST /v1/history: end records, as lines of an accounting log.
type LogRecords struct {
	Lines []Text `json:"lines"`
	// Backend is what the jobs are put down to; [FormerBackend] if empty.
	Backend string `json:"backend,omitempty"`
}

// FormerBackend stands for the batch system whose logs were loaded.
const FormerBackend = "torque"

// HistoryState answers GET /v1/health/history.
type HistoryState struct {
	// Days is for how long jobs are kept.
	Days int `json:"days"`
	// Loading is set while the server loads its own accounting logs.
	Loading bool `json:"loading,omitempty"`
	// Problem is set while the history cannot be written, and Cure says what to do about it.
	Problem string `json:"problem,omitempty"`
	Cure    string `json:"cure,omitempty"`
}

// LogLoaded answers [LogRecords].
type LogLoaded struct {
	Added int `json:"added"`
	// Known counts the jobs that the history had already, and TooOld those that history_days leaves out.
	Known  int `json:"known"`
	TooOld int `json:"too_old"`
}

// UsageKey is what a [UsageQuery] adds up by.
type UsageKey string

// The keys.
const (
	PerUser    UsageKey = "user"
	PerGroup   UsageKey = "group"
	PerAccount UsageKey = "account"
	PerQueue   UsageKey = "queue"
	PerBackend UsageKey = "backend"
)

// UsageStep is the length of the parts of a period. They follow the server's time zone, and a week starts on Monday.
type UsageStep string

// The steps. Hours are for periods of up to a week.
const (
	Hourly  UsageStep = "hour"
	Daily   UsageStep = "day"
	Weekly  UsageStep = "week"
	Monthly UsageStep = "month"
)

// UsageQuery is the query of GET /v1/usage.
type UsageQuery struct {
	// Without By, all jobs are added up together. Without Step, the period is not divided.
	By   UsageKey
	Step UsageStep
	// Since and Until are as in a [HistoryQuery].
	Since, Until                              int64
	Users, Groups, Accounts, Queues, Backends []string
}

// Usage answers a [UsageQuery]. Its rows are in the order of time, and then the largest first. None is empty.
type Usage struct {
	Rows  []UsageRow `json:"rows"`
	Total UsageRow   `json:"total"`
	// OwnOnly is set if the caller may not see other users' jobs, so that only their own are counted.
	OwnOnly bool `json:"own_only,omitempty"`
	// Incomplete is as in [History].
	Incomplete string `json:"incomplete,omitempty"`
}

// UsageRow is what the finished runs of one party used. Hours count where they fell, and a job where it ended.
type UsageRow struct {
	// Start is that of the step.
	Start int64 `json:"start,omitempty"`
	Name  Text  `json:"name"`
	// Jobs counts those that ran, and Failed those of them that did not succeed.
	Jobs      int64   `json:"jobs"`
	Failed    int64   `json:"failed"`
	CoreHours float64 `json:"core_hours"`
	GPUHours  float64 `json:"gpu_hours"`
	// The waits are in seconds, from when a job was eligible until it first started.
	MeanWait    float64 `json:"mean_wait"`
	LongestWait int64   `json:"longest_wait"`
	// Efficiency is CPU time over core time, for the runs that were measured. It is null if none was.
	Efficiency *float64 `json:"efficiency"`
}
