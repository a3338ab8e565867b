package supervisor

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/procs"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

// leftoverPoll is how often to look at the processes that outlive a script.
const leftoverPoll = 20 * time.Millisecond

// role decides how long a process may outlive the script. It has that of its topmost ancestor.
type role int

const (
	// stray is killed after [backends.LeftoverGrace], so that the filters whose pipes it holds see their input end.
	stray role = iota
	// filter reads a pipe that the job made, and is waited for.
	filter
	// runningTask is not waited for, but may serve a filter, as in ">(pbs_tmrsh HOST gzip)".
	runningTask
)

// leftovers are the processes that outlive a script.
type leftovers struct {
	// filters stay filters, even when they have closed their input or lost their parent.
	filters map[int]bool
	// doomed has the names of those that have been killed or are about to be.
	doomed map[string]bool
}

// awaitLeftovers returns when all that remains of a job that has ended by itself is to be killed. It gives the job
// their names as its reason.
func (s *supervisor) awaitLeftovers() {
	w := &s.watchdog
	suspended := w.resumed.IsZero()
	if w.notice.Terminated || suspended || !s.children.reap() {
		return
	}
	left := leftovers{filters: map[int]bool{}, doomed: map[string]bool{}}
	for began := w.elapsed(); ; {
		roles, waited := s.sortLeftovers(&left), w.elapsed()-began
		if waited >= backends.LeftoverGrace {
			left.doom(roles[stray])
			s.children.kill(roles[stray])
		}
		overdue := waited >= backends.FilterWait || (w.limit > 0 && w.elapsed() >= w.limit)
		if !s.children.reap() {
			break
		}
		// It looks twice, since a process is out of sight while it passes to a new parent.
		hasFilters := func() bool { return len(roles[filter]) > 0 || len(s.sortLeftovers(&left)[filter]) > 0 }
		if waited >= backends.LeftoverGrace && (overdue || !hasFilters()) {
			left.doom(slices.Concat(roles[filter], roles[runningTask]))
			break
		}
		select {
		case order := <-s.orders:
			s.obey(order)
		case <-time.After(leftoverPoll):
		}
		if w.notice.Terminated {
			left.doom(slices.Concat(roles[stray], roles[filter], roles[runningTask]))
			s.linger()
			break
		}
	}
	if w.reason == "" {
		w.reason = backends.LeftoversReason(slices.Collect(maps.Keys(left.doomed)))
	}
}

func (l *leftovers) doom(processes []procs.Process) {
	for _, p := range processes {
		// One that has no memory is ending by itself, and the script has not started the one that serves TM.
		if p.Virtual > 0 && p.Name != task.ManagerName {
			l.doomed[strings.ToValidUTF8(p.Name, "?")] = true
		}
	}
}

func (s *supervisor) sortLeftovers(left *leftovers) map[role][]procs.Process {
	roleOf, sorted := map[int]role{}, map[role][]procs.Process{}
	for _, p := range procs.Descendants() {
		r, hasParent := roleOf[p.Parent]
		switch {
		case left.filters[p.PID]:
			r = filter
		case hasParent:
		case s.children.started(p.PID):
			r = runningTask
		case s.readsOwnPipe(p.PID):
			r = filter
		}
		if r == filter {
			left.filters[p.PID] = true
		}
		roleOf[p.PID] = r
		sorted[r] = append(sorted[r], p)
	}
	return sorted
}

// readsOwnPipe reports whether a process's input is a pipe or FIFO that the job made for itself.
func (s *supervisor) readsOwnPipe(pid int) bool {
	// Root may lack the right to look, and the owner has it.
	input, err := s.User.OpenFile(fmt.Sprintf("/proc/%d/fd/0", pid), unix.O_PATH, 0)
	if err != nil {
		return false
	}
	defer input.Close()
	pipe, isPipe := pipeOf(input)
	return isPipe && !s.children.fed(pipe)
}

// pipeID tells one pipe or FIFO from all others.
type pipeID struct{ device, inode uint64 }

func pipeOf(file *os.File) (pipeID, bool) {
	info, err := file.Stat()
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return pipeID{}, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	return pipeID{stat.Dev, stat.Ino}, true
}
