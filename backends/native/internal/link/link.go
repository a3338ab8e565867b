// Package link is what the server, a node daemon and a supervisor say to each other. Every message is a whole state
// or an order that is safe to repeat, so after a broken connection each side only says again what it knows.
package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

// Version names the messages below. Fields are matched by name or number, and may be added.
const Version = 1

// Hello is a node's first message.
type Hello struct {
	Version int
	Facts   Facts
	// Held has a report for every attempt in the node's spool.
	Held []Report
}

// Facts is what a node measures of itself. Sizes are in bytes.
type Facts struct {
	// Joined is set if the node is not on the server's own host.
	Joined             bool
	Memory, FreeMemory int64
	Load               float64
	// GPUs is the number that the node has found.
	GPUs   int
	Health Health
	// KeepsFor has the uids whose undelivered output the node keeps.
	KeepsFor []uint32 `cbor:",omitempty"`
}

// Health is the outcome of a node's health check.
type Health struct {
	// Message is empty unless the check failed.
	Message string
	// Down and Declining both keep new jobs away. Only Down shows in the node's state.
	Down, Declining bool
}

// FromNode is any later message from a node.
type FromNode struct {
	Facts  *Facts
	Report *Report
}

// Report is the state of an attempt on one node. The spool stores it too, so a field's number never changes meaning.
type Report struct {
	Key     backends.Key   `cbor:"1,keyasint"`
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
}

// ToNode is a message from the server about one attempt.
type ToNode struct {
	Key   backends.Key
	Start *Start
	Order *Order
	// Forget says that the attempt's end is on the server's disk.
	Forget bool
}

// Start is all that a node needs to run its part of an attempt.
type Start struct {
	// OneMachine is set if none of the attempt's nodes has joined from another host.
	OneMachine bool
	Key        backends.Key
	// Sister is set for the nodes that run tasks of the job, but not its script.
	Sister bool
	Job    Job
	Slots  []backends.Slot
	// NodeCores and NodeGPUs are the np and gpus of the node that gets the message.
	NodeCores, NodeGPUs int
}

// Opening begins a stream from the server: that of a task, or a question about undelivered output.
type Opening struct {
	Start
	Undelivered bool `cbor:",omitempty"`
}

// Job is what a daemon needs to know of a job, and the rest in a form that it can pass on unread.
type Job struct {
	ID, User, Group, Cookie string
	UID                     *uint32
	Details                 cbor.RawMessage
}

type details struct {
	Spec    *backends.Spec
	Payload backends.Payload
}

// NewJob packs a job.
func NewJob(spec *backends.Spec, payload backends.Payload) (Job, error) {
	packed, err := codec.Marshal(details{spec, payload})
	return Job{spec.ID, spec.User, spec.Group, spec.Cookie, spec.UID, packed}, err
}

// Outline returns a spec that has only what a daemon knows.
func (j Job) Outline() *backends.Spec {
	return &backends.Spec{ID: j.ID, User: j.User, UID: j.UID, Group: j.Group, Cookie: j.Cookie}
}

// Unpack returns what [NewJob] was given.
func (j Job) Unpack() (*backends.Spec, backends.Payload, error) {
	d := details{Spec: j.Outline()}
	err := codec.Unmarshal(j.Details, &d)
	return d.Spec, d.Payload, err
}

// SlotOn returns the attempt's share of a host.
func (s *Start) SlotOn(host string) backends.Slot {
	for _, slot := range s.Slots {
		if slot.Host == host {
			return slot
		}
	}
	return backends.Slot{}
}

// Order is something for a supervisor to do.
type Order struct {
	backends.Order
	// Kill sends SIGTERM, and SIGKILL after Grace. With Evict, the job counts as interrupted.
	Kill, Evict bool
	Grace       time.Duration
	// Abandon goes with Kill. The job may be running elsewhere by now, so its files must not be delivered.
	Abandon bool
	// Notice tells a sister what the lead has done to the job.
	Notice Notice
}

// A peer that falls silent is noticed within the sum of these.
const (
	pingInterval = 5 * time.Second
	pingTimeout  = 15 * time.Second
)

// Multiplex lets one connection carry the messages and any number of tasks, and notices when it falls silent.
func Multiplex(conn net.Conn, server bool) (*yamux.Session, error) {
	config := yamux.DefaultConfig()
	config.LogOutput, config.KeepAliveInterval, config.ConnectionWriteTimeout = io.Discard, pingInterval, pingTimeout
	if server {
		return yamux.Server(conn, config)
	}
	return yamux.Client(conn, config)
}

// Sender writes messages in order, and never makes its caller wait.
type Sender[Message any] struct {
	conn io.WriteCloser
	// mu guards queue and busy.
	mu    sync.Mutex
	queue []Message
	busy  bool
}

// NewSender returns a sender that closes conn if a write fails.
func NewSender[Message any](conn io.WriteCloser) *Sender[Message] {
	return &Sender[Message]{conn: conn}
}

// Send queues a message. A nil sender drops it.
func (s *Sender[Message]) Send(m Message) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, m)
	if !s.busy {
		s.busy = true
		go s.flush()
	}
}

func (s *Sender[Message]) flush() {
	var buffer bytes.Buffer
	encoder := codec.NewEncoder(&buffer)
	for {
		buffer.Reset()
		s.mu.Lock()
		batch := s.queue
		s.queue, s.busy = nil, len(batch) > 0
		s.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		var err error
		for _, m := range batch {
			err = errors.Join(err, encoder.Encode(m))
		}
		if err == nil {
			_, err = s.conn.Write(buffer.Bytes())
		}
		if err != nil {
			_ = s.conn.Close()
		}
	}
}
