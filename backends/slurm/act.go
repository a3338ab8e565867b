package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/jobenv"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// submitBatch is how many jobs share one commit between their submission and their release.
	submitBatch = 16
	// retryPause follows a request about one job that Slurm would not take for now.
	retryPause = 2 * time.Second
	// cancelMargin is how long after the kill delay a wrapper that has not obeyed is cancelled by Slurm.
	cancelMargin = 30 * time.Second
)

// act does what the attempts are waiting for. It stops at the first sign of an outage, which only a poll can end.
func (p *poller) act(ctx context.Context) {
	err := p.submitSome(ctx)
	var leftovers []leftover
	var sent []*attempt
	p.locked(func() { leftovers, sent = p.leftovers, p.sentInOrder() })
	// Nothing is released or cleared away before the reports that allow it are on disk.
	if p.flush() != nil {
		return
	}
	p.locked(func() { p.leftovers = p.leftovers[len(leftovers):] })
	p.clear(ctx, leftovers)
	for _, a := range sent {
		if errors.Is(err, rest.ErrUnavailable) {
			break
		}
		if err = p.tend(ctx, a); err != nil {
			p.locked(func() { a.retryAt, a.waiting = time.Now().Add(retryPause), err.Error() })
		}
	}
	if errors.Is(err, rest.ErrUnavailable) {
		p.noteTrouble(err)
	}
}

func (p *poller) submitSome(ctx context.Context) error {
	var last *attempt
	for range submitBatch {
		a := p.nextUnsent(last)
		if a == nil {
			return nil
		}
		last, p.pause = a, briskPoll
		if err := p.submit(ctx, a); errors.Is(err, rest.ErrUnavailable) {
			return err
		}
	}
	nudge(p.wake)
	return nil
}

// nextUnsent returns the first attempt, from the given one on, that may go to Slurm now.
func (p *poller) nextUnsent(from *attempt) (next *attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	consider := func(a *attempt) bool {
		if now.After(p.turnedAway[a.Spec.User]) && p.heldBack(a) == "" {
			next = a
		}
		return next == nil && (a.Spec.Now || len(p.sent) < p.opts.MaxJobs)
	}
	if from == nil {
		p.unsent.Ascend(consider)
	} else {
		p.unsent.AscendGreaterOrEqual(from, consider)
	}
	return next
}

// submit hands one job to Slurm, held. If the reply is lost it is simply submitted again later.
func (p *poller) submit(ctx context.Context, a *attempt) error {
	job, findings := p.translate(p.detour(a), p.knownCluster())
	if i := slices.IndexFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Refused }); i >= 0 {
		p.locked(func() { p.close(a, backends.Refused, "Not run: "+findings[i].String()) })
		return nil
	}
	script, err := p.script(a, job)
	if err != nil {
		p.locked(func() { p.close(a, backends.Failed, err.Error()) })
		return nil
	}
	job.Name = strings.ToValidUTF8(job.Name, "_")
	id, err := p.client.Submit(ctx, a.Spec.User, rest.Submission{Job: job, Script: script, Comment: p.tag(a), Environment: []string{"PATH=" + jobenv.DefaultPath}})
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case errors.Is(err, rest.ErrRejected):
		p.close(a, backends.Refused, "Not run: "+err.Error())
	case err != nil:
		p.turnedAway[a.Spec.User], a.waiting = time.Now().Add(retryPause), err.Error()
	case p.isOpen(a):
		p.markSent(a, id, job.Parts)
		p.unreported = append(p.unreported, a.status)
	default:
		a.id = id
		p.leftovers = append(p.leftovers, leftover{attempt: a, cancel: true})
	}
	return err
}

// script returns the batch script of an attempt.
func (p *poller) script(a *attempt, job translate.SlurmJob) (string, error) {
	user, err := p.accounts.Owner(a.Spec.User, a.Spec.UID, a.Spec.Group)
	if err != nil {
		return "", err
	}
	payload, err := a.Payload()
	if err != nil {
		return "", err
	}
	return p.wrap(a, job, &payload, user), nil
}

// tend releases, withdraws or kills one job that Slurm has.
func (p *poller) tend(ctx context.Context, a *attempt) error {
	p.mu.Lock()
	due := p.isOpen(a) && time.Now().After(a.retryAt)
	waiting, withdraw, kill := a.status.Phase == backends.Waiting, a.withdraw, a.kill
	release := due && waiting && !withdraw && !a.released
	a.mayRun = a.mayRun || release
	p.mu.Unlock()
	switch {
	case !due:
		return nil
	case release:
		p.pause = briskPoll
		err := p.hold(ctx, a, false)
		p.locked(func() { a.released = err == nil })
		return err
	case waiting && withdraw:
		p.pause = briskPoll
		return p.takeBack(ctx, a)
	case kill != nil:
		return p.pressKill(ctx, a, kill)
	}
	return nil
}

func (p *poller) hold(ctx context.Context, a *attempt, held bool) error {
	user := a.Spec.User
	if held {
		user = p.stopperOf(a)
	}
	for part := range a.parts {
		if err := p.client.Hold(ctx, user, a.id+int64(part), held); err != nil {
			return err
		}
	}
	return nil
}

// stopperOf returns in whose name a job is stopped. Only root can stop that of an account which has gone.
func (p *poller) stopperOf(a *attempt) string {
	if _, err := p.accounts.Submitter(a.Spec.User, a.Spec.UID); err != nil && p.self == "root" {
		return p.self
	}
	return a.Spec.User
}

// takeBack holds the job and then looks: one that is still pending can no longer start.
func (p *poller) takeBack(ctx context.Context, a *attempt) error {
	holdErr := p.hold(ctx, a, true)
	if errors.Is(holdErr, rest.ErrUnavailable) {
		return holdErr
	}
	job, err := p.client.Job(ctx, a.id)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil:
		return err
	case job.State != rest.Pending:
		// It has started, as the next poll will say.
		a.retryAt = time.Now().Add(briskPoll)
	case a.refusal != "":
		p.close(a, backends.Refused, a.refusal)
	case holdErr == nil || isHeld(job):
		p.close(a, backends.Withdrawn, "")
	default:
		return fmt.Errorf("the job cannot be taken back from Slurm: %w", holdErr)
	}
	return nil
}

// pressKill has the wrapper end the job, since Slurm's own kill knows only the site's KillWait. It rings again at
// each turn, as a wrapper that had not started yet will have missed it.
func (p *poller) pressKill(ctx context.Context, a *attempt, kill *killing) (err error) {
	switch {
	case kill.cancelled:
	case kill.posted.IsZero():
		p.pause = briskPoll
		if err = p.post(ctx, p.client, a, killLetter(kill.grace)); !errors.Is(err, rest.ErrUnavailable) {
			kill.posted = time.Now()
		}
	case time.Since(kill.posted) > kill.grace+cancelMargin:
		err = p.client.Cancel(ctx, p.stopperOf(a), a.id)
		kill.cancelled = err == nil
	default:
		err = p.client.Signal(ctx, a.Spec.User, a.id, doorbell)
	}
	p.locked(func() { a.retryAt = time.Now().Add(time.Second) })
	return err
}
