package native

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
	"github.com/pbsgate/pbsgate/translate"
)

// Check implements [backends.Backend]. It does not take the backend's lock, so it never waits for the scheduler.
func (b *Backend) Check(spec *backends.Spec) ([]translate.Finding, error) {
	findings, err := b.checkFit(spec)
	siteFindings, siteErr := b.checkSite(spec)
	return slices.Concat(findings, siteFindings, b.limits.Findings(spec)), cmp.Or(err, siteErr)
}

// checkFit says whether the nodes that a job may use could ever hold it.
func (b *Backend) checkFit(spec *backends.Spec) ([]translate.Finding, error) {
	policy := b.inventory.policy.Load()
	fence := placement.FenceOf(policy, new(policy.TreatmentOf(spec.Credentials())), spec)
	return b.inventory.feasibility().CheckWithin(fence, &spec.Request)
}

// checkSite judges the resources whose meaning is the site's.
func (b *Backend) checkSite(spec *backends.Spec) (findings []translate.Finding, err error) {
	note := func(level translate.Level, cause translate.Cause, r translate.Resource, reason string) {
		findings = append(findings, translate.Finding{
			Level: level, Position: r.Position, Subject: r.Name + "=" + r.Value, Reason: reason,
			Cause: cause, Attribute: r.Attribute(), Word: r.Value,
		})
	}
	generics := spec.Request.Generics()
	for _, g := range generics {
		most, known := b.inventory.mostOf(g.Name)
		switch {
		case !known:
			reason := "neither a node's gres nor the server's floating_gres names " + g.Name
			note(translate.Ignored, translate.UnknownGeneric, g.Source, reason)
		case g.Count > most:
			reason := fmt.Sprintf("a job can have at most %d of %s; ask for fewer", most, g.Name)
			err = &backends.FitError{Err: backends.ErrNoFit, Reason: reason}
		}
	}
	policy := b.inventory.policy.Load()
	for _, r := range spec.Request.Site {
		_, isNodeSet := placement.ReadNodeSet(r.Value)
		switch {
		case r.Name == "qos" && r.Value == spec.QOS, r.Name == placement.NodeSetResource && isNodeSet,
			r.Name == placement.PartitionResource && policy.Partitions != nil:
		case r.Name == "qos":
			note(translate.Ignored, translate.OnlyStored, r, "the site has no such QOS")
		case r.Name == translate.Launcher && r.Value == translate.Srun:
			note(translate.Refused, translate.NotHonoured, r,
				"the script calls srun, which only a queue on Slurm has; use mpirun or pbsdsh, or choose such a queue")
		case r.Name == "advres":
			problem := sched.BookingProblem(policy.Reservations, spec, time.Now())
			if problem != "" {
				note(translate.Approximated, translate.ReservationUnusable, r, problem+", so the job will wait")
			}
		case !slices.ContainsFunc(generics, func(g translate.Generic) bool { return g.Source == r }):
			note(translate.Ignored, translate.OnlyStored, r, "the native backend has no such resource")
		}
	}
	return findings, err
}
