package link

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/internal/base/codec"
)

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
	// Clear, if set before the first message, is called before any are written. If it fails, they are dropped and the
	// connection is closed.
	Clear func() error

	conn io.WriteCloser
	peer Version
	// mu guards queue and busy.
	mu    sync.Mutex
	queue []Message
	busy  bool
}

// NewSender returns a sender that closes conn if a write fails.
func NewSender[Message any](conn io.WriteCloser, peer Version) *Sender[Message] {
	return &Sender[Message]{conn: conn, peer: peer}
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
		if s.Clear != nil && s.Clear() != nil {
			_ = s.conn.Close()
			continue
		}
		for _, m := range batch {
			if encoder.Encode(s.peer.Wrap(&m)) != nil {
				_ = s.conn.Close()
				break
			}
		}
	}
}
