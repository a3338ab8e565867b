// Package triage judges failed starts: whether the job or the node is at fault, where the job should go next, and
// which nodes should get no work. It does no I/O and reads no clock.
//
// A site's prologue fails alike on a broken node and for a job that it rejects, so one failure proves nothing. The job
// is tried elsewhere. If it starts there, the node was at fault. If it fails everywhere, the job is.
package triage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

const (
	// sickAfter is how many failures in a row take a node out of service.
	sickAfter = 3
	// A sick node is tried again after a rest, which doubles each time.
	firstRest, longestRest = time.Minute, 16 * time.Minute
	// A job keeps off the nodes where it failed for a pause, which doubles each time.
	firstPause, longestPause = 2 * time.Second, 16 * time.Minute
	// The job is blamed once it has failed on enoughNodes, or enoughTries times with nowhere else to go.
	enoughNodes, enoughTries = 8, 10
	// mostSuspects bounds the names that the scheduler compares each host with.
	mostSuspects = 128
	// memory is how long a job's failures are kept, since nothing says when a waiting job is deleted.
	memory = 24 * time.Hour
)

// Ledger holds the recent failures. The zero value has none. It is not safe for concurrent use.
type Ledger struct {
	jobs map[jobKey]*history
	// nodes holds those whose last start failed, and reach counts on how many of them each user has failed.
	nodes map[string]*streak
	reach map[string]int
	swept time.Time
}

// jobKey is the same for all attempts of a job.
type jobKey struct{ job, index int64 }

func jobOf(k backends.Key) jobKey { return jobKey{k.Job, k.Index} }

// history is a job's failures since it last started.
type history struct {
	// doubted has the nodes where the job may have been at fault, each with the streak that the failure is part of.
	doubted map[string]*streak
	tries   int
	last    Failure
	failed  time.Time
	pause   time.Duration
}

// streak is a node's failures since a job last started there.
type streak struct {
	// proven counts those known to be the node's fault. doubted counts the others by user.
	proven  int
	doubted map[string]int
	reason  string
	// The node rests from when it was found sick until restEnds.
	rest     time.Duration
	restEnds time.Time
}

// Failure is a start that failed, where the node may be at fault.
type Failure struct {
	Key                backends.Key
	User, Host, Reason string
	// Certain is set if nothing about the job can be the cause.
	Certain bool
	// Nodes is the size of the cluster, and Cornered is set if the job fits on none that it has yet to try.
	Nodes    int
	Cornered bool
}

// Fail notes a failure, and reports whether it counts against the job.
func (l *Ledger) Fail(f Failure, now time.Time) (counts bool) {
	if l.jobs == nil {
		l.jobs, l.nodes, l.reach = map[jobKey]*history{}, map[string]*streak{}, map[string]int{}
	}
	l.sweep(now)
	h := cmp.Or(l.jobs[jobOf(f.Key)], &history{doubted: map[string]*streak{}})
	s := cmp.Or(l.nodes[f.Host], &streak{doubted: map[string]int{}})
	l.jobs[jobOf(f.Key)], l.nodes[f.Host] = h, s
	h.last, h.failed, s.reason = f, now, f.Reason
	h.pause = min(max(2*h.pause, firstPause), longestPause)
	if f.Certain {
		s.proven++
		l.restIfSick(s, now)
		return false
	}
	if s.doubted[f.User] == 0 {
		l.reach[f.User]++
	}
	s.doubted[f.User]++
	h.doubted[f.Host] = s
	counts = len(h.doubted) >= min(f.Nodes, enoughNodes)
	if !counts && !l.restIfSick(s, now) && f.Cornered {
		h.tries++
		counts = h.tries >= enoughTries
	}
	if counts {
		h.pause = 0
	}
	return counts
}

// Start notes that a job has started. That clears its node, and shows that the others where it failed were at fault.
func (l *Ledger) Start(k backends.Key, host string, now time.Time) {
	l.Clear(host)
	h := l.jobs[jobOf(k)]
	if h == nil {
		return
	}
	delete(l.jobs, jobOf(k))
	for other, s := range h.doubted {
		if l.nodes[other] == s {
			s.proven++
			l.restIfSick(s, now)
		}
	}
}

// Clear forgets a node's failures.
func (l *Ledger) Clear(host string) {
	s := l.nodes[host]
	if s == nil {
		return
	}
	delete(l.nodes, host)
	for user := range s.doubted {
		l.reach[user]--
		if l.reach[user] == 0 {
			delete(l.reach, user)
		}
	}
}

// isSick also goes by failures that prove nothing one by one, if they are of several users who fail nowhere else.
// One user alone must not be able to take a node away from the others.
func (l *Ledger) isSick(s *streak) bool {
	users, failures := 0, 0
	for user, count := range s.doubted {
		if l.reach[user] == 1 {
			users++
			failures += count
		}
	}
	return s.proven >= sickAfter || (users > 1 && failures >= sickAfter)
}

func (l *Ledger) restIfSick(s *streak, now time.Time) (sick bool) {
	sick = l.isSick(s)
	if sick && !now.Before(s.restEnds) {
		s.rest = min(max(2*s.rest, firstRest), longestRest)
		s.restEnds = now.Add(s.rest)
	}
	return sick
}

// Condition is what is known of a node.
type Condition struct {
	// Reason is why its last start failed. It is empty if that did not.
	Reason string
	// OutUntil is zero unless the node should get no jobs.
	OutUntil time.Time
}

// Condition returns that of a node.
func (l *Ledger) Condition(host string, now time.Time) Condition {
	s := l.nodes[host]
	switch {
	case s == nil:
		return Condition{}
	case now.Before(s.restEnds) && l.isSick(s):
		return Condition{s.reason, s.restEnds}
	}
	return Condition{Reason: s.reason}
}

// Suspects returns the nodes whose last start failed.
func (l *Ledger) Suspects() []string { return slices.Sorted(maps.Keys(l.nodes)) }

// Tried returns the nodes where the job has failed and may have been at fault.
func (l *Ledger) Tried(k backends.Key) []string {
	if h := l.jobs[jobOf(k)]; h != nil {
		return slices.Sorted(maps.Keys(h.doubted))
	}
	return nil
}

// Detour keeps a job off some nodes for a while.
type Detour struct {
	Hosts []string
	Until time.Time
	// Last is the job's latest failure.
	Last Failure
}

// Detour returns that of a job, and false if it has none.
func (l *Ledger) Detour(k backends.Key, now time.Time, fitsWithout func(hosts []string) bool) (Detour, bool) {
	h := l.jobs[jobOf(k)]
	if h == nil || now.Sub(h.failed) >= h.pause {
		return Detour{}, false
	}
	return Detour{l.Avoid(k, fitsWithout), h.failed.Add(h.pause), h.last}, true
}

// Avoid returns the nodes where the job has failed. It adds those where others have, if the job fits without them:
// a whole rack may be broken, and the job must not be blamed for trying each node there.
func (l *Ledger) Avoid(k backends.Key, fitsWithout func(hosts []string) bool) []string {
	h := l.jobs[jobOf(k)]
	if h == nil {
		return nil
	}
	hosts := union(l.Tried(k), []string{h.last.Host})
	if len(l.nodes) <= mostSuspects {
		if wider := union(hosts, l.Suspects()); len(wider) > len(hosts) && fitsWithout(wider) {
			return wider
		}
	}
	return hosts
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// Without returns a spec that also excludes the hosts.
func Without(spec *backends.Spec, hosts []string) *backends.Spec {
	narrowed := *spec
	narrowed.Request.ExcludedHosts = slices.Concat(spec.Request.ExcludedHosts, hosts)
	return &narrowed
}

func (l *Ledger) sweep(now time.Time) {
	if now.Sub(l.swept) >= time.Hour {
		l.swept = now
		maps.DeleteFunc(l.jobs, func(_ jobKey, h *history) bool { return now.Sub(h.failed) > memory })
	}
}
