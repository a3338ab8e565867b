package gateway

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/translate"
)

// Configure applies one qmgr directive.
func (g *Gateway) Configure(c access.Caller, d *api.Directive) (findings []translate.Finding, err error) {
	err = g.do(func(t *tx) error {
		next, found, err := t.Config.Apply(d, c.RoleFor(t.Config, d), t.now)
		if err != nil {
			return t.explainForeignNode(d, err)
		}
		if err := t.checkNotInUse(d, next); err != nil {
			return err
		}
		if number := &next.Server.NextJobNumber; number.IsSet {
			t.setNextJob(int64(number.Value))
			*number = config.Optional[int]{}
		}
		t.Config, t.change.Config, findings = next, next, found
		if d.Kind == api.Reservation {
			findings = append(findings, t.jobsInTheWay(d.Name)...)
		}
		if d.Kind != api.Node && d.Kind != api.Reservation {
			t.allTouched = true
		}
		return nil
	})
	if err == nil {
		g.opts.Log.Info().Stringer("by", c).Interface("directive", d).Msg("The configuration was changed.")
	}
	if err == nil && d.Kind == api.Node && slices.ContainsFunc(d.Changes, putsInService) {
		for _, planner := range g.opts.BuiltIn.Planners() {
			planner.Pardon(d.Name)
		}
	}
	// qmgr shows findings only on a terminal, since scripts expect Torque's silence.
	for _, f := range findings {
		g.opts.Log.Warn().Str("object", strings.TrimSpace(string(d.Kind)+" "+d.Name)).Stringer("finding", f).
			Msg("A setting does less than it says.")
	}
	return findings, err
}

// putsInService matches what pbsnodes -c sends, and "state = free".
func putsInService(change api.Change) bool {
	return strings.EqualFold(change.Name, config.AttrState) &&
		(change.Operator == "-=" || strings.EqualFold(change.Value, "free"))
}

func (t *tx) explainForeignNode(d *api.Directive, err error) error {
	if pbs.AsError(err).Code != pbs.UnknownNode {
		return err
	}
	for _, b := range t.Config.Backends {
		if _, has := t.site().NodeSizes(b.Name)[d.Name]; has {
			return pbs.Refusef(pbs.Unsupported, "%s belongs to the Slurm backend %s; change it with scontrol", d.Name, b.Name)
		}
	}
	return err
}

// checkNotInUse refuses to take away what unfinished jobs stand on.
func (t *tx) checkNotInUse(d *api.Directive, next *config.Config) error {
	if d.Kind == api.Queue && d.Command != api.Create {
		if queue := next.Queue(d.Name); queue != nil && queue.Type == t.Config.Queue(d.Name).Type {
			return nil
		}
	} else if d.Command != api.Remove {
		return nil
	}
	for job := range t.Rows() {
		switch {
		case d.Kind == api.Queue && job.Queue == d.Name && job.Completed == 0:
			return pbs.Refuse(pbs.QueueBusy).
				WithHint("a queue cannot be deleted or change its type while it holds jobs, such as %s", job.FullID())
		case !job.IsOpen():
		case d.Kind == api.Backend && job.Attempt.Backend == d.Name,
			d.Kind == api.Node && t.isPlannedOn(job, func(host string) bool { return host == d.Name }):
			return pbs.Refusef(pbs.InvalidRequest, "%s %s still has job %s", d.Kind, d.Name, job.FullID())
		}
	}
	return nil
}

// isPlannedOn reports whether an open attempt is on some of the configuration's own nodes.
func (t *tx) isPlannedOn(job *pbs.Job, isMeant func(host string) bool) bool {
	return t.g.Query.Backends().Plans(job.Attempt.Backend) &&
		slices.ContainsFunc(job.Attempt.Slots, func(s backends.Slot) bool { return isMeant(s.Host) })
}
