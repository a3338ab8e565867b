package gridengine

import (
	"fmt"
	"slices"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// fewJobs is the most numbers that are looked up one by one.
const fewJobs = 8

// operand is a job's number, perhaps with some tasks, or a name or pattern.
type operand struct {
	text   string
	number int64
	// isName is set in place of a number. A server's first job is number 0.
	isName bool
	// tasks is nil for all.
	tasks *front.Range
	// jobs are those that it stands for.
	jobs []job
}

// parseOperands reads "7", "7.3", "7.1-9:2", names and patterns, with commas or blanks between them.
func parseOperands(words ...string) (operands []operand) {
	for _, text := range front.SplitList(strings.Join(strings.Fields(strings.Join(words, " ")), ",")) {
		o := operand{text: text, isName: true}
		digits, rest, hasTasks := strings.Cut(text, ".")
		number, isNumber := front.ParseNumber(digits)
		tasks, isRange := front.ParseRange(rest)
		if isNumber && (isRange || !hasTasks) {
			o = operand{text: digits, number: number}
		}
		if isNumber && isRange {
			o.tasks = &tasks
		}
		operands = append(operands, o)
	}
	return operands
}

// operands returns the jobs of a command line, where a -t belongs to the job before it.
func (line commandLine) operands() (operands []operand, err error) {
	for _, o := range line {
		tasks, isRange := front.ParseRange(o.Value())
		switch {
		case o.Name == "":
			operands = append(operands, parseOperands(o.Value())...)
		case o.Name != "-t":
		case len(operands) == 0 || !isRange:
			return nil, fmt.Errorf("%q needs a job before it, and one range FIRST-LAST[:STEP]", o)
		default:
			operands[len(operands)-1].tasks = &tasks
		}
	}
	return operands, nil
}

// jobsOfUsers lists the jobs of the users whom names or patterns stand for.
func (c *call) jobsOfUsers(users []string, q api.JobQuery) []job {
	if !strings.ContainsAny(strings.Join(users, ""), "*?[") {
		q.Users = users
	}
	return slices.DeleteFunc(c.jobs(q), func(j job) bool { return !matchesAny(users, j.User) })
}

// resolve finds each operand's jobs. A name stands for those of the users, or without users of the caller.
func (c *call) resolve(operands []operand, users []string, attributes ...string) {
	byNumber := map[int64]job{}
	if len(operands) > fewJobs {
		for _, j := range c.jobs(api.JobQuery{Attributes: attributes}) {
			byNumber[j.id.Seq] = j
		}
	}
	var named []job
	if slices.ContainsFunc(operands, func(o operand) bool { return o.isName }) {
		named = c.jobsOfUsers(c.usersOrCaller(users), api.JobQuery{Attributes: attributes})
	}
	for i := range operands {
		o := &operands[i]
		if o.isName {
			o.jobs = cli.Filtered(named, func(j job) bool { return front.Matches(o.text, string(j.Name)) })
		} else if j, listed := byNumber[o.number]; listed {
			o.jobs = []job{j}
		} else if len(operands) <= fewJobs {
			if found, exists := c.site.Find(o.number, attributes...); exists {
				o.jobs = []job{jobOf(found)}
			}
		}
	}
}

func (c *call) usersOrCaller(users []string) []string {
	if len(users) == 0 {
		return []string{c.site.Caller().Name}
	}
	return users
}

// target is a job to act on, or some tasks of an array.
type target struct {
	job
	// only is nil for the whole job.
	only *front.Range
}

// targets returns the operand's jobs. As in Grid Engine, a job that is no array has the one task 1.
func (o operand) targets() (targets []target) {
	for _, j := range o.jobs {
		switch {
		case j.isArray():
			targets = append(targets, target{j, o.tasks})
		case o.tasks == nil || o.tasks.Contains(1):
			targets = append(targets, target{job: j})
		}
	}
	return targets
}

// tasks returns the target's unfinished tasks, or else the job itself.
func (c *call) tasks(t target, attributes ...string) []job {
	return cli.Filtered(c.tasksOf(t.job, attributes...), func(task job) bool {
		return t.only == nil || t.only.Contains(task.id.Index)
	})
}

// act does something to a job, or to the given tasks of an array, and returns the refusal if there is one.
func (c *call) act(verb api.Verb, action api.Action, j job, tasks []job) *pbs.Error {
	action.Jobs = []string{j.id.String()}
	if j.isArray() && tasks != nil {
		action.Range = formatTasks(indexesOf(tasks))
	}
	results, err := c.Client.Act(c.Ctx, verb, &action)
	if err != nil {
		return pbs.AsError(err)
	}
	c.NoteFindings(results[0].Findings)
	if results[0].Error != nil {
		return results[0].Error.Refusal()
	}
	return nil
}

// actOn is [call.act] for a target, given its tasks.
func (c *call) actOn(verb api.Verb, action api.Action, t target, tasks []job) *pbs.Error {
	if t.only == nil {
		tasks = nil
	}
	return c.act(verb, action, t.job, tasks)
}

// denied reports a refusal about a job, on standard output as Grid Engine does. The deed is such as "delete".
func (c *call) denied(refusal *pbs.Error, j job, deed string) {
	switch {
	case refusal.Code == pbs.NoServer:
		c.failed(refusal)
	case refusal.Code == pbs.UnknownJob:
		c.Sayf(`denied: job "%d" does not exist`, j.id.Seq)
	case refusal.Code == pbs.Unauthorized && j.User != c.site.Caller().Name:
		const form = `%s - you do not have the necessary privileges to %s the job "%d"`
		c.Sayf(form, c.site.Caller().Name, deed, j.id.Seq)
	default:
		c.Sayf("denied: job %d: %s", j.id.Seq, pbs.WithHint(refusal))
	}
}

// caller returns "user@host".
func (c *call) caller() string { return c.site.Caller().Name + "@" + hostname() }
