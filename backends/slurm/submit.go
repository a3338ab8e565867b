package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// doubtTime is how long after a lost reply the job may still appear in a controller that was stalled.
	doubtTime = time.Minute
	// proofs is how often a job must be refused, while Slurm shows that it works, for the refusal to count as final.
	proofs = 3
)

// carry takes an attempt to Slurm, and follows it from there.
func (s *session) carry(ctx context.Context, a *attempt, previous, own *relay) {
	id, err := s.submit(ctx, a)
	s.locked(func() {
		own.submitted = true
		s.noteSubmission(a, id, err)
	})
	s.toDispatch.ring()
	var job *rest.Job
	if err == nil {
		job = s.confirm(ctx, a)
	}
	if previous != nil {
		select {
		case <-previous.passed:
		case <-ctx.Done():
		}
	}
	if job != nil {
		// The next step tries again what fails here.
		_ = s.inTurn(ctx, a, func() error { return s.meet(ctx, a, *job, nil) })
	}
	close(own.passed)
	s.locked(func() {
		if s.relays[a.Spec.User] == own {
			delete(s.relays, a.Spec.User)
		}
	})
	if err == nil {
		s.pause(ctx, a)
		s.follow(ctx, a)
	}
}

// noteSubmission tells three answers apart: never, not now, and none. It needs the lock.
func (s *session) noteSubmission(a *attempt, id int64, err error) {
	_, isUnprepared := errors.AsType[unprepared](err)
	switch {
	case err == nil:
		a.id = id
		a.waiting = ""
		if l := s.lanes[laneOf(a)]; l != nil {
			l.refusals = 0
		}
	case isUnprepared:
		s.close(a, backends.Failed, err.Error())
	case errors.Is(err, rest.ErrRejected):
		s.close(a, backends.Refused, "Not run: "+err.Error())
	case errors.Is(err, backends.ErrNoFit):
		a.lackedNodes = true
		s.turnAway(a, err.Error())
	case errors.Is(err, rest.ErrNotNow):
		s.turnAway(a, err.Error())
	default:
		s.turnAway(a, err.Error())
		s.suspect(err)
		s.doubt()
	}
}

// doubt has the next sweeps come soon. It needs the lock.
func (s *session) doubt() {
	s.doubtUntil = time.Now().Add(doubtTime)
	s.toList.ring()
}

// confirm reads a new job back, which tells how to know it again. Only then is its id stored. It returns nil if the
// attempt has been closed. The job is never submitted anew, which would leave a held one behind each time.
func (s *session) confirm(ctx context.Context, a *attempt) *rest.Job {
	for failures := 1; s.awaitSlurm(ctx); failures++ {
		job, err := s.client.ReadBack(ctx, a.Spec.User, a.id)
		s.mu.Lock()
		switch {
		case err == nil:
			a.status.Handle = strconv.FormatInt(a.id, 10)
			a.remote = backends.Remote{Submitted: job.Submitted, Wrapper: wrapperVersion, Revision: a.Revision}
			a.noteFirstLimit(job)
			s.note(a)
			s.mu.Unlock()
			return &job
		case errors.Is(err, rest.ErrRejected):
			s.close(a, backends.Refused, "Not run: "+err.Error())
		case errors.Is(err, rest.ErrUnknownJob):
			s.close(a, backends.Failed, fmt.Sprintf("Slurm took it as job %d, and then did not know it", a.id))
		}
		a.waiting = err.Error()
		open := s.isOpen(a)
		s.mu.Unlock()
		if !open {
			break
		}
		s.suspect(err)
		sleep(ctx, backoff(failures), a.wake)
	}
	return nil
}

// submit hands one job to Slurm, held. If the reply is lost it is simply submitted again later.
func (s *session) submit(ctx context.Context, a *attempt) (int64, error) {
	if a.Spec.WaitsForNodes {
		// Slurm would refuse it for good.
		if _, err := s.Check(a.Spec); errors.Is(err, backends.ErrNoFit) {
			return 0, err
		}
	}
	nodes := s.knownCluster()
	job, findings := s.translate(s.detour(a), nodes)
	if i := slices.IndexFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Refused }); i >= 0 {
		return 0, refusal(findings[i].String())
	}
	h, err := s.headOf(&a.Attempt, job)
	if err != nil {
		return 0, unprepared{err}
	}
	s.locked(func() { a.parts = job.Parts })
	submission := rest.Submission{
		Job: withValidName(job), Script: h.script(), Comment: s.label(&a.Attempt), Directory: h.workDir,
	}
	submission.Job.Minutes = nodes.timeLimit(job.Partition, a.Spec.Request.Walltime, a.Spec.KillDelay)
	id, err := s.client.Submit(ctx, a.Spec.User, submission)
	if submission.Job.Minutes != job.Minutes && mayBeAboutTheJob(err) {
		// The job may ask for just the most time that it may have.
		submission.Job.Minutes = job.Minutes
		id, err = s.client.Submit(ctx, a.Spec.User, submission)
	}
	for tries := 1; s.standsAlone(ctx, a.Spec.User, submission.Job, err); tries++ {
		if tries == proofs {
			return 0, refusal(finalWords(err))
		}
		id, err = s.client.Submit(ctx, a.Spec.User, submission)
	}
	return id, err
}

func withValidName(job translate.SlurmJob) translate.SlurmJob {
	job.Name = strings.ToValidUTF8(job.Name, "_")
	return job
}

func mayBeAboutTheJob(err error) bool {
	return errors.Is(err, rest.ErrRejected) || errors.Is(err, rest.ErrPolicy) || errors.Is(err, rest.ErrUnexplained)
}

// standsAlone looks into an error that may or may not pass, and reports whether Slurm has it for this job only.
func (s *session) standsAlone(ctx context.Context, user string, job translate.SlurmJob, err error) bool {
	switch {
	case errors.Is(err, rest.ErrUnexplained):
		// Should it have been a lost reply after all, there is a held job.
		s.locked(s.doubt)
		return s.client.Accepts(ctx, user) == nil
	case errors.Is(err, rest.ErrPolicy):
		return s.takesTheLeast(ctx, user, job)
	}
	return false
}

// takesTheLeast reports whether Slurm has room for the smallest job that counts against the same limits.
func (s *session) takesTheLeast(ctx context.Context, user string, job translate.SlurmJob) bool {
	job.Minutes = 1
	job.Licenses = ""
	job.Parts = slices.Repeat([]translate.SlurmPart{{Tasks: 1, CPUsPerTask: 1, MemoryPerNode: 1}}, len(job.Parts))
	id, err := s.client.Submit(ctx, user,
		rest.Submission{Job: job, Script: "#!/bin/sh\n", Comment: s.tagPrefix() + "trial"})
	taken := err == nil
	if taken {
		err = s.client.Cancel(ctx, user, rest.Job{ID: id, User: user})
	}
	if errors.Is(err, rest.ErrUnavailable) {
		s.locked(s.doubt)
	}
	return taken && err == nil
}

func finalWords(err error) string {
	if errors.Is(err, rest.ErrPolicy) {
		return "Slurm refused: the job asks for more than its account or QOS may have (" + rest.Words(err) + ")"
	}
	return "Slurm refused: " + rest.Words(err) +
		". That is how a submit plugin refuses; slurmrestd's log may have its message"
}

// refusal is a final no that is not in the client's own words.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return rest.ErrRejected }

// unprepared is the error of a job whose batch script cannot be made.
type unprepared struct{ error }
