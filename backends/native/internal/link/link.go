// Package link is what the server, a node daemon and a supervisor say to each other. Every message is a whole state
// or an order that is safe to repeat, so after a broken connection each side only says again what it knows.
//
// Fields are matched by number. One may be added, but a number never changes meaning. The tag v1 is for [Version.Wrap].
package link

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/job/peek"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

// Hello is a node's first message.
type Hello struct {
	// Version keeps its name, so that a server of any release can read it.
	Version Version `cbor:"Version"`
	Facts   Facts   `cbor:"1,keyasint" v1:"Facts"`
	// Held has a report for every attempt in the node's spool.
	Held []Report `cbor:"2,keyasint" v1:"Held"`
	// Release is the version of the node's program.
	Release string `cbor:"20,keyasint,omitempty"`
	// Term is that of the latest leader that the node has obeyed.
	Term uint64 `cbor:"60,keyasint,omitempty"`
}

// IsStale reports whether a server's term is older than one that a node has obeyed. A single server has none, and
// nobody can have taken its place.
func IsStale(term, obeyed uint64) bool { return term != 0 && term < obeyed }

// Facts is what a node measures of itself. Sizes are in bytes.
type Facts struct {
	// Joined is set if the node is not on the server's own host.
	Joined     bool    `cbor:"1,keyasint" v1:"Joined"`
	Memory     int64   `cbor:"2,keyasint" v1:"Memory"`
	FreeMemory int64   `cbor:"3,keyasint" v1:"FreeMemory"`
	Load       float64 `cbor:"4,keyasint" v1:"Load"`
	// GPUs is the number that the node has found.
	GPUs   int    `cbor:"5,keyasint" v1:"GPUs"`
	Health Health `cbor:"6,keyasint" v1:"Health"`
	// KeepsFor has the uids whose undelivered output the node keeps.
	KeepsFor []uint32 `cbor:"7,keyasint"`
}

// Health is the outcome of a node's health check.
type Health struct {
	// Message is empty unless the check failed.
	Message string `cbor:"1,keyasint" v1:"Message"`
	// Down and Declining both keep new jobs away. Only Down shows in the node's state.
	Down      bool `cbor:"2,keyasint" v1:"Down"`
	Declining bool `cbor:"3,keyasint" v1:"Declining"`
}

// FromNode is any later message from a node.
type FromNode struct {
	Facts  *Facts  `cbor:"1,keyasint" v1:"Facts"`
	Report *Report `cbor:"2,keyasint" v1:"Report"`
}

// Key is a [backends.Key].
type Key struct {
	Job   int64 `cbor:"1,keyasint" v1:"Job"`
	Index int64 `cbor:"2,keyasint" v1:"Index"`
	Try   int64 `cbor:"3,keyasint" v1:"Try"`
}

// Report is the state of an attempt on one node. The spool stores it too, so a field's number never changes meaning.
type Report struct {
	Key     Key            `cbor:"1,keyasint"`
	Phase   backends.Phase `cbor:"2,keyasint"`
	Session int            `cbor:"3,keyasint,omitempty"`

	// An open attempt with the time Ended has given up its cores, and is delivering its files.
	Started       time.Time     `cbor:"4,keyasint,omitzero"`
	Ended         time.Time     `cbor:"5,keyasint,omitzero"`
	CPUTime       time.Duration `cbor:"6,keyasint,omitempty"`
	Walltime      time.Duration `cbor:"7,keyasint,omitempty"`
	Memory        int64         `cbor:"8,keyasint,omitempty"`
	VirtualMemory int64         `cbor:"9,keyasint,omitempty"`

	ExitStatus  int    `cbor:"10,keyasint,omitempty"`
	Interrupted bool   `cbor:"11,keyasint,omitempty"`
	Reason      string `cbor:"12,keyasint,omitempty"`
	Notes       string `cbor:"13,keyasint,omitempty"`
	Cut         string `cbor:"14,keyasint,omitempty"`
	// Paused is the time spent suspended, up to the last resumption.
	Paused time.Duration `cbor:"15,keyasint,omitempty"`
	Notice Notice        `cbor:"30,keyasint,omitzero"`
	// Kept is the output that the supervisor has left for its daemon to deliver.
	Kept []undelivered.Item `cbor:"16,keyasint,omitempty"`
	// Blame goes with the phase [backends.Failed].
	Blame Blame `cbor:"20,keyasint,omitempty"`
	// Fault is the Reason of a failed start without the node's name. It is set wherever the node may be to blame.
	Fault string `cbor:"21,keyasint,omitempty"`
	// Patience is set while the lead waits for the other nodes to join, and is how long they may take.
	Patience time.Duration `cbor:"22,keyasint,omitempty"`
	// InUse is the most memory that was seen in use since the report before, where Memory is the peak of the whole run.
	InUse int64 `cbor:"50,keyasint,omitempty"`
}

// ExitRetry is the exit status that an epilogue gets for a job that did not start and goes back to the queue.
const ExitRetry = -3

// Fail marks the attempt as one that did not start on the host.
func (r *Report) Fail(host string, err error) {
	r.Phase, r.Blame, r.Fault = backends.Failed, BlameOf(err), err.Error()
	r.Reason = "node " + host + ": " + r.Fault
}

// Notice is what a job has been told of its end. The lead node reports it, and the server passes it on to the others.
type Notice struct {
	// Warned is set once the job has had the signal that it asked for ahead of its walltime.
	Warned bool `cbor:"1,keyasint,omitempty"`
	// Terminated is set once it has had SIGTERM, and Grace is the time that was then left until SIGKILL.
	Terminated bool          `cbor:"2,keyasint,omitempty"`
	Grace      time.Duration `cbor:"3,keyasint,omitempty"`
}

// ToNode is a message from the server about one attempt.
type ToNode struct {
	Key   Key    `cbor:"1,keyasint" v1:"Key"`
	Start *Start `cbor:"2,keyasint" v1:"Start"`
	Order *Order `cbor:"3,keyasint" v1:"Order"`
	// Forget says that the attempt's end is on the server's disk.
	Forget bool `cbor:"4,keyasint" v1:"Forget"`
	// Term is the sender's. A message may have nothing else.
	Term uint64 `cbor:"60,keyasint,omitempty"`
}

// Start is all that a node needs to run its part of an attempt.
type Start struct {
	Key   Key   `cbor:"1,keyasint" v1:"Key"`
	Job   Job   `cbor:"2,keyasint" v1:"Job"`
	Slots Slots `cbor:"3,keyasint" v1:"Slots"`
	// Sister is set for the nodes that run tasks of the job, but not its script.
	Sister bool `cbor:"4,keyasint" v1:"Sister"`
	// OneMachine is set if none of the attempt's nodes has joined from another host.
	OneMachine bool `cbor:"5,keyasint" v1:"OneMachine"`
	// NodeCores and NodeGPUs are the np and gpus of the node that gets the message.
	NodeCores int `cbor:"6,keyasint" v1:"NodeCores"`
	NodeGPUs  int `cbor:"7,keyasint" v1:"NodeGPUs"`
	// Packed, if set, is what [Start.Pack] has made of Job and Slots.
	Packed []byte `cbor:"20,keyasint,omitempty"`
}

// Opening begins a stream from the server: that of a task, or a question about undelivered output.
type Opening struct {
	Start
	Undelivered bool `cbor:"30,keyasint"`
	// Diagnose asks for a [Diagnosis].
	Diagnose bool `cbor:"40,keyasint,omitempty"`
	// Peek asks for a stream of the attempt that Start.Key names.
	Peek *peek.Target `cbor:"50,keyasint,omitempty"`
	// Term is the sender's.
	Term uint64 `cbor:"60,keyasint,omitempty"`
}

// Order is something for a supervisor to do.
type Order struct {
	// These are as in [backends.Order].
	Signal   string        `cbor:"1,keyasint" v1:"Signal"`
	Walltime time.Duration `cbor:"2,keyasint" v1:"Walltime"`
	Message  string        `cbor:"3,keyasint" v1:"Message"`
	ToStdout bool          `cbor:"4,keyasint" v1:"ToStdout"`
	ToStderr bool          `cbor:"5,keyasint" v1:"ToStderr"`
	// Kill sends SIGTERM, and SIGKILL after Grace. With Evict, the job counts as interrupted.
	Kill  bool          `cbor:"6,keyasint" v1:"Kill"`
	Evict bool          `cbor:"7,keyasint" v1:"Evict"`
	Grace time.Duration `cbor:"8,keyasint" v1:"Grace"`
	// Abandon goes with Kill. The job may be running elsewhere by now, so its files must not be delivered.
	Abandon bool `cbor:"9,keyasint" v1:"Abandon"`
	// Notice tells a sister what the lead has done to the job.
	Notice Notice `cbor:"10,keyasint"`
	// Proceed and CallOff answer a lead that waits for the other nodes to join. At any other time they do nothing.
	Proceed bool `cbor:"20,keyasint,omitempty"`
	CallOff bool `cbor:"21,keyasint,omitempty"`
	// ExitStatus is the job's, and goes with the Kill that tells a sister of its end.
	ExitStatus *int `cbor:"22,keyasint,omitempty"`
}
