package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

// laneKey is all that the gateway's limits, and Slurm's refusals that may pass, go by.
type laneKey struct {
	backends.Credentials
	partition, siteResources string
	gpus, now                bool
	oversized, lackedNodes   bool
}

// lane holds unsent attempts that fare alike, in their order. Of 100,000 that cannot go, only one is looked at.
type lane struct {
	attempts *btree.BTreeG[*attempt]
	// refusals counts those in a row that Slurm has turned away for now, and reason is what it said of the last.
	refusals int
	reason   string
	// opens is when the lane is tried again.
	opens time.Time
}

// laneRefusals is how many attempts must be turned away in a row before those behind them wait too.
const laneRefusals = 3

func laneOf(a *attempt) laneKey {
	spec := a.Spec
	var site strings.Builder
	for _, r := range spec.Request.Site {
		site.WriteString(r.Name + "=" + r.Value + ",")
	}
	return laneKey{
		Credentials: spec.Credentials(), partition: spec.Partition, siteResources: site.String(),
		oversized: a.isOversized, lackedNodes: a.lackedNodes, now: spec.Now,
		gpus: slices.ContainsFunc(spec.Request.Groups, func(g translate.Group) bool { return g.GPUs > 0 }),
	}
}

func isAhead(a, b *attempt) bool { return quota.Ahead(&a.Attempt, &b.Attempt) }

// enqueue needs the lock.
func (b *Backend) enqueue(a *attempt) *lane {
	key := laneOf(a)
	if b.lanes[key] == nil {
		b.lanes[key] = &lane{attempts: btree.NewG(16, isAhead)}
	}
	b.lanes[key].attempts.ReplaceOrInsert(a)
	return b.lanes[key]
}

// dequeue needs the lock.
func (b *Backend) dequeue(a *attempt) {
	if l := b.lanes[laneOf(a)]; l != nil {
		l.attempts.Delete(a)
	}
}

// turnAway puts back an attempt that Slurm has not taken. It needs the lock.
func (b *Backend) turnAway(a *attempt, reason string) {
	if !b.isOpen(a) {
		return
	}
	b.unmarkSent(a)
	l := b.enqueue(a)
	l.refusals++
	l.reason = reason
	a.waiting = reason
	a.retryAt = time.Now().Add(backoff(l.refusals))
	if l.refusals >= laneRefusals {
		l.opens = a.retryAt
	}
}

// reopenLanes has a user's attempts, or everybody's, tried again at once, since what kept them out may be gone.
// It needs the lock.
func (b *Backend) reopenLanes(user string) {
	for key, l := range b.lanes {
		if l.refusals == 0 || (user != "" && key.User != user) {
			continue
		}
		l.opens = time.Time{}
		l.attempts.Ascend(func(a *attempt) bool {
			tried := !a.retryAt.IsZero()
			a.retryAt = time.Time{}
			return tried
		})
	}
}

// next returns the first attempt that may be tried now, or else when there may be one.
func (l *lane) next(now time.Time) (first *attempt, due time.Time) {
	if l.opens.After(now) {
		return nil, l.opens
	}
	due = now.Add(longestBackoff)
	l.attempts.Ascend(func(a *attempt) bool {
		if !a.retryAt.After(now) {
			first = a
		} else if a.retryAt.Before(due) {
			due = a.retryAt
		}
		return first == nil
	})
	return first, due
}

// relay keeps one user's jobs in their order, while the next is submitted before the last has been released.
type relay struct {
	submitted bool
	// passed is closed when the release has been tried.
	passed chan struct{}
}

func (s *session) keepDispatching(ctx context.Context) {
	for pause := time.Duration(0); sleep(ctx, pause, s.toDispatch); {
		s.locked(func() { pause = time.Until(s.dispatch(ctx)) })
	}
}

// dispatch starts a submission for each user who has none under way, and returns when to look again. It needs the lock.
func (s *session) dispatch(ctx context.Context) (due time.Time) {
	now := time.Now()
	due = now.Add(longestBackoff)
	if s.trouble != nil || s.cluster.read.IsZero() {
		return due
	}
	s.refreshLimits(now)
	var heads []*attempt
	for key, l := range s.lanes {
		if s.isSubmitting(key.User) {
			continue
		}
		if l.attempts.Len() == 0 {
			delete(s.lanes, key)
		} else if a, at := l.next(now); a != nil {
			heads = append(heads, a)
		} else if at.Before(due) {
			due = at
		}
	}
	slices.SortFunc(heads, func(a, b *attempt) int {
		if isAhead(a, b) {
			return -1
		}
		return 1
	})
	for _, a := range heads {
		switch {
		case s.isSubmitting(a.Spec.User):
		case s.crowdedOut(a) != "":
			s.evictParked(a.Spec.User)
		case s.take(a):
			s.launch(ctx, a)
		default:
			s.setAside(a)
		}
	}
	return due
}

// isSubmitting needs the lock.
func (s *session) isSubmitting(user string) bool {
	return s.relays[user] != nil && !s.relays[user].submitted
}

// launch needs the lock.
func (s *session) launch(ctx context.Context, a *attempt) {
	s.dequeue(a)
	s.markSent(a)
	previous, own := s.relays[a.Spec.User], &relay{passed: make(chan struct{})}
	s.relays[a.Spec.User] = own
	s.tasks.Go(func() { s.carry(ctx, a, previous, own) })
}

// evictParked takes back a held job whose place in Slurm one of the user's needs. It needs the lock.
func (b *Backend) evictParked(user string) {
	var newest *attempt
	for _, a := range b.sent {
		if !a.park || (a.Spec.User != user && b.perUser[user] >= b.eachUsersMost()) {
			continue
		}
		if a.withdraw {
			return
		}
		if newest == nil || a.id > newest.id {
			newest = a
		}
	}
	if newest != nil {
		newest.withdraw = true
		newest.wake.ring()
	}
}

// eachUsersMost keeps some of max_jobs for the others, or Slurm's fair share would never see their jobs.
func (b *Backend) eachUsersMost() int { return b.opts.MaxJobs - b.opts.MaxJobs/4 }

// crowdedOut says why Slurm is to get no more of the user's jobs, or nothing. It needs the lock.
func (b *Backend) crowdedOut(a *attempt) string {
	switch {
	case a.Spec.Now:
	case len(b.sent) >= b.opts.MaxJobs:
		return fmt.Sprintf("backend %s has its max_jobs of %d in Slurm", b.opts.Name, b.opts.MaxJobs)
	case b.perUser[a.Spec.User] >= b.eachUsersMost():
		return fmt.Sprintf("%s has three quarters of backend %s's max_jobs in Slurm", a.Spec.User, b.opts.Name)
	}
	return ""
}

// heldBack says what limit keeps an attempt out of Slurm, or nothing. Slurm cannot enforce the gateway's limits on
// running jobs, so those count the jobs that it has been given. It needs the lock.
func (b *Backend) heldBack(a *attempt) string {
	if reason := b.crowdedOut(a); reason != "" {
		return reason
	}
	if excess := b.excess(a); excess != nil {
		return excess.String()
	}
	return ""
}

// obstacle says what keeps an attempt from being sent, or nothing. It needs the lock.
func (b *Backend) obstacle(a *attempt) string {
	if b.sent[a.Key] == a {
		return ""
	}
	if reason := b.heldBack(a); reason != "" {
		return reason
	}
	if l := b.lanes[laneOf(a)]; a.waiting == "" && l != nil && l.refusals >= laneRefusals {
		return l.reason
	}
	return a.waiting
}
