package api

// Statistics answers GET /v1/statistics. It covers the jobs that have yet to end, and those that ran and ended in
// the span of fair share's intervals. Jobs that were submitted to Slurm directly are only in Capacity.
type Statistics struct {
	Time  int64 `json:"time"`
	Since int64 `json:"since"`
	// OnlyOwn is set for a caller who may not see others' jobs, and whose figures leave those out.
	OnlyOwn  bool     `json:"only_own,omitempty"`
	Capacity Capacity `json:"capacity"`
	Total    Workload `json:"total"`
	// Parties has an entry for each party of the kind that was asked for, the one with the most use first.
	Parties []Workload `json:"parties"`
}

// Workload sums up some jobs. Times are in seconds, and amounts of work in core-seconds.
type Workload struct {
	// Name is the party's. It is empty for all jobs together.
	Name Text `json:"name,omitempty"`

	Idle    int `json:"idle"`
	Blocked int `json:"blocked"`
	// Backlog is the work that the idle jobs ask for.
	Backlog float64 `json:"backlog"`

	Active int `json:"active"`
	Cores  int `json:"cores"`
	// Outstanding is the work that is left to the active jobs, going by their walltimes.
	Outstanding float64 `json:"outstanding"`

	// Dedicated is the cores of active and ended jobs times how long they have run, and CPUTime what they used of that.
	Dedicated float64 `json:"dedicated"`
	CPUTime   float64 `json:"cpu_time"`

	// The rest is about the jobs that ended. Succeeded counts those with the status 0, and Timed those with a walltime.
	Ended     int     `json:"ended"`
	Succeeded int     `json:"succeeded"`
	Timed     int     `json:"timed"`
	Requested float64 `json:"requested"`
	Wait      float64 `json:"wait"`
	MaxWait   float64 `json:"max_wait"`
	// Expansion sums (wait + run time) / walltime over the timed jobs, and Accuracy run time / walltime, up to 1 each.
	Expansion    float64 `json:"expansion"`
	MaxExpansion float64 `json:"max_expansion"`
	Accuracy     float64 `json:"accuracy"`
}
