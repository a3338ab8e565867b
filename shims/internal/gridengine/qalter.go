package gridengine

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

func qalter(c *call) (status int) {
	in, err := c.Invocation()
	if err != nil {
		return c.complainf("%s: %v", c.Name, err)
	}
	change, err := front.PrepareChange(in, c.site)
	if refusal, ok := errors.AsType[*front.Error](err); ok {
		c.complainf("%s: %v", c.Name, refusal)
		return refusal.Status
	}
	if err != nil {
		return c.Usagef("%v", err)
	}
	line, err := parseLine("-t: ...", change.Jobs)
	var operands []operand
	if err == nil {
		operands, err = line.operands()
	}
	switch {
	case err != nil:
		return c.Usagef("%v; options come before the jobs", err)
	case change.IsEmpty() || len(operands)+len(change.Users) == 0:
		return c.Usagef("name what to change, and at least one job")
	case strings.Trim(change.Holds, "uosUOSn") != "":
		return c.Usagef("-h takes u, o and s to add a hold, U, O and S to remove one, or n")
	}
	operands, ok := c.lookUp(operands, change.Users, append(slices.Clone(front.ChangeAttributes), pbs.AttrHoldTypes)...)
	if !ok {
		return statusFailed
	}
	for _, o := range operands {
		if len(o.jobs) == 0 {
			c.Sayf(`denied: job "%s" does not exist`, o.text)
			status = statusFailed
		}
		for _, t := range o.targets() {
			if !c.alter(change, t) || !c.alterHolds(change.Holds, t) {
				status = statusFailed
			}
		}
	}
	return c.finish(status)
}

func (c *call) alter(change *front.Change, t target) (done bool) {
	a, err := change.For(t.Job)
	if refusal, ok := errors.AsType[*front.Error](err); ok {
		c.Sayf("%s", refusal.Text)
		c.Notef("%v", refusal)
		return false
	}
	switch {
	case err != nil:
		return false // The site's error is reported at the end.
	case len(a.Modified) == 0:
		return true
	case t.only != nil:
		c.Sayf("denied: only the holds of single tasks can be changed")
		return false
	}
	refusal := c.act(api.Alter, api.Action{Settings: a.Settings}, t.job, nil)
	if refusal == nil && a.Queue != "" {
		if refusal = c.act(api.Move, api.Action{Queue: a.Queue}, t.job, nil); refusal != nil {
			defer c.Sayf("job %d stays in queue %s, with its other changes", t.id.Seq, t.Queue)
		}
	}
	if refusal != nil {
		c.denied(refusal, t.job, "modify")
		return false
	}
	for _, m := range a.Modified {
		c.reportModified(m, t.id.Seq)
	}
	return true
}

func (c *call) reportModified(m front.Modification, number int64) {
	if m.Option.Name == "-p" {
		c.Sayf("%s sets scheduling priority of job %d to %s", c.caller(), number, m.Option.Value())
		return
	}
	c.Sayf("modified %s of job %d", m.What, number)
	switch m.Option.Name {
	case "-pe":
		c.Sayf("modified slot range of job %d", number)
	case "-hold_jid", "-hold_jid_ad":
		parents := mapped(m.Parents, func(id pbs.ID) operand { return operand{number: id.Seq} })
		c.resolve(parents, nil)
		numbers := func(unfinished bool) string {
			chosen := cli.Filtered(parents, func(o operand) bool { return (len(o.jobs) > 0) == unfinished })
			return joinOrNone(mapped(chosen, func(o operand) string { return strconv.FormatInt(o.number, 10) }), ",")
		}
		c.Sayf("   blocking jobs: %s", numbers(true))
		c.Sayf("   exited jobs:   %s", numbers(false))
	}
}

// alterHolds takes the value of -h, in which n stands for U.
func (c *call) alterHolds(letters string, t target) (done bool) {
	var added, removed pbs.Holds
	for _, letter := range strings.ReplaceAll(letters, "n", "U") {
		added = added.With(pbs.Holds(letter))
		removed = removed.With(pbs.Holds(letter - 'A' + 'a'))
	}
	var status int
	if added != "" {
		status = c.changeHolds(api.Hold, added, t)
	}
	if removed != "" {
		status = cmp.Or(c.changeHolds(api.Release, removed, t), status)
	}
	return status == 0
}
