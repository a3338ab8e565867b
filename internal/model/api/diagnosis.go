package api

// Diagnosis answers GET /v1/nodes/{name}/diagnosis.
type Diagnosis struct {
	Node   string `json:"node"`
	Server string `json:"server"`
	// QuietSeconds is how long the server had not heard from the node when it asked.
	QuietSeconds int64 `json:"quiet_seconds"`
	// Message says why the node fails its health check, or why jobs fail to start there.
	Message       Text       `json:"message,omitempty"`
	Daemon        NodeDaemon `json:"daemon"`
	Jobs          []NodeJob  `json:"jobs"`
	AssignedCores int        `json:"assigned_cores"`
}

// NodeDaemon is what a node's daemon measures when it is asked. Sizes are in bytes.
type NodeDaemon struct {
	Host          Text  `json:"host"`
	Version       Text  `json:"version"`
	PID           int   `json:"pid"`
	ActiveSeconds int64 `json:"active_seconds"`
	// SiteFolder is mom_priv, and Scripts names the prologues and epilogues in it.
	SiteFolder Text     `json:"site_folder"`
	Scripts    []string `json:"scripts,omitempty"`
	Spool      Text     `json:"spool"`
	// SpoolBlocks is the number that are available on the spool's file system.
	SpoolBlocks uint64 `json:"spool_blocks"`

	// UpdateSeconds is how often the daemon sends its figures to the server. The others are from mom_priv/config.
	UpdateSeconds    int64 `json:"update_seconds"`
	StatusUpdateTime int64 `json:"status_update_time"`
	PrologueSeconds  int64 `json:"prologue_seconds"`
	CheckScript      Text  `json:"check_script,omitempty"`
	CheckSeconds     int64 `json:"check_seconds"`
	DownOnError      bool  `json:"down_on_error"`

	CPUs       int     `json:"cpus"`
	Load       float64 `json:"load"`
	Memory     int64   `json:"memory"`
	FreeMemory int64   `json:"free_memory"`
	Swap       int64   `json:"swap"`
	FreeSwap   int64   `json:"free_swap"`
}

// NodeJob is a job that a node's daemon holds. Its use is that on this node.
type NodeJob struct {
	ID string `json:"id"`
	// State is Torque's word: PRERUN, RUNNING, SUSPEND, EXITING or EXITED.
	State         string `json:"state"`
	Session       int    `json:"session,omitempty"`
	CPUSeconds    int64  `json:"cpu_seconds"`
	Memory        int64  `json:"memory"`
	VirtualMemory int64  `json:"virtual_memory"`
}
