// Package link is what the server, a node daemon and a supervisor say to each other. Every message is a whole state
// or an order that is safe to repeat, so after a broken connection each side only says again what it knows.
package link

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/codec"
)

// Version names the messages below and the spool's record. Fields are matched by name, and may be added.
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

// Report is the state of an attempt on one node.
type Report struct {
	Key     backends.Key
	Phase   backends.Phase
	Session int

	Started, Ended        time.Time
	CPUTime, Walltime     time.Duration
	Memory, VirtualMemory int64

	ExitStatus    int
	Interrupted   bool
	Reason, Notes string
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
	Sister  bool
	Spec    *backends.Spec
	Payload backends.Payload
	Slots   []backends.Slot
	// NodeCores and NodeGPUs are the np and gpus of the node that gets the message.
	NodeCores, NodeGPUs int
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
	encoder := codec.NewEncoder(s.conn)
	for {
		s.mu.Lock()
		batch := s.queue
		s.queue, s.busy = nil, len(batch) > 0
		s.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, m := range batch {
			if encoder.Encode(m) != nil {
				_ = s.conn.Close()
			}
		}
	}
}
