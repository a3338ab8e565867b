package gridengine

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// deed is one option of qmod, with the jobs or queues after it.
type deed struct {
	option string
	words  commandLine
}

func qmod(c *call) (status int) {
	line, err := parseLine("-c -cj -cq -d -e -f -r -rj -s -sj -us -usj -t: ...", c.Args)
	var deeds []deed
	for _, o := range line {
		switch {
		case o.Name == "-f":
		case o.Name != "" && o.Name != "-t":
			deeds = append(deeds, deed{option: o.Name})
		case len(deeds) > 0:
			deeds[len(deeds)-1].words = append(deeds[len(deeds)-1].words, o)
		default:
			return c.Usagef("%s follows no option", o.Value())
		}
	}
	if err != nil {
		return c.Usagef("%v", err)
	}
	if len(deeds) == 0 || slices.ContainsFunc(deeds, func(d deed) bool { return len(d.words) == 0 }) {
		return c.Usagef("give an option, and after it at least one job or queue")
	}
	for _, d := range deeds {
		modify := c.modifyJobs
		if slices.Contains([]string{"-d", "-e", "-cq"}, d.option) {
			modify = c.modifyQueues
		}
		if !modify(d) {
			status = statusFailed
		}
	}
	return c.finish(status)
}

func (c *call) modifyJobs(d deed) (done bool) {
	operands, err := d.words.operands()
	if err != nil {
		c.Usagef("%v", err)
		return false
	}
	c.resolve(operands, nil, stateAttributes...)
	modify := map[string]func(job) bool{
		"-c": c.clearError, "-r": c.reschedule,
		"-s":  func(j job) bool { return c.suspend(j, true) },
		"-us": func(j job) bool { return c.suspend(j, false) },
	}[strings.TrimSuffix(d.option, "j")]
	done = c.site.Err() == nil
	for _, o := range operands {
		var tasks []job
		for _, t := range o.targets() {
			tasks = append(tasks, concerned(d.option, t, c.tasks(t, stateAttributes...))...)
		}
		if len(tasks) == 0 && c.site.Err() == nil {
			c.Sayf(`invalid queue or job "%s"`, o.text)
			done = false
		}
		for _, task := range tasks {
			done = modify(task) && done
		}
	}
	return done
}

// concerned leaves out the tasks of a whole array that an option has nothing to do with, unless that leaves none.
func concerned(option string, t target, tasks []job) []job {
	applies := job.isRunning
	if strings.HasPrefix(option, "-c") {
		applies = job.inError
	}
	switch {
	case t.only != nil || !t.isArray():
		return tasks
	case slices.ContainsFunc(tasks, applies):
		return cli.Filtered(tasks, applies)
	}
	return []job{t.job}
}

func (c *call) clearError(j job) (done bool) {
	if !j.inError() {
		c.Sayf("Job %d is not in error state", j.id.Seq)
		return false
	}
	return c.modify(api.Release, api.Action{Holds: pbs.ErrorHold}, j, c.caller()+" cleared error state of "+j.title())
}

func (c *call) modify(verb api.Verb, action api.Action, j job, answer string) (done bool) {
	if refusal := c.act(verb, action, j, nil); refusal != nil {
		c.denied(refusal, j, "modify")
		return false
	}
	c.Sayf("%s", answer)
	return true
}

func (c *call) isStarted(j job) bool {
	if !j.isRunning() {
		c.Sayf("Modify operation can not be applied on %s in pending/hold state", j.title())
	}
	return j.isRunning()
}

func (c *call) reschedule(j job) (done bool) {
	return !c.isStarted(j) || c.modify(api.Rerun, api.Action{}, j, "Pushed rescheduling of "+j.title())
}

func (c *call) suspend(j job, wanted bool) (done bool) {
	signal, state := backends.Resume, "unsuspended"
	if wanted {
		signal, state = backends.Suspend, "suspended"
	}
	switch user := c.site.Caller().Name; {
	case !c.isStarted(j):
	case j.isSuspended() == wanted:
		c.Sayf("%s - %s is already %s", user, j.title(), state)
	default:
		return c.modify(api.Signal, api.Action{Signal: signal}, j, user+" - "+state+" "+j.title())
	}
	return true
}

// modifyQueues stops or starts a whole queue. For a queue on a host, it takes that host offline or back.
func (c *call) modifyQueues(d deed) (done bool) {
	done = true
	for _, entry := range d.words.list("") {
		instances := cli.Filtered(c.allInstances(), namedBy([]string{entry}))
		if len(instances) == 0 && c.site.Err() == nil {
			c.Sayf(`invalid queue "%s"`, entry)
			done = false
		}
		parsed, _ := front.ParseInstances(entry)
		for _, i := range instances {
			done = c.modifyInstance(d.option, i, parsed.IsWhole()) && done
		}
	}
	return done
}

func (c *call) modifyInstance(option string, i instance, wholeQueue bool) (done bool) {
	if option == "-cq" {
		c.Sayf(`Queue instance "%s" is already in the specified state: no error`, i.name())
		return true
	}
	enable := option == "-e"
	directive := &api.Directive{Command: api.Set, Kind: api.Queue, Name: i.queue.Name}
	change := api.Change{Name: config.AttrStarted, Operator: "=", Value: pbs.FormatBool(enable)}
	if !wholeQueue {
		directive.Kind, directive.Name = api.Node, i.host.Name
		change = api.Change{Name: config.AttrState, Operator: either(enable, "-=", "+="), Value: "offline"}
	}
	directive.Changes = []api.Change{change}
	switch _, err := c.Client.Configure(c.Ctx, directive); {
	case err == nil:
		c.Sayf(`%s changed state of "%s" (%s)`, c.caller(), i.name(), either(enable, "enabled", "disabled"))
		return true
	case pbs.AsError(err).Code == pbs.Unauthorized:
		c.Sayf(`%s - you have no permission to modify queue "%s"`, c.site.Caller().Name, i.name())
	default:
		c.Sayf(`cannot modify queue "%s": %s`, i.name(), pbs.WithHint(err))
	}
	return false
}
