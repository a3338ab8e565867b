package lsf

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/signals"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// target is what one answer is about: a job, or the chosen elements of an array.
type target struct {
	label string
	// jobs have not ended. isWhole is set if they are all that is left of their job.
	jobs    []job
	isWhole bool
}

// act returns the first refusal, but for a job's having ended meanwhile.
func (c *call) act(verb api.Verb, action api.Action) *pbs.Error {
	results, err := c.Client.Act(c.Ctx, verb, &action)
	if err != nil {
		return pbs.AsError(err)
	}
	for _, result := range results {
		c.NoteFindings(result.Findings)
		if result.Error != nil && (len(results) == 1 || result.Error.Code != pbs.BadState) {
			return result.Error.Refusal()
		}
	}
	return nil
}

// actOn does something to those of a target's jobs that pass a test.
func (c *call) actOn(t target, verb api.Verb, action api.Action, isMeant func(state) bool) *pbs.Error {
	jobs := cli.Filtered(t.jobs, func(j job) bool { return isMeant(j.state()) })
	switch {
	case len(jobs) == 0:
		return nil
	case !jobs[0].id.IsElement() || verb == api.Signal || verb == api.Move:
		for _, j := range jobs {
			action.Jobs = append(action.Jobs, j.ID)
		}
	default:
		action.Jobs = []string{jobs[0].id.Array().String()}
		if !t.isWhole || len(jobs) < len(t.jobs) {
			indexes := make([]int64, len(jobs))
			for i, j := range jobs {
				indexes[i] = j.id.Index
			}
			action.Range = pbs.CollectIndexes(slices.Values(indexes)).String()
		}
	}
	return c.act(verb, action)
}

// targets returns what the operands or the filters stand for, and the status after reporting what is not there.
// With filters and no 0, only the latest job is meant, unless they name it.
func (c *call) targets(line commandLine) (targets []target, status int) {
	operands, ok := c.operands(line)
	switch {
	case !ok || !c.checkQueue(line):
		return nil, statusFailed
	case len(line.operands) == 0 && !line.has("-u", "-q", "-J", "-P", "-m", "-g", "-a"):
		return nil, c.Usagef("name a job, or 0 for all of yours")
	case len(operands) == 0:
		targets = c.filteredTargets(line)
		if len(targets) == 0 && c.site.Err() == nil {
			return nil, c.complainf("No matching job found")
		}
		if len(line.operands) == 0 && !line.has("-J", "-a") {
			targets = targets[max(len(targets)-1, 0):]
		}
	}
	for _, o := range operands {
		found := c.find(o, basicAttributes).jobs
		left := cli.Filtered(found, func(j job) bool { return !j.state().hasEnded() })
		switch {
		case c.site.Err() != nil:
		case len(found) == 0:
			status = c.complainf("Job <%v>: No matching job found", o)
		case len(left) == 0:
			status = c.complainf("Job <%v>: Job has already finished", o)
		default:
			targets = append(targets, target{o.String(), left, o.only == nil})
		}
	}
	return targets, status
}

func (c *call) filteredTargets(line commandLine) (targets []target) {
	isWhole := !line.has("-q", "-m") && !strings.Contains(line.options["-J"], "[")
	for _, j := range c.list(line, 0, basicAttributes).jobs {
		if len(targets) == 0 || targets[len(targets)-1].jobs[0].id.Seq != j.id.Seq {
			targets = append(targets, target{label: operand{number: j.id.Seq}.String(), isWhole: isWhole})
		}
		last := &targets[len(targets)-1]
		last.jobs = append(last.jobs, j)
	}
	return targets
}

// control does a deed, such as "terminated", to each target. It starts with the latest, so that a job is killed before
// the end of one that it waits for could let it start.
func (c *call) control(line commandLine, deed string, do func(target) *pbs.Error) int {
	targets, status := c.targets(line)
	refusals := make([]*pbs.Error, len(targets))
	for i, t := range slices.Backward(targets) {
		refusals[i] = do(t)
	}
	for i, t := range targets {
		if refusals[i] == nil {
			c.Sayf("Job <%s> is being %s", t.label, deed)
		} else {
			status = c.complainf("Job <%s>: %s", t.label, explain(refusals[i]))
		}
	}
	return status
}

func explain(refusal *pbs.Error) string {
	if refusal.Code == pbs.Unauthorized {
		return "User permission denied"
	}
	if refusal.Code == pbs.BadState && refusal.Detail != "" {
		return refusal.Detail
	}
	return pbs.WithHint(refusal)
}

func always(state) bool { return true }

func hasProcesses(s state) bool { return !s.waits() }

func bkill(c *call, line commandLine) int {
	kill := func(t target) *pbs.Error {
		action := api.Action{Text: api.Text(line.options["-C"])}
		if line.has("-r", "-s") {
			action.KillDelay = new(0)
		}
		return c.actOn(t, api.Delete, action, always)
	}
	if !line.has("-s") {
		return c.control(line, "terminated", kill)
	}
	signal, known := signals.Parse(line.options["-s"])
	switch {
	case !known:
		return c.complainf("%.80s: Illegal signal value", line.options["-s"])
	case signal == syscall.SIGKILL:
		return c.control(line, "terminated", kill)
	case signal == syscall.SIGSTOP:
		return bstop(c, line)
	case signal == syscall.SIGCONT:
		return bresume(c, line)
	}
	return c.control(line, "signaled", func(t target) *pbs.Error {
		if signal == syscall.SIGINT || signal == syscall.SIGTERM {
			if refusal := c.actOn(t, api.Delete, api.Action{}, state.waits); refusal != nil {
				return refusal
			}
		} else if !t.has(hasProcesses) {
			return &pbs.Error{Code: pbs.BadState, Detail: "Job has not started yet"}
		}
		return c.actOn(t, api.Signal, api.Action{Signal: signals.Name(signal)}, hasProcesses)
	})
}

func (t target) has(isMeant func(state) bool) bool {
	return slices.ContainsFunc(t.jobs, func(j job) bool { return isMeant(j.state()) })
}

// bstop looks again once it has held what waited, since some of that may have started meanwhile.
func bstop(c *call, line commandLine) int {
	return c.control(line, "stopped", func(t target) *pbs.Error {
		refusal := c.actOn(t, api.Hold, api.Action{}, state.waits)
		if refusal != nil && refusal.Code != pbs.BadState {
			return refusal
		}
		meant := map[pbs.ID]bool{}
		for _, j := range t.jobs {
			meant[j.id] = true
		}
		now := c.find(operand{number: t.jobs[0].id.Seq}, basicAttributes).jobs
		t.jobs = cli.Filtered(now, func(j job) bool { return meant[j.id] })
		return c.actOn(t, api.Signal, api.Action{Signal: backends.Suspend}, func(s state) bool { return s == running })
	})
}

func bresume(c *call, line commandLine) int {
	return c.control(line, "resumed", func(t target) *pbs.Error {
		if !t.has(func(s state) bool { return s == held || s.isSuspended() }) {
			return &pbs.Error{Code: pbs.BadState, Detail: "Job is not suspended"}
		}
		return cmp.Or(c.actOn(t, api.Release, api.Action{}, always),
			c.actOn(t, api.Signal, api.Action{Signal: backends.Resume}, state.isSuspended))
	})
}
