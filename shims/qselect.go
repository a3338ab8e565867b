package shims

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func qselect(c *call) int {
	given, err := parseGiven("a:A:c:eh:Hl:N:p:q:r:s:Tu:x", c.Args)
	if err := cmp.Or(err, given.needValues("qu")); err != nil {
		return c.Usagef("%v", err)
	}
	if len(given.operands) > 0 {
		return c.Usagef("unexpected operand %q; name a queue with -q", given.operands[0])
	}
	tests, err := jobTests(given.options, time.Now())
	if err != nil {
		return c.Usagef("%v", err)
	}
	ids, err := c.selectJobs(given, tests)
	if err != nil && pbs.AsError(err).Code == pbs.UnknownQueue {
		return c.Refused(pbs.AsError(err), "Unknown queue destination")
	} else if err != nil {
		return c.Fail(err)
	}
	for _, id := range ids {
		c.Printf("%s\n", id)
	}
	return 0
}

func (c *call) selectJobs(given givenOptions, tests []jobTest) (ids []string, err error) {
	query := api.JobQuery{Users: given.list('u'), Elements: true}
	// The server then need not send the waiting elements of arrays, which may be millions.
	query.Running = given.has("s") && strings.Trim(given.value('s'), "RES") == ""
	query.Queue, err = c.queueOfDestination(given.value('q'))
	if err != nil {
		return nil, err
	}
	for _, test := range tests {
		if test.attribute != "" {
			query.Attributes = append(query.Attributes, test.attribute)
		}
	}
	var routing []string
	if given.has("e") {
		routing, err = c.routingQueues()
		if err != nil {
			return nil, err
		}
	}
	list, err := c.Client.Jobs(c.Ctx, query)
	if err != nil {
		return nil, err
	}
	hideFinished := speaksPro(list.Dialect) && !given.has("xH")
	for _, job := range list.Jobs {
		if passesAll(job, tests) && !slices.Contains(routing, job.Queue) && (!hideFinished || job.State != "C") {
			ids = append(ids, job.ID)
		}
	}
	return ids, nil
}
