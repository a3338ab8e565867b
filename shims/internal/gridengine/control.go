package gridengine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// The exit statuses of qhold and qrls.
const (
	statusNoJob        = 3
	statusNotPermitted = 10
)

// batchSize is the most jobs in one request.
const batchSize = 1000

// chosenJobs reads a command line that names jobs, or with -u their owners. It returns false if it has complained.
func (c *call) chosenJobs(options string) (line commandLine, operands []operand, ok bool) {
	line, err := parseLine(options+" -u: -t: ...", c.Args)
	if err == nil {
		operands, err = line.operands()
	}
	switch {
	case err != nil:
		c.Usagef("%v", err)
	case len(operands) == 0 && len(line.list("-u")) == 0:
		c.Usagef("name at least one job, or with -u its owner")
	default:
		return line, operands, true
	}
	return nil, nil, false
}

// lookUp finds the jobs of the operands or, if there are none, all those of the users. It returns false if it has
// complained.
func (c *call) lookUp(operands []operand, users []string, attributes ...string) ([]operand, bool) {
	all := len(operands) == 0
	if all {
		operands = []operand{{text: "*", isName: true}}
	}
	c.resolve(operands, users, attributes...)
	switch {
	case c.site.Err() != nil:
		c.failed(c.site.Err())
	case all && len(operands[0].jobs) == 0:
		c.Sayf("There is no job registered for the following users: %s", strings.Join(users, ","))
	default:
		return operands, true
	}
	return nil, false
}

func qdel(c *call) (status int) {
	line, operands, ok := c.chosenJobs("-f")
	if ok {
		operands, ok = c.lookUp(operands, line.list("-u"))
	}
	if !ok {
		return statusFailed
	}
	deletions := make([][]*deletion, len(operands))
	for i, o := range operands {
		deletions[i] = mapped(o.targets(), func(t target) *deletion { return &deletion{target: t, tasks: c.tasks(t)} })
	}
	if err := c.site.Err(); err != nil {
		return c.failed(err)
	}
	c.deleteAll(slices.Concat(deletions...))
	for i, o := range operands {
		switch {
		case len(o.jobs) == 0 && o.isName:
			c.Sayf("The job %s of user(s) %s does not exist", o.text, strings.Join(c.usersOrCaller(line.list("-u")), ","))
		case len(o.jobs) == 0:
			c.Sayf(`denied: job "%d" does not exist`, o.number)
		case len(deletions[i]) == 0:
			c.noSuchTask(o.number, o.tasks.First)
		}
		if len(deletions[i]) == 0 {
			status = statusFailed
		}
		for _, d := range deletions[i] {
			if !c.reportDeletion(d, line.has("-f")) {
				status = statusFailed
			}
		}
	}
	return c.finish(status)
}

func (c *call) noSuchTask(number, task int64) {
	c.Sayf(`job "%d" task "%d" does not exist`, number, task)
}

// deletion is a target of qdel, with its tasks as they were before.
type deletion struct {
	target
	tasks   []job
	refusal *pbs.Error
}

// deleteAll takes the newest jobs first and many at a time, so that none starts because the one that it waits for has
// gone.
func (c *call) deleteAll(all []*deletion) {
	slices.SortStableFunc(all, func(a, b *deletion) int { return b.id.Compare(a.id) })
	for batch := range slices.Chunk(cli.Filtered(all, func(d *deletion) bool { return d.only == nil }), batchSize) {
		action := &api.Action{Jobs: mapped(batch, func(d *deletion) string { return d.ID })}
		results, err := c.Client.Act(c.Ctx, api.Delete, action)
		for i, d := range batch {
			if err != nil {
				d.refusal = pbs.AsError(err)
			} else if results[i].Error != nil {
				d.refusal = results[i].Error.Refusal()
			}
		}
	}
	for _, d := range all {
		if d.only != nil && len(d.tasks) > 0 {
			d.refusal = c.actOn(api.Delete, api.Action{}, d.target, d.tasks)
		}
	}
}

func (c *call) reportDeletion(d *deletion, force bool) (done bool) {
	t, tasks := d.target, d.tasks
	if len(tasks) == 0 && t.only != nil {
		c.noSuchTask(t.id.Seq, t.only.First)
		return false
	}
	// A job that has ended meanwhile is as good as deleted.
	if d.refusal != nil && d.refusal.Code != pbs.BadState {
		c.denied(d.refusal, t.job, "delete")
		return false
	}
	user := c.site.Caller().Name
	// Only an operator may end a job without word from its hosts. For others, the plain deletion stands.
	running, forced := cli.Filtered(tasks, job.isRunning), false
	if force && len(running) > 0 {
		forced = c.actOn(api.Delete, api.Action{Purge: true}, t, running) == nil
	}
	for _, task := range running {
		if forced {
			c.Sayf("warning: %s forced the deletion of %s", user, task.title())
		} else {
			c.Sayf("%s has registered the %s for deletion", user, task.title())
		}
	}
	switch waiting := cli.Filtered(tasks, func(task job) bool { return !task.isRunning() }); {
	case len(waiting) == 0:
	case t.only == nil:
		c.Sayf("%s has deleted job %d", user, t.id.Seq)
	case len(waiting) == 1:
		c.Sayf("%s has deleted %s", user, waiting[0].title())
	default:
		c.Sayf("%s has deleted job-array tasks %s of job %d", user, formatTasks(indexesOf(waiting)), t.id.Seq)
	}
	return true
}

func qhold(c *call) int { return c.holdCommand(api.Hold) }
func qrls(c *call) int  { return c.holdCommand(api.Release) }

func (c *call) holdCommand(verb api.Verb) (status int) {
	line, operands, ok := c.chosenJobs("-h:")
	if !ok {
		return statusFailed
	}
	letters := cmp.Or(line.letters("-h"), string(pbs.UserHold))
	if strings.Trim(letters, "uos") != "" {
		return c.Usagef("-h takes letters from u, o and s")
	}
	if operands, ok = c.lookUp(operands, line.list("-u"), pbs.AttrHoldTypes); !ok {
		return statusFailed
	}
	for _, o := range operands {
		if len(o.jobs) == 0 {
			c.Sayf(`denied: job "%s" does not exist`, o.text)
			status = cmp.Or(status, statusNoJob)
		}
		for _, t := range o.targets() {
			own := c.changeHolds(verb, pbs.Holds("").With(pbs.Holds(letters)), t)
			status = cmp.Or(status, own)
		}
	}
	return c.finish(status)
}

// changeHolds answers for each job or task whose holds change.
func (c *call) changeHolds(verb api.Verb, holds pbs.Holds, t target) (status int) {
	tasks := c.tasks(t, pbs.AttrHoldTypes)
	changing := cli.Filtered(tasks, func(task job) bool {
		if verb == api.Hold {
			return task.holds().With(holds) != task.holds()
		}
		return task.holds().Without(holds) != task.holds()
	})
	var refusal *pbs.Error
	if len(changing) > 0 || t.User != c.site.Caller().Name {
		refusal = c.actOn(verb, api.Action{Holds: string(holds)}, t, tasks)
	}
	switch user := c.site.Caller().Name; {
	case refusal == nil:
	case refusal.Code == pbs.Unauthorized && t.User == user && holds != pbs.UserHold:
		role := either(strings.Contains(string(holds), "s"), "manager", "operator")
		deed := map[api.Verb]string{api.Hold: "set", api.Release: "remove"}[verb]
		c.Sayf(`denied: "%s" must be %s to %s %[2]s hold`, user, role, deed)
		return statusNotPermitted
	default:
		c.denied(refusal, t.job, "modify")
		return statusFailed
	}
	for _, task := range changing {
		c.Sayf("modified hold of %s", task.title())
	}
	return 0
}
