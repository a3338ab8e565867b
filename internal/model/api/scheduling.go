package api

import "github.com/pbsgate/pbsgate/backends"

// Section is the part of the line that a job is in.
type Section string

// The sections, in the order in which a [Line] has them. An idle job competes for nodes, and a blocked one does not.
const (
	Active    Section = "active"
	Idle      Section = "idle"
	Blocked   Section = "blocked"
	Completed Section = "completed"
)

// Credentials say whose a job is. In a query, those that are empty are left out.
type Credentials struct{ User, Group, Account, Queue, QOS string }

// LineQuery is the query of GET /v1/line. The zero value lists every unfinished job that the caller may see.
type LineQuery struct {
	Credentials
	Sections []Section
	// Foreign adds the jobs that were submitted to Slurm directly.
	Foreign bool
}

// Line answers a [LineQuery]. Active jobs come by their end, idle ones by their turn, and the others by id.
type Line struct {
	// Time is the server's. Like all times here, it is seconds since the epoch.
	Time     int64    `json:"time"`
	Capacity Capacity `json:"capacity"`
	// Weights are the points for one unit of each part. FairShare is 1 if fair share is on.
	Weights Priority   `json:"weights"`
	Jobs    []Standing `json:"jobs"`
}

// Capacity counts the nodes of all backends. A node is up if it takes jobs or still runs some.
type Capacity struct {
	Nodes     int `json:"nodes"`
	UpNodes   int `json:"up_nodes"`
	BusyNodes int `json:"busy_nodes"`
	UpCores   int `json:"up_cores"`
	BusyCores int `json:"busy_cores"`
}

// Priority is a waiting job's points, by their source.
type Priority struct {
	Wait      float64 `json:"wait"`
	Queue     float64 `json:"queue"`
	Job       float64 `json:"job"`
	Size      float64 `json:"size"`
	FairShare float64 `json:"fair_share"`
	// Parties is the sum for the job's user, group, account and QOS, and System what an operator has added.
	Expansion float64 `json:"expansion,omitempty"`
	Parties   float64 `json:"parties,omitempty"`
	System    float64 `json:"system,omitempty"`
}

// Total returns the sum, by which jobs are ordered.
func (p Priority) Total() float64 {
	return p.Wait + p.Queue + p.Job + p.Size + p.FairShare + p.Expansion + p.Parties + p.System
}

// Standing is a job as a scheduler sees it. Durations are in seconds.
type Standing struct {
	ID      string `json:"id"`
	Name    Text   `json:"name"`
	User    string `json:"user"`
	Group   string `json:"group"`
	Account Text   `json:"account,omitempty"`
	Queue   string `json:"queue"`
	QOS     string `json:"qos,omitempty"`
	// Precedence is set if an operator has put the job ahead of all that have less.
	Precedence int `json:"precedence,omitempty"`
	// Backend is empty for a job in a routing queue.
	Backend string  `json:"backend,omitempty"`
	Section Section `json:"section"`
	// State is Torque's letter.
	State string `json:"state"`
	// Holds has the letters of the holds that somebody has put on the job. A dependency is none.
	Holds string `json:"holds,omitempty"`
	// Features are the properties that the job asks of its first nodes.
	Features []Text `json:"features,omitempty"`
	// Elements is set for an array: the number of its elements that have no entry of their own.
	Elements int `json:"elements,omitempty"`
	// Processors and Nodes are those that the job has, or else the cores and chunks that it asks for.
	Processors int `json:"processors"`
	Nodes      int `json:"nodes"`
	// Walltime is zero for no limit.
	Walltime int64 `json:"walltime,omitempty"`

	Submitted int64 `json:"submitted"`
	Eligible  int64 `json:"eligible,omitempty"`
	Started   int64 `json:"started,omitempty"`
	Completed int64 `json:"completed,omitempty"`
	Elapsed   int64 `json:"elapsed,omitempty"`
	CPUTime   int64 `json:"cpu_time,omitempty"`
	// Allocated starts with the host where the script runs.
	Allocated  []HostShare `json:"allocated,omitempty"`
	ExitStatus *int        `json:"exit_status,omitempty"`
	// Removed marks a job that was deleted, or ended without running.
	Removed bool `json:"removed,omitempty"`

	// Priority is set for a job in the native backend's line.
	Priority *Priority `json:"priority,omitempty"`
	// Forecast is absent if there is none. In a [Line], a job on the native backend has one only if it is [Reserved].
	Forecast *Forecast `json:"forecast,omitempty"`
	// Waits says why the job has not started. In a [Line], an idle job on the native backend has none.
	Waits []Wait `json:"waits,omitempty"`
}

// Credentials returns the job's.
func (s *Standing) Credentials() backends.Credentials {
	return backends.Credentials{User: s.User, Group: s.Group, Account: string(s.Account), Queue: s.Queue, QOS: s.QOS}
}

// Host returns where the job's script runs, or nothing.
func (s *Standing) Host() string {
	if len(s.Allocated) == 0 {
		return ""
	}
	return s.Allocated[0].Host
}

// Forecast is when a job may start.
type Forecast struct {
	Start     int64     `json:"start"`
	Certainty Certainty `json:"certainty"`
	// Hosts is only in an [Outlook].
	Hosts []string `json:"hosts,omitempty"`
}

// Certainty is the kind of a [Forecast].
type Certainty string

// The kinds of forecast: a reservation, an estimate, one that leaves out some of the jobs ahead, and the job's own
// start time, at which it only joins the line.
const (
	Reserved  Certainty = "reserved"
	Estimated Certainty = "estimated"
	Rough     Certainty = "rough"
	NotBefore Certainty = "not_before"
)

// Wait is one reason for which a job has not started.
type Wait struct {
	Cause  Cause `json:"cause"`
	Reason Text  `json:"reason"`
}

// Cause is the kind of a [Wait].
type Cause string

// The causes. All but the last are the gateway's own.
const (
	UserHold      Cause = "user_hold"
	SystemHold    Cause = "system_hold"
	Dependency    Cause = "dependency"
	StartTime     Cause = "start_time"
	SlotLimit     Cause = "slot_limit"
	ArrayTurn     Cause = "array_turn"
	QueueStopped  Cause = "queue_stopped"
	Routing       Cause = "routing"
	SchedulingOff Cause = "scheduling_off"
	AtBackend     Cause = "backend"
)

// Outlook answers GET /v1/jobs/{id}/outlook. For an array, the job's section, priority, forecast and waits are those
// of the next element to start.
type Outlook struct {
	Time int64    `json:"time"`
	Job  Standing `json:"job"`
	// Handle is the backend's own id for the job.
	Handle     string  `json:"handle,omitempty"`
	StartCount int     `json:"start_count"`
	Comment    Text    `json:"comment,omitempty"`
	Tally      *Tally  `json:"tally,omitempty"`
	Asks       []Chunk `json:"asks"`
	// Resources is the job's Resource_List.
	Resources Attributes `json:"resources,omitempty"`
	Offers    []Offer    `json:"offers,omitempty"`
	// Advice lists what would start the job sooner.
	Advice []Text `json:"advice,omitempty"`
}

// Tally counts an array's elements.
type Tally struct {
	Total   int `json:"total"`
	Running int `json:"running"`
	Ended   int `json:"ended"`
}

// Chunk is a part of a request that must fit on one host, Count times over. Memory is in bytes.
type Chunk struct {
	Count  int   `json:"count"`
	Cores  int   `json:"cores"`
	GPUs   int   `json:"gpus,omitempty"`
	Memory int64 `json:"memory,omitempty"`
	// Features are the host's name and properties, as far as they were asked for.
	Features []Text `json:"features,omitempty"`
	// WholeHost is set if the chunk keeps other jobs off its host.
	WholeHost bool `json:"whole_host,omitempty"`
}

// HostShare is a part of one host. Memory is in bytes.
type HostShare struct {
	Host   string `json:"host"`
	Cores  int    `json:"cores"`
	GPUs   int    `json:"gpus,omitempty"`
	Memory int64  `json:"memory,omitempty"`
}

// Offer is a set of nodes that all suit a job now, or that all fail it for the reason in Obstacle.
type Offer struct {
	Obstacle  Text     `json:"obstacle,omitempty"`
	Hosts     []string `json:"hosts"`
	FreeCores int      `json:"free_cores"`
}

// Openings answers GET /v1/openings: what a job could have now, shortest duration first.
type Openings struct {
	Time     int64     `json:"time"`
	User     string    `json:"user"`
	Group    string    `json:"group"`
	Openings []Opening `json:"openings"`
}

// Opening is what a job could have if it ends within Duration seconds, or if that is zero, however long it runs.
type Opening struct {
	Duration int64       `json:"duration,omitempty"`
	Hosts    []HostShare `json:"hosts"`
}

// Shares answers GET /v1/shares. Its lists of numbers have one for each interval, the present one first.
type Shares struct {
	Enabled bool `json:"enabled"`
	// Interval is in seconds.
	Interval int64   `json:"interval"`
	Depth    int     `json:"depth"`
	Decay    float64 `json:"decay"`
	// Equivalents is set if memory is charged, and Relative if use is weighed as a part of its target.
	Equivalents bool `json:"equivalents,omitempty"`
	Relative    bool `json:"relative,omitempty"`
	// Totals is in core hours. It is absent for a caller who may not see others' jobs.
	Totals []float64 `json:"totals,omitempty"`
	Shares []Share   `json:"shares"`
}

// Share is the use by one party, as percentages of all use.
type Share struct {
	// Kind is "user", "group", "account", "queue" or "qos".
	Kind string `json:"kind"`
	Name Text   `json:"name"`
	// Used is over the whole window, after decay.
	Used   float64 `json:"used"`
	Target float64 `json:"target"`
	// Bound is "floor" or "ceiling" for a target that works one way only.
	Bound     string    `json:"bound,omitempty"`
	Intervals []float64 `json:"intervals"`
}
