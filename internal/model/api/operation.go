package api

import "github.com/pbsgate/pbsgate/backends"

// EventType names a server-sent event of GET /v1/events.
type EventType string

// The types of event.
const (
	// ReadyEvent opens a stream that resumes nothing. Every later change follows it.
	ReadyEvent EventType = "ready"
	// ResyncEvent says that changes were missed, so the reader must list what it cares about again.
	ResyncEvent EventType = "resync"
	JobEvent    EventType = "job"
	ConfigEvent EventType = "config"
	NodeEvent   EventType = "node"
)

// Event is one server-sent event. Job, Config and Node go with the types of those names.
type Event struct {
	ID   string    `json:"-"`
	Type EventType `json:"type"`
	// Time is seconds since the epoch.
	Time   int64         `json:"time"`
	Job    *JobChange    `json:"job,omitempty"`
	Config *ConfigChange `json:"config,omitempty"`
	Node   *NodeChange   `json:"node,omitempty"`
}

// JobChange says that a job, an array or an element is new, or has another state or queue.
type JobChange struct {
	ID    string `json:"id"`
	User  string `json:"user"`
	Queue string `json:"queue"`
	State string `json:"state"`
	// Previous is the state before, and empty for a new job.
	Previous   string `json:"previous,omitempty"`
	ExitStatus *int   `json:"exit_status,omitempty"`
}

// ConfigChange says that an object was created, set or deleted.
type ConfigChange struct {
	Command Command `json:"command"`
	Kind    Kind    `json:"kind"`
	Name    string  `json:"name"`
}

// NodeChange says that a node has gone down or offline, or is back from that.
type NodeChange struct {
	Name    string            `json:"name"`
	Backend string            `json:"backend"`
	Change  backends.NodeTurn `json:"change"`
	// Down and Offline are the node's state afterwards.
	Down    bool `json:"down"`
	Offline bool `json:"offline"`
	Reason  Text `json:"reason,omitempty"`
}

// Health answers GET /v1/health while all is well.
type Health struct {
	Status string `json:"status"`
}
