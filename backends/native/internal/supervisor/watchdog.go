package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/procs"
	"github.com/pbsgate/pbsgate/internal/base/signals"
)

const (
	sampleInterval = time.Second
	// Usage is reported each time that the job's age has doubled, within these pauses. So a new job's is fresh, and
	// one that ends at once sends none.
	firstReportPause   = 2 * time.Second
	longestReportPause = 30 * time.Second
	// lingerPoll is how often to look for the last processes of a job that is being killed.
	lingerPoll = 10 * time.Millisecond
)

// watchdog is the job's clock, and what has been done to stop the job.
type watchdog struct {
	limit time.Duration
	// used is the walltime before resumed, which is zero while the job is suspended or has not started.
	used    time.Duration
	resumed time.Time

	notice link.Notice
	sent   []syscall.Signal
	// killing is set once the job is to end on this node. A sister may have had SIGTERM before: it stays for as long as
	// the script, whose trap may start more tasks.
	killing, evicted bool
	// deadline is when the next of queued follows, or else SIGKILL. It is zero if none does.
	queued   []syscall.Signal
	deadline time.Time
	// status and reason are set if a limit ended the job. The reason may also name leftovers.
	status int
	reason string
}

func (w *watchdog) elapsed() time.Duration {
	if w.resumed.IsZero() {
		return w.used
	}
	return w.used + time.Since(w.resumed)
}

// supervise follows orders and enforces limits until the script has ended, and returns the job's exit status.
// A sister has no script, and goes on until it is killed.
func (s *supervisor) supervise(leader child) int {
	w := &s.watchdog
	sample := time.NewTicker(sampleInterval)
	defer sample.Stop()
	pace := reportPace{due: firstReportPause}
	s.publish(func(*link.Report) {})
	for leader.ended != nil || !w.killing {
		select {
		case status := <-leader.ended:
			s.checkOutOfMemory()
			exitStatus := cmp.Or(w.status, w.exitStatus(status))
			s.tmPort.close()
			s.linger()
			s.awaitLeftovers()
			return exitStatus
		case order := <-s.orders:
			s.checkOutOfMemory()
			s.obey(order)
		case <-sample.C:
			s.checkOutOfMemory()
			s.checkFlood()
			used := s.measure()
			s.enforce(used)
			if inUse, due := pace.note(used.inUse); due {
				s.publish(func(r *link.Report) { r.InUse = inUse })
			}
		case <-time.After(s.untilAlarm()):
			s.checkClock()
		}
	}
	s.linger()
	s.awaitLeftovers()
	return w.status
}

// reportPace says after which samples the usage is reported.
type reportPace struct {
	age, due time.Duration
	inUse    int64
}

// note takes a sample's memory. It returns the most since the last report, and whether the next one is due.
func (p *reportPace) note(inUse int64) (most int64, due bool) {
	p.age += sampleInterval
	most = max(p.inUse, inUse)
	p.inUse = most
	if p.age < p.due {
		return most, false
	}
	p.due, p.inUse = p.age+min(p.age, longestReportPause), 0
	return most, true
}

// exitStatus follows Torque: 256+N for a signal that was sent to the job, and 128+N for one that the script met by
// itself.
func (w *watchdog) exitStatus(status syscall.WaitStatus) int {
	switch {
	case !status.Signaled():
		return status.ExitStatus()
	case slices.Contains(w.sent, status.Signal()):
		return backends.ExitSignalled + int(status.Signal())
	}
	return 128 + int(status.Signal())
}

// linger gives the rest of the kill delay to programs that outlive their script, such as one that saves its state.
func (s *supervisor) linger() {
	for time.Now().Before(s.watchdog.deadline) && (s.children.reap() || s.children.hasMembers()) {
		select {
		case order := <-s.orders:
			s.obey(order)
		case <-time.After(lingerPoll):
		}
	}
}

func (s *supervisor) untilAlarm() time.Duration {
	w := &s.watchdog
	switch {
	case !w.deadline.IsZero():
		return time.Until(w.deadline)
	case w.limit <= 0 || w.killing || w.resumed.IsZero() || s.Start.Sister:
		return time.Hour
	case s.spec.Request.WarnSignal != "" && !w.notice.Warned:
		return w.limit - s.spec.Request.WarnBefore - w.elapsed()
	}
	return w.limit - w.elapsed()
}

func (s *supervisor) checkClock() {
	w := &s.watchdog
	switch {
	case s.untilAlarm() > 0:
	case !w.deadline.IsZero() && len(w.queued) > 0:
		w.deadline = time.Now().Add(w.notice.Grace)
		s.sendQueued()
	case !w.deadline.IsZero():
		w.deadline = time.Time{}
		s.send(syscall.SIGKILL)
	case s.spec.Request.WarnSignal != "" && !w.notice.Warned:
		s.warn()
	default:
		s.exceed(backends.ExitWalltime,
			fmt.Sprintf("walltime %d exceeded limit %d", int(w.elapsed().Seconds())+1, int(w.limit.Seconds())))
	}
}

func (s *supervisor) obey(order link.Order) {
	w := &s.watchdog
	s.obeyEnd(order)
	w.limit = cmp.Or(order.Walltime, w.limit)
	s.say(order.Message, order.ToStdout, order.ToStderr)
	switch order.Signal {
	case "":
	case backends.Suspend:
		s.children.signal(syscall.SIGSTOP)
		w.used, w.resumed = w.elapsed(), time.Time{}
		s.publish(func(r *link.Report) { r.Phase, r.Walltime = backends.Suspended, w.used })
	case backends.Resume:
		s.children.signal(syscall.SIGCONT)
		w.used, w.resumed = w.elapsed(), time.Now()
		s.publish(func(r *link.Report) {
			r.Phase, r.Walltime, r.Paused = backends.Running, w.used, max(w.resumed.Sub(r.Started)-w.used, 0)
		})
	default:
		if sig, known := signals.Parse(order.Signal); known {
			s.send(sig)
		}
	}
}

// obeyEarly takes an order while there is no script to give time to. Only a kill applies.
func (s *supervisor) obeyEarly(order link.Order) {
	if order.Kill {
		s.watchdog.killing = true
		s.children.signal(syscall.SIGKILL)
	}
}

func (s *supervisor) exceed(status int, what string) {
	if s.watchdog.killing {
		return
	}
	s.watchdog.status, s.watchdog.reason = status, "Job killed: "+what
	s.say("=>> PBS: job killed: "+what, false, true)
	s.kill(s.spec.KillDelay)
}

// usage is one sample of the job on this node.
type usage struct {
	live              []procs.Process
	cpuTime           time.Duration
	resident, virtual int64
	// inUse is resident, but no more than the peak, since it counts shared pages many times over.
	inUse int64
}

func (s *supervisor) measure() usage {
	var u usage
	var peak int64
	u.live, u.cpuTime, peak = s.children.sample()
	for _, p := range u.live {
		u.cpuTime, u.resident, u.virtual = u.cpuTime+p.CPUTime+p.ChildTime, u.resident+p.Resident, u.virtual+p.Virtual
	}
	if s.Cgroup != nil {
		used := s.Cgroup.Usage()
		u.cpuTime, peak = used.CPUTime, used.Memory
	} else {
		peak = max(peak, u.resident)
	}
	s.change(func(r *link.Report) {
		r.CPUTime, r.Walltime = max(r.CPUTime, u.cpuTime), s.watchdog.elapsed()
		r.Memory = max(r.Memory, peak)
		r.VirtualMemory = max(r.VirtualMemory, u.virtual, r.Memory)
		u.inUse = min(u.resident, cmp.Or(r.Memory, u.resident))
	})
	return u
}

// enforce takes the virtual memory limits as memory plus swap, as Torque does with cgroups. Address space says little
// about what a program uses: the Go and Java runtimes reserve gigabytes of it.
func (s *supervisor) enforce(u usage) {
	r := &s.spec.Request
	if r.CPUTime > 0 && u.cpuTime > r.CPUTime {
		s.exceed(backends.ExitCPUTime,
			fmt.Sprintf("cput job total %d secs exceeded limit %d secs", int(u.cpuTime.Seconds()), int(r.CPUTime.Seconds())))
	}
	memoryLimit := r.Memory
	if memoryLimit == 0 && r.Groups[0].Memory > 0 {
		memoryLimit = s.slot().Memory
	}
	// Resident sizes count shared pages many times over, so they only say when the more costly measure is needed.
	precise := (memoryLimit > 0 && u.resident > memoryLimit) || r.VirtualMemory > 0 || r.ProcessVirtualMemory > 0
	var memory, withSwap int64
	for _, p := range u.live {
		if r.ProcessCPUTime > 0 && p.CPUTime > r.ProcessCPUTime {
			s.exceed(backends.ExitCPUTime,
				fmt.Sprintf("pcput %d exceeded limit %d", int(p.CPUTime.Seconds()), int(r.ProcessCPUTime.Seconds())))
		}
		s.checkSize("pmem", p.Resident, r.ProcessMemory)
		if precise {
			share, swap := procs.Share(p.PID)
			memory, withSwap = memory+share, withSwap+share+swap
			s.checkSize("pvmem", share+swap, r.ProcessVirtualMemory)
		}
	}
	s.checkSize("mem", memory, memoryLimit)
	s.checkSize("vmem", withSwap, r.VirtualMemory)
}

func (s *supervisor) checkSize(name string, used, limit int64) {
	if limit > 0 && used > limit {
		s.exceed(backends.ExitMemory, fmt.Sprintf("%s %d kb exceeded limit %d kb", name, used>>10, limit>>10))
	}
}
