// Package supervisor is the process that runs attempts on a node, one after another. It has a session of its own and
// needs neither daemon: it enforces the limits, kills what the job leaves behind, delivers the output and writes the
// result to the spool. It keeps the daemon's privilege so that the job cannot stop it, and does all work in the user's
// paths as the user.
package supervisor

import (
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/output"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/job/gpus"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/model/momconfig"
)

// reportTimeout bounds the wait for a daemon that has stopped reading.
const reportTimeout = 5 * time.Second

// Brief is all that a supervisor needs to run an attempt.
type Brief struct {
	Start  link.Start
	User   account.User
	Host   string
	Spool  spool.Spool
	RunDir spool.RunDir
	// Cgroup is the one to make for the job, or nil.
	Cgroup          *cgroup.Group
	PrologueTimeout time.Duration
	JoinTimeout     time.Duration
	Settings        momconfig.Jobs
	GPUs            gpus.Devices
	// SpoolLimit is the most that the job may spool, and KeptBytes what its owner has in the spool already.
	SpoolLimit, KeptBytes int64

	Program, Shims, Language, Home string
	OffPath, Joined                bool
}

// Request is what a daemon sends: a new attempt, or an order for the one with the key. Only the daemon that started a
// supervisor sends it a brief, so the two are of one build.
type Request struct {
	Key   link.Key   `cbor:"1,keyasint" v1:"Key"`
	Order link.Order `cbor:"2,keyasint" v1:"Order"`
	Brief *Brief     `cbor:"3,keyasint"`
}

// Reply is what a daemon gets. Ready goes with an attempt's last report if the supervisor can take another.
type Reply struct {
	Report link.Report `cbor:"1,keyasint" v1:"Report"`
	Ready  bool        `cbor:"2,keyasint" v1:"Ready"`
}

// Greeting opens a connection to a supervisor's socket, which is closed unless it runs the attempt with the key.
// Frames follow for a task. Otherwise the caller is a later daemon, and requests and replies follow.
type Greeting struct {
	Key  link.Key `cbor:"1,keyasint" v1:"Key"`
	Task bool     `cbor:"2,keyasint" v1:"Task"`
	// Login, if set, is a process for the job to adopt. Only the answer to that follows.
	Login int `cbor:"3,keyasint,omitempty"`
}

// supervisor runs one attempt.
type supervisor struct {
	Brief
	spec     *backends.Spec
	payload  backends.Payload
	record   spool.Record
	children *children
	orders   chan link.Order
	// prepared is closed once tasks have their cgroup and temporary folder.
	prepared chan struct{}
	// done is closed when nobody reads the orders any more.
	done chan struct{}
	// abandoned is set by the first order to abandon the job, which also goes to abandonment.
	abandoned   atomic.Bool
	abandonment chan link.Order
	// keptTasks are those that TM has started on this node.
	keptTasks task.Kept

	// These belong to the main goroutine.
	plan        *jobenv.Plan
	environment []string
	tmPort      tmPort
	// stdout and stderr are the job's ends of the pumps, or null, which is the process's /dev/null.
	stdout, stderr, null *os.File
	pumps                []*output.Pump
	opened               time.Time
	// hung is set if a write of the job's output has yet to return.
	hung                        bool
	tmpDir                      string
	watchdog                    watchdog
	owesEpilogue, ranSiteScript bool
	// leadsStatus is the exit status that a sister has been told of, or nil.
	leadsStatus *int
	// spare is the cgroup that the last attempt has left for this one, and then that for the next.
	spare *cgroup.Group

	// mu guards report and watcher.
	mu      sync.Mutex
	report  link.Report
	watcher net.Conn
}

// slot returns the job's share of this node.
func (s *supervisor) slot() backends.Slot { return s.Start.Slots.On(s.Host) }

func (s *supervisor) warning() *zerolog.Event {
	return new(daemon.Logger()).Warn().Str("node", s.Host).Str("job", s.spec.ID)
}

// pass hands an order to the main goroutine.
func (s *supervisor) pass(order link.Order) {
	if order.Abandon && !s.abandoned.Swap(true) {
		s.abandonment <- order
	}
	select {
	case s.orders <- order:
	case <-s.done:
	}
}

// change edits the report without sending it.
func (s *supervisor) change(edit func(*link.Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.report)
}

// publish edits the report and sends it to the daemon, if one is watching.
func (s *supervisor) publish(edit func(*link.Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.report)
	s.reply(false)
}

// reply needs the lock.
func (s *supervisor) reply(ready bool) {
	if s.watcher != nil {
		_ = s.watcher.SetWriteDeadline(time.Now().Add(reportTimeout))
		if codec.NewEncoder(s.watcher).Encode(Reply{s.report, ready}) != nil {
			s.watcher = nil
		}
	}
}
