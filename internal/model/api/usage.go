package api

// MaxPastRunCores bounds the cores of a [PastRun].
const MaxPastRunCores = 1 << 20

// PastUse is the body of POST /v1/usage. It replaces all use that was loaded under the same source.
type PastUse struct {
	Source string    `json:"source"`
	Runs   []PastRun `json:"runs"`
}

// PastRun is a job that ran elsewhere. Its times are seconds since the epoch.
type PastRun struct {
	User    string `json:"user"`
	Group   string `json:"group,omitempty"`
	Account string `json:"account,omitempty"`
	Queue   string `json:"queue,omitempty"`
	// QOS is the one that the job asked for.
	QOS   string `json:"qos,omitempty"`
	Cores int    `json:"cores"`
	GPUs  int    `json:"gpus,omitempty"`
	// Memory is what the job asked for, in bytes.
	Memory int64 `json:"memory,omitempty"`
	Start  int64 `json:"start"`
	End    int64 `json:"end"`
}

// UsageImported answers a [PastUse].
type UsageImported struct {
	// Counted is the number of runs that are recent enough for fair share.
	Counted int `json:"counted"`
}
