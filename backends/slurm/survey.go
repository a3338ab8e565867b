package slurm

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

const (
	// surveyDuty keeps a survey from taking more than this part of slurmrestd's time, beyond surveyCredit.
	surveyDuty   = 20
	surveyCredit = 2 * time.Second
	// restArrears is how much rest may be owed, so that one slow answer does not leave commands with an old one.
	restArrears = 30 * time.Second
	// freshEnough is the age at which an answer still serves a command.
	freshEnough = 250 * time.Millisecond
	// surveyWait is how long commands wait for a survey, from its start, before they make do with the last one.
	surveyWait = 2 * time.Second
	// listInterval is the time between lists that nobody has asked for. busyListInterval holds while they are of use.
	listInterval     = 10 * time.Minute
	busyListInterval = 2 * time.Second
)

// survey is a costly question to Slurm. It is asked when somebody wants a newer answer, one at a time, and nothing but
// such a command waits for it.
type survey struct {
	began, ended time.Time
	// rested is when Slurm will have had all the rest that it is owed.
	rested time.Time
	// done is nil unless the question is out.
	done chan struct{}
}

// refresh asks again if the answer is older than maxAge and Slurm has had its rest. It needs the lock.
func (s *session) refresh(v *survey, maxAge time.Duration, ask func(context.Context)) survey {
	if v.done != nil || s.trouble != nil || time.Since(v.ended) < maxAge || time.Until(v.rested) > restArrears {
		return *v
	}
	v.began = time.Now()
	v.done = make(chan struct{})
	go func() {
		// The client ends the request with the session.
		ask(context.Background())
		s.locked(func() {
			close(v.done)
			v.end(time.Now())
		})
	}()
	return *v
}

func (v *survey) end(now time.Time) {
	owed := max(v.rested.Sub(now), 0) + max(surveyDuty*now.Sub(v.began)-surveyCredit, 0)
	v.ended, v.rested, v.done = now, now.Add(min(owed, listInterval)), nil
}

// await waits for the answer, unless that has been out for longer than the patience.
func (v survey) await(ctx context.Context, patience time.Duration) {
	if v.done != nil {
		await(ctx, time.After(time.Until(v.began.Add(patience))), v.done)
	}
}

// Survey implements [backends.Shared].
func (b *Backend) Survey(ctx context.Context, user string, depth backends.Depth) {
	patience := surveyWait
	if depth == backends.AllJobs {
		patience = listInterval
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s, err := b.running(ctx)
	if err != nil {
		return
	}
	defer s.refreshNodes(freshEnough).await(ctx, surveyWait)
	if depth == backends.NodesOnly {
		return
	}
	if s.readerFor(user) == s.self {
		s.refreshListing(s.self, freshEnough).await(ctx, patience)
	}
	if reader := s.readerFor(user); reader != s.self {
		s.refreshListing(reader, freshEnough).await(ctx, patience)
	}
}

func (s *session) refreshNodes(maxAge time.Duration) survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refresh(&s.nodes, maxAge, func(ctx context.Context) { s.suspect(s.readNodes(ctx)) })
}

func (s *session) readNodes(ctx context.Context) error {
	nodes, err := s.client.Nodes(ctx)
	if err != nil {
		return err
	}
	partitions, err := s.client.Partitions(ctx)
	if err != nil {
		return err
	}
	s.locked(func() { s.setCluster(newCluster(nodes, partitions)) })
	s.toDispatch.ring()
	return nil
}

// listing is Slurm's own jobs as one user sees them.
type listing struct {
	survey
	jobs []backends.Foreigner
	// err is set until a list has been read.
	err error
	// private is set if Slurm hides jobs from other users.
	private bool
}

var errNotListed = errors.New("Slurm has yet to list its jobs") //nolint:staticcheck // It is a name.

// readerFor returns whose listing a user is shown. Without PrivateData, one serves all.
func (s *session) readerFor(user string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if shared := s.listings[s.self]; shared != nil && shared.private {
		return user
	}
	return s.self
}

func (s *session) refreshListing(reader string, maxAge time.Duration) survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listings[reader] == nil {
		s.listings[reader] = &listing{err: errNotListed}
	}
	l := s.listings[reader]
	return s.refresh(&l.survey, maxAge, func(ctx context.Context) { s.list(ctx, reader, l) })
}

func (s *session) list(ctx context.Context, reader string, l *listing) {
	jobs, err := s.client.Jobs(ctx, reader)
	if err != nil {
		s.locked(func() {
			if l.err != nil {
				l.err = err
			}
		})
		return
	}
	// A personal server has no other users.
	private := reader == s.self && os.Geteuid() == 0 && s.hidesJobs(ctx, jobs)
	others := slices.DeleteFunc(slices.Clone(jobs), func(job rest.Job) bool {
		// Anybody can write the tag, so it does not hide a job that has cores.
		return !job.State.Active() && strings.Contains(job.Comment, s.tagPrefix())
	})
	foreigners := slices.DeleteFunc(s.foreignersAmong(others), func(f backends.Foreigner) bool { return f.JobID != "" })
	s.locked(func() { l.jobs, l.err, l.private = foreigners, nil, private })
	if reader == s.self {
		states := map[int64]rest.State{}
		for _, job := range jobs {
			if strings.Contains(job.Comment, s.tagPrefix()) {
				states[job.ID] = job.State
			}
		}
		s.wakeChanged(states)
		go s.sweep(ctx, jobs)
	}
}

// hidesJobs asks for one job as nobody, since the API does not show PrivateData. In doubt, jobs are private.
func (s *session) hidesJobs(ctx context.Context, jobs []rest.Job) bool {
	const stranger = "nobody"
	sample := -1
	for i, job := range jobs {
		// A job with a label may be hidden where others are not.
		if job.User != stranger && (sample < 0 || job.Label != "" || jobs[sample].Label == "") {
			sample = i
		}
	}
	if sample < 0 {
		return false
	}
	_, err := s.client.Records(ctx, stranger, jobs[sample].ID)
	return err != nil
}

// keepListing lists all jobs now and then, for the sweep. It does so often only while a reply is in doubt, or while
// that is the quicker way to follow many jobs.
func (s *session) keepListing(ctx context.Context) {
	s.locked(func() {
		// An earlier server may have died with a submission under way.
		s.doubtUntil = time.Now().Add(2 * busyListInterval)
	})
	for s.awaitSlurm(ctx) {
		maxAge := listInterval
		s.locked(func() {
			own := s.listings[s.self]
			unswept := own == nil || own.err != nil || own.began.Before(s.doubtUntil)
			if unswept || (len(s.sent) > manyToWatch && !s.batched.Load() && len(own.jobs) < 10*len(s.sent)) {
				maxAge = busyListInterval
			}
			for reader, l := range s.listings {
				if reader != s.self && l.done == nil && time.Since(l.ended) > listInterval {
					delete(s.listings, reader)
				}
			}
		})
		s.refreshListing(s.self, maxAge)
		sleep(ctx, busyListInterval/2, s.toList)
	}
}

// sweeperOf returns in whose name a stray is cancelled. Its account may have gone, and Slurm then calls it nobody's.
func (s *session) sweeperOf(job rest.Job) string {
	if s.self == "root" {
		return s.self
	}
	return job.User
}

// sweep cancels the pending jobs with our tag that belong to no open attempt: those whose ids were never stored,
// and withdrawn ones that a controller has brought back after a crash. A delivery job that has been released stays.
func (s *session) sweep(ctx context.Context, jobs []rest.Job) {
	for _, listed := range jobs {
		if listed.State != rest.Pending || !s.isStray(listed) || s.flush() != nil {
			continue
		}
		// The list may be minutes old.
		job, err := s.client.Job(ctx, listed.ID)
		if errors.Is(err, rest.ErrUnknownJob) || (err == nil && (job.State != rest.Pending || !s.isStray(job))) {
			continue
		}
		if err == nil {
			err = s.client.Cancel(ctx, s.sweeperOf(job), job)
		}
		s.opts.Log.Info().Err(err).Int64("slurm_job", listed.ID).
			Msg("A job that was left in Slurm by a lost reply or a crash is cancelled.")
		if errors.Is(err, rest.ErrUnavailable) {
			s.locked(s.doubt)
			return
		}
	}
}

func (b *Backend) isStray(job rest.Job) bool {
	isDelivery := strings.Contains(job.Comment, b.tagPrefix()+deliveryMark)
	if !strings.Contains(job.Comment, b.tagPrefix()) || (isDelivery && !job.Held) {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.sent {
		if a.id != 0 && job.ID >= a.id && job.ID < a.id+int64(len(a.parts)) {
			return false
		}
		if (a.id == 0 || isDelivery) && strings.Contains(job.Comment, a.name()) {
			// The reply with its id may be on its way, or its release.
			return false
		}
	}
	return true
}
