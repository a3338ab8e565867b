package slurm

import (
	"context"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// deliveryTime is what Slurm's limit leaves the wrapper after the kill delay.
const deliveryTime = 30 * time.Second

// minutesIn rounds up, since Slurm counts whole minutes.
func minutesIn(d time.Duration) int { return int((d + time.Minute - 1) / time.Minute) }

// timeLimit returns Slurm's limit for a job, or zero for none. The wrapper enforces the walltime, so Slurm's limit has
// a margin, as far as the partitions allow.
func (c *cluster) timeLimit(partitions string, walltime, killDelay time.Duration) int {
	if walltime <= 0 {
		return 0
	}
	minutes := minutesIn(walltime + killDelay + deliveryTime)
	for name := range strings.SplitSeq(partitions, ",") {
		if most := minutesIn(c.partition(name).MaxTime); most >= minutesIn(walltime) {
			minutes = min(minutes, most)
		}
	}
	return minutes
}

// lacksRoomForMargin reports whether a pending job may be over a limit only because of its margin.
func lacksRoomForMargin(a *attempt, job rest.Job) bool {
	exact := minutesIn(a.Spec.Request.Walltime)
	overLimit := job.Reason == "PartitionTimeLimit" || strings.Contains(job.Reason, "MaxWall") ||
		strings.Contains(job.Reason, "MinutesPerJob")
	return overLimit && exact > 0 && job.Minutes > exact && a.remote.Walltime == 0
}

func (s *session) setTimeLimit(ctx context.Context, a *attempt, user string, minutes int) error {
	for part := range a.parts {
		if err := s.client.SetTimeLimit(ctx, user, a.id+int64(part), minutes); err != nil {
			return err
		}
	}
	s.locked(func() { s.noteOwnLimit(a, minutes) })
	return nil
}

// noteOwnLimit needs the lock.
func (b *Backend) noteOwnLimit(a *attempt, minutes int) {
	a.remote.Minutes = minutes
	a.remote.Walltime = 0
	b.note(a)
}

// noteFirstLimit takes in the limit that Slurm has given a new job. A plugin may have lowered it. It needs the lock.
func (a *attempt) noteFirstLimit(job rest.Job) {
	a.remote.Minutes = job.Minutes
	if job.Minutes > 0 && job.Minutes < minutesIn(a.Spec.Request.Walltime) {
		a.remote.Walltime = time.Duration(job.Minutes) * time.Minute
	}
}

// noteLimit takes in a limit that somebody has changed in Slurm. It needs the lock.
func (b *Backend) noteLimit(a *attempt, job rest.Job) {
	if job.Minutes == a.remote.Minutes {
		return
	}
	// A job that asks for none gets its partition's only as it starts.
	isDefault := a.remote.Minutes == 0 && a.Spec.Request.Walltime == 0
	a.remote.Minutes = job.Minutes
	a.limitTold = false
	if !isDefault {
		a.remote.Walltime = time.Duration(job.Minutes) * time.Minute
	}
	if job.Minutes == 0 {
		a.remote.Walltime = backends.NoWalltime
	}
	b.tell(a)
}

// tellLimit keeps the wrapper from ending a job at the walltime that it had before.
func (s *session) tellLimit(ctx context.Context, a *attempt, job rest.Job, walltime time.Duration) error {
	err := s.post(ctx, a, job, s.lettersFor(a, backends.Order{Walltime: walltime})...)
	s.locked(func() { a.limitTold = err == nil })
	return err
}
