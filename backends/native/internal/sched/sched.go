// Package sched decides which waiting jobs start where: each in its turn takes the first hosts that fit.
package sched

import (
	"iter"
	"maps"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/placement"
	"github.com/pbsgate/pbsgate/internal/quota"
)

// Job is a waiting attempt.
type Job struct {
	Key  backends.Key
	Spec *backends.Spec
	// Shape is equal for jobs that fit in the same places. If one does not fit, the others are not tried.
	Shape string
}

// Snapshot is all that a decision depends on.
type Snapshot struct {
	// Hosts are in order of preference. One that is out of service has nothing free.
	Hosts []placement.Host
	// Waiting yields the jobs in their turn.
	Waiting iter.Seq[Job]
	Running quota.Counts
}

// Start is one decision. The shares refer to [Snapshot.Hosts].
type Start struct {
	Key    backends.Key
	Shares []placement.Share
}

// Schedule leaves s unchanged and reads no clock: equal snapshots give equal answers.
func Schedule(s Snapshot) []Start {
	hosts, running := slices.Clone(s.Hosts), quota.Counts{}
	maps.Copy(running, s.Running)
	free := 0
	for _, h := range hosts {
		free += max(h.Free.Cores, 0)
	}
	var starts []Start
	unfit := map[string]bool{}
	for job := range s.Waiting {
		if free == 0 {
			break
		}
		if unfit[job.Shape] || running.Reached(job.Spec) != "" {
			continue
		}
		shares := place(job.Spec, hosts)
		if shares == nil {
			unfit[job.Shape] = true
			continue
		}
		for _, share := range shares {
			h := &hosts[share.Host]
			if job.Spec.Request.Exclusive {
				share.Amount = h.Free
			}
			h.Free, h.Busy = h.Free.Plus(-1, share.Amount), true
			free -= share.Cores
		}
		running.Add(job.Spec, 1)
		starts = append(starts, Start{job.Key, shares})
	}
	return starts
}

func place(spec *backends.Spec, hosts []placement.Host) []placement.Share {
	request := spec.Request
	if len(spec.Hosts) > 0 {
		request.Hosts = spec.Hosts
	}
	return placement.Fit(&request, hosts)
}
