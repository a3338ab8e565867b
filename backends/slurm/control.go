package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

var (
	errNotRunning = errors.New("the job is not running")
	errNoChange   = errors.New("nothing has changed")
)

// withJob does work on an attempt's job as Slurm has it now, while nobody else does.
func (b *Backend) withJob(ctx context.Context, k backends.Key, work func(*session, *attempt, rest.Job) error) error {
	s, err := b.running(ctx)
	if err != nil {
		return err
	}
	b.mu.Lock()
	a := b.sent[k]
	known := a != nil && a.status.Handle != ""
	b.mu.Unlock()
	if !known {
		return errNotRunning
	}
	return s.inTurn(ctx, a, func() error {
		job, _, err := s.read(ctx, a)
		if err != nil {
			return err
		}
		return work(s, a, job)
	})
}

// Control implements [backends.Backend].
func (b *Backend) Control(ctx context.Context, k backends.Key, order backends.Order) error {
	if len(order.Message) > maxMessageBytes {
		return fmt.Errorf("on Slurm a message may have at most %d bytes", maxMessageBytes)
	}
	return b.withJob(ctx, k, func(s *session, a *attempt, job rest.Job) error {
		if job.State != rest.Running && job.State != rest.Suspended {
			return errNotRunning
		}
		s.locked(func() { s.stir(a) })
		if order.Signal == backends.Suspend || order.Signal == backends.Resume {
			return s.switchJob(ctx, a, job, order.Signal)
		}
		if order.Walltime != 0 {
			// Only Slurm's operators may raise a limit. The gateway has checked that the caller may.
			minutes := s.knownCluster().timeLimit(job.Partition, order.Walltime, a.Spec.KillDelay)
			if err := s.setTimeLimit(ctx, a, s.self, minutes); err != nil {
				return err
			}
		}
		return s.post(ctx, a, job, s.lettersFor(a, order)...)
	})
}

// usualCommandFolders are where sites that do not use their distribution's Slurm mostly have its commands.
var usualCommandFolders = []string{"/opt/slurm/bin", "/usr/local/slurm/bin", "/cm/shared/apps/slurm/current/bin"}

// switchJob suspends or resumes a job with scontrol and the backend's token, since the API cannot.
func (s *session) switchJob(ctx context.Context, a *attempt, job rest.Job, verb string) error {
	if (job.State == rest.Suspended) == (verb == backends.Suspend) {
		return nil
	}
	id := strconv.FormatInt(job.ID, 10)
	// This host's slurm.conf may be that of another cluster, which has a job with the same id. The scontrol of
	// 22.05 tells only in text.
	shown, err := s.scontrol(ctx, "--oneliner", "show", "job", id)
	sameUser := strings.Contains(shown, " UserId="+job.User+"(")
	sameTime := strings.Contains(shown, fmt.Sprintf(" SubmitTime=%d ", job.Submitted.Unix()))
	if err == nil && (!sameUser || !sameTime) {
		err = errors.New("it reaches another cluster")
	}
	if err != nil {
		return fmt.Errorf("%w: slurmrestd cannot %s a job, and scontrol on the server's host does not work: %w",
			errors.ErrUnsupported, verb, err)
	}
	if err := s.client.Confirm(ctx); err != nil {
		return err
	}
	// The scontrol of 22.05 cannot read the reply to a request with a token, so only the job's state tells.
	_, complaint := s.scontrol(ctx, verb, id)
	if err := s.look(ctx, a); err != nil {
		return err
	}
	var switched bool
	s.locked(func() { switched = a.state != job.State })
	if !switched {
		//nolint:staticcheck // Slurm is a name.
		return fmt.Errorf("Slurm does not %s the job, for which the backend's token must be an operator's: %w", verb,
			cmp.Or(complaint, errNoChange))
	}
	return s.flush()
}

func (s *session) scontrol(ctx context.Context, args ...string) (string, error) {
	token, err := s.client.Token(ctx)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, s.findScontrol(), args...)
	cmd.Env = append(os.Environ(), "SLURM_JWT="+token, "SLURM_TIME_FORMAT=%s")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", errors.New(cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	return string(output), nil
}

func (b *Backend) findScontrol() string {
	// The empty folder stands for PATH.
	for _, folder := range append([]string{b.opts.Commands, ""}, usualCommandFolders...) {
		if path, err := exec.LookPath(filepath.Join(folder, "scontrol")); err == nil {
			return path
		}
	}
	return "scontrol"
}
