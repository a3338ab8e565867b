package replica

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/rs/zerolog"
)

// repeatAfter is the least time between two lines with the same message. Raft repeats itself many times a second while
// a server is away.
const repeatAfter = time.Minute

// raftLines passes raft's warnings and errors on to the server's log.
type raftLines struct {
	log  zerolog.Logger
	mu   sync.Mutex
	said map[string]time.Time
}

func newRaftLogger(log zerolog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&raftLines{log: log, said: map[string]time.Time{}})
	return logger
}

// Accept implements [hclog.SinkAdapter]. Most of raft's errors are a server that is away, so none is more than a warning.
func (r *raftLines) Accept(_ string, level hclog.Level, message string, pairs ...any) {
	if level < hclog.Warn || !r.isNew(message) {
		return
	}
	line := r.log.Warn()
	for i := 0; i+1 < len(pairs); i += 2 {
		line.Str(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	line.Msg("Raft: " + message)
}

func (r *raftLines) isNew(message string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.said[message]) < repeatAfter {
		return false
	}
	r.said[message] = time.Now()
	return true
}
