package gateway

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/translate"
)

// Configure applies one qmgr directive.
func (g *Gateway) Configure(c access.Caller, d *api.Directive) (findings []translate.Finding, err error) {
	err = g.do(func(t *tx) (err error) {
		findings, err = t.configureOnce(receiptKey(c.User.Name, d.Key, 0, d.Name), c, d, t.jobsByNode)
		return err
	})
	if err == nil {
		g.configured(c, d, findings)
	}
	return findings, err
}

// ConfigureAll applies many directives with one commit.
func (g *Gateway) ConfigureAll(c access.Caller, batch *api.Batch) (*api.Results, error) {
	if len(batch.Directives) > api.MaxDirectives {
		return nil, pbs.Refusef(pbs.InvalidRequest, "a batch may have at most %d directives", api.MaxDirectives)
	}
	// Each of the others may take a look at every job.
	if slices.ContainsFunc(batch.Directives, func(d api.Directive) bool { return d.Kind != api.Node }) {
		return nil, pbs.Refusef(pbs.InvalidRequest, "a batch takes only directives for nodes")
	}
	results := []api.Result{}
	err := g.offer(large, func(t *tx) error {
		jobsByNode := sync.OnceValue(t.jobsByNode)
		for i, d := range batch.Directives {
			findings, err := t.configureOnce(receiptKey(c.User.Name, d.Key, i, d.Name), c, &d, jobsByNode)
			results = append(results, api.Result{ID: d.Name, Error: api.NewError(err), Findings: findings})
			if err != nil && batch.StopAtRefusal {
				break
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		if result.Error == nil {
			g.configured(c, &batch.Directives[i], result.Findings)
		}
	}
	return &api.Results{Results: results}, nil
}

func (t *tx) configure(
	c access.Caller, d *api.Directive, jobsByNode func() map[string]*pbs.Job,
) ([]translate.Finding, error) {
	next, findings, err := t.Config.Apply(d, c.RoleFor(t.Config, d), t.now)
	if err != nil {
		return nil, t.explainForeignNode(d, err)
	}
	if d.Kind != api.Node {
		err = t.checkNotInUse(d, next)
	} else if d.Command == api.Remove {
		err = stillHas(d, jobsByNode()[d.Name])
	}
	if err != nil {
		return nil, err
	}
	if number := &next.Server.NextJobNumber; number.IsSet {
		t.setNextJob(int64(number.Value))
		*number = config.Optional[int]{}
	}
	t.Config, t.change.Config = next, next
	if d.Kind == api.Reservation {
		findings = append(findings, t.jobsInTheWay(d.Name)...)
	}
	if d.Kind != api.Node && d.Kind != api.Reservation {
		t.allTouched = true
	}
	return findings, nil
}

// configured follows a directive that is on disk.
func (g *Gateway) configured(c access.Caller, d *api.Directive, findings []translate.Finding) {
	logged := *d
	logged.Key = ""
	g.opts.Log.Info().Stringer("by", c).Interface("directive", logged).Msg("The configuration was changed.")
	if d.Kind == api.Node && slices.ContainsFunc(d.Changes, putsInService) {
		for _, planner := range g.opts.BuiltIn.Planners() {
			planner.Pardon(d.Name)
		}
	}
	// qmgr shows findings only on a terminal, since scripts expect Torque's silence.
	for _, f := range findings {
		g.opts.Log.Warn().Str("object", strings.TrimSpace(string(d.Kind)+" "+d.Name)).Stringer("finding", f).
			Msg("A setting does less than it says.")
	}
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
	standsOnIt := func(kind *pbs.Job) bool {
		return (d.Kind == api.Queue && kind.Queue == d.Name && kind.Completed == 0) ||
			(d.Kind == api.Backend && kind.IsOpen() && kind.Attempt.Backend == d.Name)
	}
	for job := range t.RowsLike(standsOnIt) {
		if d.Kind == api.Queue {
			return pbs.Refuse(pbs.QueueBusy).
				WithHint("a queue cannot be deleted or change its type while it holds jobs, such as %s", job.FullID())
		}
		return stillHas(d, job)
	}
	return nil
}

// stillHas refuses to delete an object that has a job, unless that is nil.
func stillHas(d *api.Directive, job *pbs.Job) error {
	if job == nil {
		return nil
	}
	return pbs.Refusef(pbs.InvalidRequest, "%s %s still has job %s", d.Kind, d.Name, job.FullID())
}

// jobsByNode has the first job with an open attempt on each of the configuration's own nodes.
func (t *tx) jobsByNode() map[string]*pbs.Job {
	jobs := map[string]*pbs.Job{}
	for job := range t.RowsLike(func(kind *pbs.Job) bool { return kind.IsOpen() && len(kind.Attempt.Slots) > 0 }) {
		if t.g.Query.Backends().Plans(job.Attempt.Backend) {
			for _, slot := range job.Attempt.Slots {
				jobs[slot.Host] = cmp.Or(jobs[slot.Host], job)
			}
		}
	}
	return jobs
}

// isPlannedOn reports whether an open attempt is on some of the configuration's own nodes.
func (t *tx) isPlannedOn(job *pbs.Job, isMeant func(host string) bool) bool {
	return t.g.Query.Backends().Plans(job.Attempt.Backend) &&
		slices.ContainsFunc(job.Attempt.Slots, func(s backends.Slot) bool { return isMeant(s.Host) })
}
