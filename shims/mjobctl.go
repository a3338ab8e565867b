package shims

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// mjobctlActions are mjobctl's options that say what to do.
const mjobctlActions = "cFhumNpqrRsx"

// jobOrder is what an mjobctl command line asks to have done.
type jobOrder struct {
	verb   api.Verb
	action api.Action
	// done is the line for a job on which it has worked. %s in it stands for the job's number.
	done string
}

func mjobctl(c *call) int {
	given, err := parseGiven("cCFhum:N:p:q:rRsxw:", c.Args)
	switch {
	case err != nil:
	case given.has("C"):
		err = errors.New("-C is not supported, since jobs are not checkpointed")
	case !given.has(mjobctlActions):
		err = errors.New("say what to do, as with -c to cancel")
	case len(given.values('m')) > 1:
		err = errors.New("give one -m at a time")
	default:
		err = cmp.Or(given.atMostOne(strings.ReplaceAll(mjobctlActions, "F", "")), given.excludes("F", "humNpqrRsx"),
			given.needValues("mNpqw"))
	}
	if err != nil {
		return c.Usagef("%v", err)
	}
	if given.has("q") {
		return c.queryJobs(given)
	}
	order, operands, err := orderOf(given)
	if err != nil {
		return c.Usagef("%v", err)
	}
	order.action.Jobs = jobList(operands)
	switch {
	case given.has("w") == (len(order.action.Jobs) > 0):
		return c.Usagef("name the jobs, or choose them with -w")
	case given.has("w"):
		order.action.Jobs, err = c.jobsWhere(given.list('w'))
		if err != nil {
			return c.FailWith(statusFailed, err)
		}
	case order.verb == api.Delete:
		order.action.Jobs = jobsOrAll(order.action.Jobs)
	}
	return c.carryOut(&order)
}

// jobList cuts operands at the commas that are outside brackets, and drops Moab's prefix.
func jobList(operands []string) (ids []string) {
	for _, operand := range operands {
		bracketed := false
		for id := range strings.FieldsFuncSeq(operand, func(r rune) bool {
			bracketed = r == '[' || bracketed && r != ']'
			return r == ',' && !bracketed
		}) {
			ids = append(ids, strings.TrimPrefix(strings.TrimSpace(id), "Moab."))
		}
	}
	return ids
}

// orderOf returns the order without its jobs, and the operands that name them.
func orderOf(given givenOptions) (order jobOrder, operands []string, err error) {
	operands = given.operands
	signal := func(name, done string) jobOrder { return jobOrder{api.Signal, api.Action{Signal: name}, done} }
	switch {
	case given.has("cF"):
		order = jobOrder{api.Delete, api.Action{Purge: given.has("F")}, "job '%s' cancelled"}
	case given.has("hu"):
		order = jobOrder{api.Hold, api.Action{Holds: "u"}, "holds modified for job %s"}
		if given.has("u") {
			order.verb = api.Release
		}
		kinds := map[string]string{"user": "u", "system": "s", "batch": "o", "defer": "o", "all": "uos"}
		if len(operands) > 0 && kinds[strings.ToLower(operands[0])] != "" {
			order.action.Holds, operands = kinds[strings.ToLower(operands[0])], operands[1:]
		}
	case given.has("s"):
		order = signal("suspend", "job %s suspended")
	case given.has("r"):
		order = signal("resume", "job %s resumed")
	case given.has("N"):
		order = signal(strings.TrimPrefix(given.value('N'), "signal="), "job %s signalled")
	case given.has("R"):
		order = jobOrder{verb: api.Rerun, done: "job %s requeued"}
	case given.has("x"):
		order = jobOrder{verb: api.Run, done: "job %s started"}
	case given.has("p"):
		value := strings.NewReplacer("+=", "+", "-=", "-").Replace(given.value('p'))
		value, err = systemPriority(value, strings.ContainsAny(value, "+-"))
		order = jobOrder{api.Alter, alteration(pbs.AttrSystemPriority, value), "job %s modified"}
	default:
		order, err = modification(given.value('m'))
	}
	return order, operands, err
}

// modification reads the "NAME=VALUE" of -m.
func modification(text string) (jobOrder, error) {
	const done, resource = "job %s modified", pbs.ResourcePrefix
	name, value, _ := strings.Cut(text, "=")
	name = strings.ToLower(name)
	attribute := map[string]string{
		"account": pbs.AttrAccountName, "jobname": pbs.AttrJobName, "userprio": pbs.AttrPriority,
		"class": pbs.AttrQueue, "queue": pbs.AttrQueue, "depend": resource + "depend", "arraylimit": pbs.AttrSlotLimit,
		"wclimit": resource + "walltime", "reqawduration": resource + "walltime", "walltime": resource + "walltime",
		"nodes": resource + "nodes", "nodecount": resource + "nodes", "hostlist": resource + "hostlist",
		"features": resource + "feature", "feature": resource + "feature",
		"qos": resource + "qos", "reqreservation": resource + "advres",
	}[name]
	switch {
	case attribute == "" || value == "":
		return jobOrder{}, fmt.Errorf(
			"illegal -m value %q: write NAME=VALUE, with a name from mjobctl --help; += and -= are not supported", text)
	case attribute == pbs.AttrQueue:
		return jobOrder{api.Move, api.Action{Queue: value}, done}, nil
	case name == "depend" && strings.EqualFold(value, "none"):
		attribute, value = pbs.AttrDepend, "after,afterok,afternotok,afterany"
	}
	return jobOrder{api.Alter, alteration(attribute, value), done}, nil
}

func (c *call) carryOut(order *jobOrder) (status int) {
	for _, action := range splitByRange(&order.action) {
		results, err := c.Client.Act(c.Ctx, order.verb, action)
		if err != nil {
			return c.FailWith(statusFailed, err)
		}
		for _, result := range results {
			number := view.Line(view.JobNumber(result.ID))
			switch {
			case result.Error == nil:
				c.NoteFindings(result.Findings)
				c.Printf("%s\n", strings.Replace(order.done, "%s", number, 1))
				continue
			case result.Error.Code == pbs.UnknownJob:
				// Drivers look for Moab's words, or for Torque's.
				c.Errorf("invalid job specified (%s): Unknown Job Id", number)
			default:
				c.failOn(result.Error.Refusal(), number)
			}
			status = statusFailed
		}
	}
	return status
}

// queryJobs answers -q with what checkjob, showstart or qstat knows.
func (c *call) queryJobs(given givenOptions) int {
	ids := jobList(given.operands)
	if given.has("w") {
		return c.Usagef("-q takes job ids, not -w")
	}
	switch strings.ToLower(given.value('q')) {
	case "diag":
		return checkjob(c, givenOptions{operands: ids})
	case "starttime":
		return showstart(c, givenOptions{operands: ids})
	case "hostlist":
		return c.eachOutlook(ids, func(outlook *api.Outlook) error {
			var hosts []string
			for _, share := range outlook.Job.Allocated {
				hosts = append(hosts, share.Host)
			}
			c.Printf("%s\n", strings.Join(hosts, ","))
			return nil
		})
	}
	return c.Usagef("illegal -q value %q: write diag, starttime or hostlist", given.value('q'))
}
