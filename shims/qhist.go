package shims

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/period"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

const (
	qhistOptions = "u:q:N:S:E:XF:"
	// qhistFilters are the options that narrow a list.
	qhistFilters = "uqNSEX"
	defaultSince = "7d"
)

func qhist(c *call) int {
	words, err := withShortOptions(c.Args, qhistOptions, map[string]byte{
		"user": 'u', "queue": 'q', "name": 'N', "since": 'S', "until": 'E', "failed": 'X', "format": 'F',
	})
	if err != nil {
		return c.Usagef("%v", err)
	}
	given, err := parseGiven(qhistOptions, words)
	if err := cmp.Or(err, given.needValues("uqNSEF")); err != nil {
		return c.Usagef("%v", err)
	}
	for i, id := range given.operands {
		given.operands[i] = withTaskAsIndex(id)
	}
	format := strings.ToLower(cmp.Or(given.value('F'), "table"))
	if !slices.Contains([]string{"table", "csv", "json"}, format) {
		return c.Usagef("--format %q is not table, csv or json", format)
	}
	query, err := historyQueryOf(given)
	if err != nil {
		return c.Usagef("%v", err)
	}
	if len(given.operands) == 1 && !given.has(qhistFilters) && format != "csv" {
		if status, shown := c.showFinished(given.operands[0], format == "json"); shown {
			return status
		}
	}
	jobs, status := c.listFinished(query, given)
	if jobs == nil {
		return status
	}
	switch format {
	case "json":
		err = view.FinishedJSON(c.Stdout, jobs)
	case "csv":
		err = view.FinishedCSV(c.Stdout, jobs)
	default:
		err = view.FinishedTable(c.Stdout, jobs)
		if len(jobs) == 0 && status == 0 {
			c.Notef("no such job has ended %s; --since looks further back, and -u all at everyone's",
				period.Period{Since: query.Since, Until: query.Until})
		}
	}
	if err != nil {
		return c.Fail(err)
	}
	return status
}

func historyQueryOf(given givenOptions) (api.HistoryQuery, error) {
	named := len(given.operands) > 0
	since := given.value('S')
	if !named && !given.has("SE") {
		since = defaultSince
	}
	p, err := period.Parse(since, given.value('E'), time.Now())
	q := api.HistoryQuery{
		Mine: !named && !given.has("u"), Users: given.list('u'), Queues: given.list('q'), Name: given.value('N'),
		Since: p.Since, Until: p.Until, Failed: given.has("X"),
	}
	if slices.Contains(q.Users, "all") || slices.Contains(q.Users, "*") {
		q.Users = nil
	}
	if named {
		q.Order = api.ByID
	}
	for _, id := range given.operands {
		if _, _, ok := pbs.ParseID(id); !ok {
			return q, fmt.Errorf("illegally formed job identifier: %s", view.Line(id))
		}
	}
	return q, err
}

// showFinished leaves the JSON of an array, and of a job that it cannot show, to the list.
func (c *call) showFinished(id string, asJSON bool) (status int, shown bool) {
	detail, err := c.Client.Finished(c.Ctx, strings.TrimSpace(id))
	if asJSON && !isOutage(err) && (err != nil || detail.Array != nil) {
		return 0, false
	}
	write := view.FinishedDetail
	if asJSON {
		write = view.FinishedDetailJSON
	}
	if err == nil {
		c.noteIncomplete(detail.Incomplete)
		err = write(c.Stdout, detail)
	}
	if err != nil {
		return c.Fail(err), true
	}
	return 0, true
}

func (c *call) noteIncomplete(why string) {
	if why != "" {
		c.Errorf("%s", view.Line(why))
	}
}

// listFinished returns nil if there is no list to print.
func (c *call) listFinished(query api.HistoryQuery, given givenOptions) (jobs []api.FinishedJob, status int) {
	jobs = []api.FinishedJob{}
	parts := [][]string{nil}
	if len(given.operands) > 0 {
		parts = slices.Collect(slices.Chunk(given.operands, api.MaxHistoryIDs))
	}
	for _, query.IDs = range parts {
		found, err := c.Client.WholeHistory(c.Ctx, query)
		if err != nil {
			return nil, c.Fail(err)
		}
		c.noteIncomplete(found.Incomplete)
		jobs = append(jobs, found.Jobs...)
	}
	for _, id := range unlistedIDs(given.operands, jobs) {
		// The list does not say why a job is not in it.
		detail, err := c.Client.Finished(c.Ctx, strings.TrimSpace(id))
		switch {
		case isOutage(err):
			return nil, c.Fail(err)
		case err != nil:
			status = cmp.Or(status, c.Fail(err))
		case detail.Array == nil && !given.has(qhistFilters):
			detail.Job.Attributes = nil
			jobs = append(jobs, detail.Job)
		}
	}
	return jobs, status
}

func unlistedIDs(ids []string, jobs []api.FinishedJob) []string {
	listed := map[pbs.ID]bool{}
	for _, job := range jobs {
		id, _, _ := pbs.ParseID(job.ID)
		listed[id], listed[pbs.ID{Seq: id.Seq, Index: pbs.Plain}] = true, true
		if id.IsElement() {
			listed[id.Array()] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(ids), func(text string) bool {
		id, _, _ := pbs.ParseID(text)
		return listed[id]
	})
}

// qrerunOrResubmit takes --failed out first, since that makes a new job and is no action on one.
func qrerunOrResubmit(c *call) int {
	i := slices.Index(c.Args, "--failed")
	if i < 0 {
		return takesJobs("f", qrerun)(c)
	}
	c.Args = slices.Delete(slices.Clone(c.Args), i, i+1)
	return takesJobs("", resubmitFailed)(c)
}

func resubmitFailed(c *call, given givenOptions) (status int) {
	for _, id := range given.operands {
		submitted, err := c.Client.ResubmitFailed(c.Ctx, strings.TrimSpace(id))
		if isOutage(err) {
			return c.Fail(err)
		} else if err != nil {
			status = cmp.Or(status, c.Fail(err))
			continue
		}
		c.Printf("%s\n", submitted.ID)
		c.NoteFindings(submitted.Findings)
	}
	return status
}
