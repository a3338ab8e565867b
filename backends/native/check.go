package native

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
	"github.com/pbsgate/pbsgate/translate"
)

// Check implements [backends.Backend]. It does not take the backend's lock, so it never waits for the scheduler.
func (b *Backend) Check(spec *backends.Spec) ([]translate.Finding, error) {
	findings, err := b.inventory.feasibility().Check(&spec.Request)
	siteFindings, siteErr := b.checkSite(spec)
	return append(findings, siteFindings...), cmp.Or(err, siteErr)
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
	for _, r := range spec.Request.Site {
		switch {
		case r.Name == "advres":
			problem := sched.BookingProblem(b.inventory.policy.Load().Reservations, spec, time.Now())
			if problem != "" {
				note(translate.Approximated, translate.ReservationUnusable, r, problem+", so the job will wait")
			}
		case !slices.ContainsFunc(generics, func(g translate.Generic) bool { return g.Source == r }):
			note(translate.Ignored, translate.OnlyStored, r, "the native backend has no such resource")
		}
	}
	return findings, err
}
