package native

import (
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/translate"
)

// Check implements [backends.Backend].
func (b *Backend) Check(spec *backends.Spec) ([]translate.Finding, error) {
	b.mu.Lock()
	cluster := b.feasibility()
	siteFindings, siteErr := b.checkSite(spec)
	b.mu.Unlock()
	findings, err := cluster.Check(&spec.Request)
	if err == nil {
		err = siteErr
	}
	return append(findings, siteFindings...), err
}

// feasibility needs the lock. What it returns does not.
func (b *Backend) feasibility() *placement.Cluster {
	if b.cluster == nil {
		nodes := make([]backends.Node, len(b.nodes))
		for i, n := range b.nodes {
			if nodes[i] = n.offer(); n.GPUs < 0 && n.reported.IsZero() {
				// A node that has not yet said how many GPUs it has may have any number.
				nodes[i].GPUs = unknownGPUs
			}
		}
		b.cluster = placement.NewCluster(nodes)
	}
	return b.cluster
}

const unknownGPUs = 1 << 16

// checkSite judges the resources whose meaning is the site's.
func (b *Backend) checkSite(spec *backends.Spec) (findings []translate.Finding, err error) {
	note := func(level translate.Level, r translate.Resource, reason string) {
		findings = append(findings, translate.Finding{Level: level, Position: r.Position, Subject: r.Name + "=" + r.Value, Reason: reason})
	}
	generics := spec.Request.Generics()
	for _, g := range generics {
		switch most, known := b.mostOf(g.Name); {
		case !known:
			note(translate.Ignored, g.Source, "neither a node's gres nor the server's floating_gres names "+g.Name)
		case g.Count > most:
			err = fmt.Errorf("%w: a job can have at most %d of %s; ask for fewer", backends.ErrNoFit, most, g.Name)
		}
	}
	for _, r := range spec.Request.Site {
		switch {
		case r.Name == "advres":
			if problem := b.scheduler.BookingProblem(spec, time.Now()); problem != "" {
				note(translate.Approximated, r, problem+", so the job will wait")
			}
		case !slices.ContainsFunc(generics, func(g translate.Generic) bool { return g.Source == r }):
			note(translate.Ignored, r, "the native backend has no such resource")
		}
	}
	return findings, err
}

// mostOf returns the most of a generic resource that the pool or any one node has.
func (b *Backend) mostOf(name string) (most int64, known bool) {
	if most, known = b.floating[name]; known {
		return most, true
	}
	for _, n := range b.nodes {
		count, has := n.Generic[name]
		most, known = max(most, count), known || has
	}
	return most, known
}
