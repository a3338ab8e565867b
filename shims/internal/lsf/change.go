package lsf

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/lsf"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

func bmod(c *call) int {
	const outcome = "Job not modified."
	if len(c.Args) < 2 {
		return c.Usagef("give options, and then one job")
	}
	in, err := c.Invocation()
	if err != nil {
		return c.refused(err, nil, outcome)
	}
	last := len(c.Args) - 1
	if c.Args[last] == "0" {
		return c.complainf("%.80s: Illegal job ID.", c.Args[last])
	}
	targets, status := c.targets(commandLine{operands: c.Args[last:]})
	if err := c.site.Err(); err != nil {
		return c.failed(err)
	}
	in.Args = c.Args[:last]
	for _, t := range targets {
		change, err := front.PrepareChange(in, t.jobs[0].Job)
		if err != nil {
			return c.refused(err, nil, outcome)
		}
		var refusal *pbs.Error
		if len(change.Settings) > 0 {
			refusal = c.actOn(t, api.Alter, api.Action{Settings: change.Settings}, always)
		}
		if refusal == nil && change.Queue != "" {
			refusal = c.actOn(t, api.Move, api.Action{Queue: change.Queue}, always)
		}
		if refusal != nil {
			return c.refused(refusal, change.Parents, outcome)
		}
		c.Sayf("Parameters of job <%s> are being changed", t.label)
	}
	return status
}

// bwait asks less and less often.
func bwait(c *call, line commandLine) int {
	const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	minutes, err := strconv.ParseUint(cmp.Or(line.options["-t"], "525600"), 10, 24)
	if err != nil || !line.has("-w") || len(line.operands) > 0 {
		return c.Usagef("give a condition with -w, and perhaps minutes with -t")
	}
	in, err := c.Invocation()
	if err != nil {
		return c.failed(err)
	}
	open, err := front.Dependencies(in, line.options["-w"])
	if err != nil {
		return c.refused(err, nil, "Nothing is waited for.")
	}
	deadline := time.Now().Add(time.Duration(minutes) * time.Minute)
	for pause := firstPause; c.site.Err() == nil; pause = min(pause+firstPause, longestPause) {
		var left []pbs.Dependency
		for _, d := range open {
			o, _ := parseOperand(d.Job.String())
			jobs := c.find(o, basicAttributes).jobs
			switch met, possible := judge(d, jobs); {
			case c.site.Err() != nil:
				return statusFailed
			case len(jobs) == 0:
				return c.complainf("%s", front.NoSuchJob(o.String()))
			case !possible:
				c.complainf("%s: Wait condition is never satisfied", line.options["-w"])
				return 2
			case !met:
				left = append(left, d)
			}
		}
		if open = left; len(open) == 0 {
			return 0
		}
		if time.Now().After(deadline) {
			c.complainf("%s: Wait condition is not satisfied within the time", line.options["-w"])
			return 1
		}
		time.Sleep(pause)
	}
	return statusFailed
}

// judge says whether the jobs meet a dependency, and whether they do or still can.
func judge(d pbs.Dependency, jobs []job) (met, possible bool) {
	count := func(passes func(job) bool) int { return len(cli.Filtered(jobs, passes)) }
	met, possible = d.Judge(pbs.Tally{
		Total: len(jobs), Started: count(func(j job) bool { return !j.state().waits() }),
		Succeeded: count(func(j job) bool { return j.state() == done }),
		Failed:    count(func(j job) bool { return j.state() == exited }),
	})
	least, most, namesCodes := d.Event.ExitCodes()
	isOutside := func(j job) bool { return j.ending().code < least || j.ending().code > most }
	if met && namesCodes && slices.ContainsFunc(jobs, isOutside) {
		return false, false
	}
	return met, possible
}
