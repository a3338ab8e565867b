package slurm

import (
	"context"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// prologError is the reason with which Slurm drains a node whose Prolog has failed. It gives no code for that.
const prologError = "Prolog error"

// failedProlog returns the node whose Prolog kept a job from starting, if one did. Slurm shows such a job as cancelled,
// with neither a status nor a signal, and only the node tells why.
func (s *session) failedProlog(ctx context.Context, job rest.Job) (string, error) {
	if job.State != rest.Cancelled || job.ExitCode != 0 || job.Signal != 0 || len(job.Hosts) == 0 {
		return "", nil
	}
	if err := s.readNodes(ctx); err != nil {
		return "", err
	}
	for _, n := range s.knownCluster().nodes {
		if n.Reason == prologError &&
			slices.ContainsFunc(job.Hosts, func(h rest.Allocation) bool { return h.Host == n.Name }) {
			return n.Name, nil
		}
	}
	return "", nil
}

// judgeFailure returns the phase that closes an attempt whose wrapper could not start it. The job goes elsewhere if it
// can. No node is taken out of service for that, since a job's owner can make the wrapper say anything.
// It needs the lock.
func (b *Backend) judgeFailure(a *attempt, host, reason string) backends.Phase {
	if !slices.ContainsFunc(a.status.Slots, func(s backends.Slot) bool { return s.Host == host }) {
		// The job's own prologue or stagein has failed.
		return backends.Failed
	}
	cornered := !b.fitsWithout(a.Spec, append(b.failures.Tried(a.Key), host))
	failure := triage.Failure{Key: a.Key, User: a.Spec.User, Host: host, Reason: reason, Nodes: len(b.cluster.nodes)}
	if counts := b.failures.Fail(failure, time.Now()); counts || cornered {
		return backends.Failed
	}
	a.status.Interrupted = true
	return backends.Withdrawn
}

// detour returns the spec to submit, which keeps off the nodes where the job has failed if it can.
func (b *Backend) detour(a *attempt) *backends.Spec {
	b.mu.Lock()
	defer b.mu.Unlock()
	fits := func(hosts []string) bool { return b.fitsWithout(a.Spec, hosts) }
	if hosts := b.failures.Avoid(a.Key, fits); hosts != nil && fits(hosts) {
		return triage.Without(a.Spec, hosts)
	}
	return a.Spec
}

// fitsWithout needs the lock.
func (b *Backend) fitsWithout(spec *backends.Spec, hosts []string) bool {
	spec = triage.Without(spec, hosts)
	job, _ := b.translate(spec, b.cluster)
	nodes := b.cluster.feasibility(b.cluster.partition(job.Partition).Name, b.opts.Site.Features)
	findings, err := nodes.Check(new(spec.Request.WithGPUsAsGres()))
	return len(spec.Hosts) == 0 && err == nil && len(findings) == 0
}
