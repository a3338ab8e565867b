package api

import "github.com/pbsgate/pbsgate/translate"

// Overview answers GET /v1/overview: the cluster at a glance, from memory.
type Overview struct {
	Time   int64  `json:"time"`
	Server string `json:"server"`
	// User is the caller, who with Operator may drain nodes and control others' jobs.
	User     string `json:"user"`
	Operator bool   `json:"operator"`
	SeesAll  bool   `json:"sees_all"`
	// Backends has the native one first.
	Backends []BackendLoad `json:"backends"`
	Queues   []QueueLoad   `json:"queues"`
}

// BackendLoad is a backend and its nodes.
type BackendLoad struct {
	Name string `json:"name"`
	// Native is set for the backend whose nodes are pbsgate's own.
	Native bool       `json:"native"`
	Works  bool       `json:"works"`
	Nodes  []NodeLoad `json:"nodes"`
	// Running has the use that is not in the history yet, of the jobs that the caller may see.
	Running []RunningUse `json:"running,omitempty"`
}

// RunningUse is the cores of the running jobs that started in one quarter of an hour, and their mean start.
type RunningUse struct {
	Since int64 `json:"since"`
	Cores int   `json:"cores"`
}

// NodeLoad is a node and what jobs have of it, also those that the caller may not see. Memory is in bytes.
type NodeLoad struct {
	Name       string `json:"name"`
	Cores      int    `json:"cores"`
	UsedCores  int64  `json:"used_cores,omitempty"`
	GPUs       int    `json:"gpus,omitempty"`
	UsedGPUs   int64  `json:"used_gpus,omitempty"`
	Memory     int64  `json:"memory,omitempty"`
	UsedMemory int64  `json:"used_memory,omitempty"`
	Features   []Text `json:"features,omitempty"`
	Down       bool   `json:"down,omitempty"`
	Offline    bool   `json:"offline,omitempty"`
	Note       Text   `json:"note,omitempty"`
	// Message says why the node fails its health check.
	Message Text `json:"message,omitempty"`
}

// QueueLoad is a queue and the number of its jobs and array elements.
type QueueLoad struct {
	Name string `json:"name"`
	// Backend is empty for a routing queue.
	Backend string `json:"backend,omitempty"`
	Enabled bool   `json:"enabled"`
	Started bool   `json:"started"`
	Running int    `json:"running"`
	Queued  int    `json:"queued"`
	// Held includes those that wait for their start time.
	Held int `json:"held"`
}

// Stage divides the unfinished jobs.
type Stage string

// The stages.
const (
	RunningStage Stage = "running"
	WaitingStage Stage = "waiting"
)

// MaxListed is the most jobs in one [Listing].
const MaxListed = 500

// ListingQuery is the query of GET /v1/listing. What is empty limits nothing.
type ListingQuery struct {
	// Search has words, each of which must be in the job's id, name, user or queue, in any case.
	Search      string
	User, Queue string
	// Node lists what runs there, and so an array's elements in its place.
	Node  string
	Stage Stage
	// Sort is "id", "name", "user", "queue", "state", "cores" or "elapsed". Ties go by id.
	Sort          string
	Descending    bool
	Offset, Limit int
}

// Listing is one page of the unfinished jobs.
type Listing struct {
	// Running and Waiting count the matches of the query without its stage, and Total those with it.
	Running int         `json:"running"`
	Waiting int         `json:"waiting"`
	Total   int         `json:"total"`
	Jobs    []ListedJob `json:"jobs"`
}

// ListedJob is a row of a [Listing]. Durations are in seconds.
type ListedJob struct {
	ID        string `json:"id"`
	Name      Text   `json:"name"`
	User      string `json:"user"`
	Queue     string `json:"queue"`
	State     string `json:"state"`
	Cores     int    `json:"cores"`
	Submitted int64  `json:"submitted"`
	Walltime  int64  `json:"walltime,omitempty"`
	Elapsed   int64  `json:"elapsed,omitempty"`
	Comment   Text   `json:"comment,omitempty"`
	Tally     *Tally `json:"tally,omitempty"`
}

// Details answers GET /v1/jobs/{id}/details with what qstat gives only as text.
type Details struct {
	Findings []translate.Finding `json:"findings,omitempty"`
	// After has the jobs that this one waits for, and Before those that wait for it.
	After  []Link `json:"after,omitempty"`
	Before []Link `json:"before,omitempty"`
	// Elements has those of an array's elements that qstat shows.
	Elements *Elements `json:"elements,omitempty"`
}

// Link is a dependency, as one of its jobs sees it.
type Link struct {
	ID string `json:"id"`
	// Type is "after", "afterok", "afternotok" or "afterany".
	Type string `json:"type"`
	Met  bool   `json:"met,omitempty"`
}

// Elements sorts an array's indexes, each kind as ranges in the form of qsub -t.
type Elements struct {
	Queued    string `json:"queued,omitempty"`
	Held      string `json:"held,omitempty"`
	Running   string `json:"running,omitempty"`
	Succeeded string `json:"succeeded,omitempty"`
	Failed    string `json:"failed,omitempty"`
	// Removed ended without running.
	Removed string `json:"removed,omitempty"`
}

// Script answers GET /v1/jobs/{id}/script. A job has one of the two.
type Script struct {
	Script  Text   `json:"script,omitempty"`
	Command []Text `json:"command,omitempty"`
}
