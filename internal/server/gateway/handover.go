package gateway

import (
	"errors"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// handBackBatch is how many attempts a backend gets at a time when it starts.
const handBackBatch = 1024

var errClosed = errors.New("the attempt is no longer open")

// handover is attempts for one backend. A [backends.Queuer] gets those that only join its line in brief.
type handover struct {
	whole []backends.Attempt
	brief []backends.Waiter
}

func (g *Gateway) give(b backends.Backend, h handover) {
	if len(h.whole) > 0 {
		b.Add(h.whole...)
	}
	if len(h.brief) > 0 {
		b.(backends.Queuer).Enqueue(g.describe, h.brief...)
	}
}

// hand has the job's new attempt go to its backend after the commit.
func (t *tx) hand(job *pbs.Job, force *forced) error {
	name := job.Attempt.Backend
	h := t.handed[name]
	if _, queues := t.g.Query.Backends()[name].(backends.Queuer); queues && force == nil {
		waiter, err := t.site().Waiter(job)
		if err != nil {
			return err
		}
		h.brief = append(h.brief, waiter)
	} else {
		attempt, err := t.g.attemptOf(t.State, job)
		if err != nil {
			return err
		}
		shareAsked(attempt.Spec, &t.g.lastAsked)
		force.applyTo(attempt.Spec)
		h.whole = append(h.whole, attempt)
	}
	t.effort += admit.ResourceBytes(job) / 256
	t.handed[name] = h
	return nil
}

func (f *forced) applyTo(spec *backends.Spec) {
	if f == nil {
		return
	}
	spec.Hosts = f.hosts
	if f.groups != nil {
		spec.Request.Groups = f.groups
	}
}

// shareAsked spares the elements of an array a copy each of its resource list.
func shareAsked(spec *backends.Spec, last *string) {
	if spec.Asked != *last {
		*last = spec.Asked
	}
	spec.Asked = *last
}

// handBack gives a backend that starts the attempts that were left open. It describes some while the backend takes
// others.
func (g *Gateway) handBack(s *snapshot.State, name string, b backends.Backend) {
	_, queues := b.(backends.Queuer)
	lines := make(chan []backends.Waiter, 1)
	var others []pbs.ID
	go func() {
		defer close(lines)
		var line []backends.Waiter
		briefer := &briefer{site: g.siteOf(s), needs: likeJobs[*backends.Spec]{}}
		for job := range s.Packed() {
			if kind := job.Kind(); !kind.IsOpen() || kind.Attempt.Backend != name {
				continue
			}
			if !queues || !onlyWaits(job.Kind().Attempt) {
				others = append(others, job.ID)
			} else if waiter, err := briefer.waiter(job); err != nil {
				others = append(others, job.ID)
			} else {
				line = append(line, waiter)
			}
			if len(line) == handBackBatch {
				lines <- line
				line = make([]backends.Waiter, 0, handBackBatch)
			}
		}
		lines <- line
	}()
	for line := range lines {
		g.give(b, handover{brief: line})
	}
	for _, id := range others {
		g.handBackWhole(s, s.Row(id), b)
	}
}

// briefer makes waiters of many jobs, and unpacks only the first of those that are alike.
type briefer struct {
	site    *admit.Site
	needs   likeJobs[*backends.Spec]
	scratch pbs.Scratch
}

func (b *briefer) waiter(job pbs.Packed) (backends.Waiter, error) {
	if needs := b.needs.find(job); needs != nil {
		return admit.WaiterWith(job.Outline(&b.scratch), needs), nil
	}
	waiter, err := b.site.Waiter(job.UnpackInto(&b.scratch))
	b.needs.put(job, waiter.Needs)
	return waiter, err
}

func onlyWaits(a *pbs.Attempt) bool {
	return a.Phase == backends.Waiting && a.Intent == pbs.Proceed && !a.Terms.Now
}

func (g *Gateway) handBackWhole(s *snapshot.State, job *pbs.Job, b backends.Backend) {
	attempt, err := g.attemptOf(s, job)
	unreadable := err != nil
	if unreadable {
		g.opts.Log.Warn().Err(err).Str("job", job.FullID()).
			Msg("A stored job's request is no longer accepted. If it runs, it goes on; if not, it is held.")
		attempt, err = g.attemptOf(s, readable(job))
	}
	if err != nil {
		g.opts.Log.Error().Err(err).Str("job", job.FullID()).
			Msg("A stored job can no longer be read. Remove it with qdel -p.")
		return
	}
	shareAsked(attempt.Spec, &g.lastAsked)
	attempt.Last = &job.Attempt.Status
	b.Add(attempt)
	conveyIntent(b, job.Attempt)
	if unreadable && !job.IsRunning() && job.Attempt.Intent == pbs.Proceed {
		b.Withdraw(attempt.Key)
	}
}

// describe is a [backends.Describer].
func (g *Gateway) describe(k backends.Key) (backends.Attempt, error) {
	s := g.Query.State()
	job := s.Row(pbs.ID{Seq: k.Job, Index: k.Index})
	if job == nil || !job.IsOpen() || job.Attempt.Key != k {
		return backends.Attempt{}, errClosed
	}
	return g.attemptOf(s, job)
}

// AttemptOf describes the attempt of a job that has started, as its backend got it. Any goroutine may call it.
func (g *Gateway) AttemptOf(job *pbs.Job) (backends.Attempt, error) {
	before := *job
	before.Starts--
	return g.attemptOf(g.Query.State(), &before)
}

// attemptOf describes the job's open attempt to its backend.
func (g *Gateway) attemptOf(s *snapshot.State, job *pbs.Job) (backends.Attempt, error) {
	a := job.Attempt
	spec, _, err := g.siteOf(s).Spec(job, a.Terms)
	// The function outlasts this copy of the job, and must not keep it in memory.
	key, backend, submitHost := a.Key, a.Backend, job.SubmitHost
	read := func() (backends.Payload, error) {
		payload, err := g.opts.Store.Payload(key.Job)
		token := g.opts.Secret.Token(key, spec.Cookie)
		payload.Environment = append(payload.Environment, g.opts.Access(backend, token)...)
		payload.Ticket = g.opts.Secret.Issue(
			access.Ticket{Job: spec.ID, Owner: spec.User, UID: spec.UID, Group: spec.Group, SubmitHost: submitHost})
		return payload, err
	}
	return backends.Attempt{Key: key, Spec: spec, Revision: a.Revision, Inherited: a.Inherited, Payload: read}, err
}
