package slurm

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// A running job's usage is read after a quarter of its age, within these. The wrapper samples at the same pace.
const (
	leastUsagePause   = time.Second
	longestUsagePause = 30 * time.Second
)

// usage is the wrapper's word on a job that runs. Version 1 is one line, in a file or in the comment:
//
//	usage1 CPU_SECONDS PEAK_KB LAST_LETTER_READ [in_use=KB]
type usage struct {
	cpuTime  time.Duration
	memory   int64
	lastRead int64
	// inUse is only in the file.
	inUse int64
}

// parseUsage returns nil for anything else.
func parseUsage(text string) *usage {
	var seconds uint32
	var lastRead int64
	var peakKB, inUseKB uint64
	const required = 3
	if n, _ := fmt.Sscanf(text, "usage1 %d %d %d in_use=%d", &seconds, &peakKB, &lastRead, &inUseKB); n < required {
		return nil
	}
	bytes := func(kb uint64) int64 { return int64(min(kb, 1<<50)) << 10 }
	return &usage{time.Duration(seconds) * time.Second, bytes(peakKB), lastRead, bytes(inUseKB)}
}

// followUsage takes in what a running job has used. words is what follows the label in its comment.
func (s *session) followUsage(ctx context.Context, a *attempt, job rest.Job, words string) error {
	if u := parseUsage(words); u != nil {
		s.noteUsage(a, u)
		if err := s.repost(ctx, a, job, u.lastRead); err != nil {
			return err
		}
	}
	if a.usageRead.IsZero() {
		a.usageRead = time.Now()
	}
	if time.Since(a.usageRead) < min(max(time.Since(job.Started)/4, leastUsagePause), longestUsagePause) {
		return nil
	}
	a.usageRead = time.Now()
	u := s.readUsage(ctx, a)
	s.noteUsage(a, u)
	if u != nil && !a.usageAcknowledged {
		// Any letter in its file tells the wrapper that it need not use the comment, which costs Slurm more.
		a.usageAcknowledged = s.fileLetters(ctx, a, letter{order: "hello:"}) == nil
	}
	return nil
}

func (b *Backend) noteUsage(a *attempt, u *usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	used := &a.status.Usage
	if u == nil {
		return
	}
	// Memory that wavers is worth no report.
	const noticeable = 10
	inUse := cmp.Or(u.inUse, u.memory)
	if u.inUse == 0 && a.usageAcknowledged {
		// This is the comment's word from before the file was read.
		inUse = cmp.Or(a.status.InUse, inUse)
	}
	moved := max(inUse-a.status.InUse, a.status.InUse-inUse) > a.status.InUse/noticeable
	if a.remote.Measured && u.cpuTime <= used.CPUTime && u.memory <= used.Memory && !moved {
		return
	}
	a.remote.Measured, a.status.InUse = true, inUse
	used.CPUTime = max(used.CPUTime, u.cpuTime)
	used.Memory = max(used.Memory, u.memory)
	used.VirtualMemory = used.Memory
	if a.status.Phase == backends.Running {
		used.Walltime = max(time.Since(a.status.Started)-a.status.Paused, 0)
	}
	b.note(a)
}
