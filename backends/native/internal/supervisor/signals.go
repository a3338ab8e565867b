package supervisor

import (
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/signals"
)

func (s *supervisor) send(sig syscall.Signal) {
	s.watchdog.sent = append(s.watchdog.sent, sig)
	s.children.signal(sig)
}

// obeyEnd carries out what an order says of the job's end.
func (s *supervisor) obeyEnd(order link.Order) {
	w := &s.watchdog
	if order.Notice.Warned {
		s.warn()
	}
	if order.Notice.Terminated {
		s.terminate(order.Notice.Grace)
	}
	switch {
	case !order.Kill:
	case order.Evict && !w.killing:
		w.evicted, w.reason = true, "Node "+s.Host+" was shut down"
		s.kill(order.Grace)
	case s.Start.Sister && !order.Abandon && !order.Evict:
		// The script has ended. The tasks keep what is left of their kill delay, or else are leftovers.
		w.killing, s.leadsStatus = true, order.ExitStatus
	default:
		s.kill(order.Grace)
	}
}

// announce goes ahead of a signal, so that the other nodes hear of it before they see what it does to this one.
func (s *supervisor) announce() {
	s.publish(func(r *link.Report) { r.Notice, r.Interrupted = s.watchdog.notice, s.watchdog.evicted })
}

// warn sends the signal that the job wants ahead of its walltime, once.
func (s *supervisor) warn() {
	if s.watchdog.notice.Warned {
		return
	}
	s.watchdog.notice.Warned = true
	s.announce()
	sig, known := signals.Parse(s.spec.Request.WarnSignal)
	if known {
		s.send(sig)
	}
}

func (s *supervisor) kill(grace time.Duration) {
	s.watchdog.killing = true
	s.terminate(grace)
}

// terminate sends SIGTERM, or the first signal in its place, once. A later call can only bring SIGKILL forward.
func (s *supervisor) terminate(grace time.Duration) {
	w := &s.watchdog
	first := !w.notice.Terminated
	if first {
		s.runPrecancel()
	}
	deadline := time.Now().Add(grace)
	if !first && !deadline.Before(w.deadline) {
		return
	}
	w.deadline, w.notice.Terminated, w.notice.Grace = deadline, true, grace
	s.children.terminated.Store(true)
	s.announce()
	if first {
		w.queued = s.spec.EndingSignals(w.status == backends.ExitWalltime)
		s.sendQueued()
	}
}

// sendQueued sends the next of the signals that come before SIGKILL.
func (s *supervisor) sendQueued() {
	w := &s.watchdog
	s.send(w.queued[0])
	s.children.signal(syscall.SIGCONT)
	w.queued = w.queued[1:]
}
