package shims

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// act applies the actions, reports each job that is refused, and returns the exit status of the first.
func (c *call) act(verb api.Verb, actions ...*api.Action) (status int) {
	for _, action := range actions {
		results, err := c.Client.Act(c.Ctx, verb, action)
		if err != nil {
			return c.Fail(err)
		}
		status = cmp.Or(status, c.reportResults(verb, action, results))
	}
	return status
}

func (c *call) reportResults(verb api.Verb, a *api.Action, results []api.Result) (status int) {
	for i, result := range results {
		for _, finding := range result.Findings {
			c.Notef("%s", finding)
		}
		if result.Error == nil {
			continue
		}
		typed := result.ID
		if len(results) == len(a.Jobs) {
			typed = strings.TrimSpace(a.Jobs[i])
		}
		refusal := result.Error.Refusal()
		text, note := refusalText(verb, *refusal, result.ID, typed)
		status = cmp.Or(status, c.Refused(refusal, view.Line(text)))
		if note != "" {
			c.Notef("%s", note)
		}
	}
	return status
}

// refusalText returns Torque's line for a refused job, and what that line has no room for.
func refusalText(verb api.Verb, refusal pbs.Error, id, typed string) (text, note string) {
	switch {
	case refusal.Code == pbs.UnknownJob && verb == api.Delete:
		return "nonexistent job id: " + typed, refusal.Detail
	case refusal.Code == pbs.UnknownJob && refusal.Subject != "":
		return refusal.Error(), ""
	case verb == api.Move:
		return refusal.Code.String() + " " + id, refusal.Detail
	}
	return refusal.Error() + " " + id, ""
}

// failOn reports a refusal that concerns the named object.
func (c *call) failOn(err error, name string) {
	refusal := pbs.AsError(err)
	if refusal.Code == pbs.NoServer {
		c.Fail(err)
		return
	}
	c.Refused(refusal, refusal.Error()+" "+name)
}

// needJobs checks a command line whose operands are job ids. No option's value may be empty.
func (g givenOptions) needJobs() error {
	if len(g.operands) == 0 {
		return errors.New("name at least one job")
	}
	return g.needValues("hHst")
}

// takesJobs is [takes] for such a command line.
func takesJobs(options string, run func(*call, givenOptions) int) func(*call) int {
	return takes(options, func(c *call, given givenOptions) int {
		if err := given.needJobs(); err != nil {
			return c.Usagef("%v", err)
		}
		return run(c, given)
	})
}

func qdel(c *call) int {
	given, err := parseGiven("ab:cm:pt:W:x", c.Args)
	if given.has("c") {
		return c.Usagef("-c is not supported; finished jobs leave after the server's keep_completed")
	}
	if err := cmp.Or(err, given.needJobs()); err != nil {
		return c.Usagef("%v", err)
	}
	// -a asks for what always happens: qdel returns once the request is on disk, not when the job has ended.
	action := &api.Action{
		Jobs: jobsOrAll(given.operands), Range: given.value('t'), Purge: given.has("p"),
		Text: api.Text(given.value('m')), Forget: given.has("x"),
	}
	if given.value('W') == "force" { // PBS Pro's spelling of -p.
		action.Purge = true
	} else if given.has("W") {
		delay, err := given.count('W', 0)
		if err != nil {
			return c.Usagef("%v", err)
		}
		action.KillDelay = &delay
	}
	patience, err := given.count('b', 0)
	if err != nil {
		return c.Usagef("%v", err)
	}
	c.Client.Patience = max(c.Client.Patience, time.Duration(patience)*time.Second)
	return c.act(api.Delete, splitByRange(action)...)
}

// jobsOrAll takes the word for all jobs in any case.
func jobsOrAll(operands []string) []string {
	for i, id := range operands {
		if strings.EqualFold(id, api.AllJobs) {
			operands[i] = api.AllJobs
		}
	}
	return operands
}

func canceljob(c *call, given givenOptions) int {
	action := &api.Action{Jobs: jobsOrAll(given.operands)}
	results, err := c.Client.Act(c.Ctx, api.Delete, action)
	if err != nil {
		return c.FailWith(statusFailed, err)
	}
	for _, result := range results {
		if result.Error == nil {
			c.Printf("job '%s' cancelled\n", view.JobNumber(result.ID))
		}
	}
	return min(c.reportResults(api.Delete, action, results), statusFailed)
}

// changeHolds returns qhold or qrls.
func changeHolds(verb api.Verb) func(*call) int {
	return takesJobs("h:t:", func(c *call, given givenOptions) int {
		holds := cmp.Or(given.value('h'), "u")
		if err := checkHoldLetters(holds); err != nil {
			return c.Usagef("illegal -h value %q: %v", holds, err)
		}
		return c.act(verb, splitByRange(&api.Action{Jobs: given.operands, Holds: holds, Range: given.value('t')})...)
	})
}

func checkHoldLetters(letters string) error {
	if _, ok := pbs.ParseHolds(letters); !ok {
		return errors.New("it must be n, or any of u, o and s")
	}
	return nil
}

func qsig(c *call, given givenOptions) int {
	return c.act(api.Signal, &api.Action{Jobs: given.operands, Signal: cmp.Or(given.value('s'), "SIGTERM")})
}

func qrerun(c *call, given givenOptions) int {
	if given.has("f") {
		c.Notef("-f: approximated: the job is queued again only once its first run is known to have ended, " +
			"so that it never runs twice")
	}
	return c.act(api.Rerun, &api.Action{Jobs: given.operands})
}

func qmove(c *call, given givenOptions) int {
	if len(given.operands) < 2 {
		return c.Usagef("name a queue, then at least one job")
	}
	queue, err := c.queueOfDestination(given.operands[0])
	if err != nil {
		return c.Fail(err)
	}
	return c.act(api.Move, &api.Action{Jobs: given.operands[1:], Queue: queue})
}

func qorder(c *call, given givenOptions) int {
	if len(given.operands) != 2 {
		return c.Usagef("name exactly two jobs")
	}
	return c.act(api.Order, &api.Action{Jobs: given.operands})
}

func qmsg(c *call, given givenOptions) int {
	if len(given.operands) < 2 {
		return c.Usagef("give the message, then at least one job")
	}
	streams := strings.ToLower(given.among("OE"))
	return c.act(api.Message, &api.Action{Jobs: given.operands[1:], Text: api.Text(given.operands[0]), Streams: streams})
}

func qrun(c *call, given givenOptions) int {
	return c.act(api.Run, &api.Action{Jobs: given.operands, Hosts: given.value('H')})
}
