package gridengine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// job is a job, an array or a task that has not finished.
type job struct {
	api.Job
	// id is the task's own, also where the listed job stands for many.
	id pbs.ID
}

func jobOf(listed api.Job) job { return job{listed, siteinfo.IDOf(listed)} }

// stateAttributes are those that [job.state] reads.
var stateAttributes = []string{pbs.AttrHoldTypes, pbs.AttrErrorStatus, pbs.AttrStartCount, pbs.AttrDeleting}

func (j job) get(attribute string) string { return j.Attributes.Get(attribute) }

// number returns zero for an attribute that is not set.
func (j job) number(attribute string) int64 { return j.Attributes.Number(attribute) }

func (j job) isArray() bool     { return j.id.Index == pbs.WholeArray }
func (j job) isSuspended() bool { return j.State == string(pbs.Suspended) }
func (j job) isRunning() bool   { return j.State == string(pbs.Running) || j.isSuspended() }
func (j job) inError() bool     { return j.get(pbs.AttrErrorStatus) != "" }

// holds returns the letters of u, o and s. A dependency shows as s. So does an error, which has a letter of its own.
func (j job) holds() pbs.Holds {
	holds := pbs.Holds("").With(pbs.Holds(j.get(pbs.AttrHoldTypes)))
	if j.inError() {
		return holds.Without(pbs.SystemHold)
	}
	return holds
}

func (j job) state() string {
	var letters string
	if j.isRunning() && j.get(pbs.AttrDeleting) != "" {
		letters += "d"
	}
	if j.inError() {
		letters += "E"
	}
	if j.holds() != "" {
		letters += "h"
	}
	switch starts := j.number(pbs.AttrStartCount); {
	case j.isRunning() && starts > 1:
		letters += "R"
	case !j.isRunning() && starts > 0:
		return letters + "Rq"
	}
	switch {
	case j.isSuspended():
		return letters + "s"
	case j.isRunning():
		return letters + "r"
	}
	return letters + "qw"
}

// title is how answers name the job or task.
func (j job) title() string {
	if j.id.IsElement() {
		return fmt.Sprintf("job-array task %d.%d", j.id.Seq, j.id.Index)
	}
	return fmt.Sprintf("job %d", j.id.Seq)
}

// priority puts the job's own priority on Grid Engine's scale from 0 to 1.
func (j job) priority() float64 { return 0.5 + float64(j.number(pbs.AttrPriority))/2048 }

// since returns when the job started, or else when it was submitted.
func (j job) since() int64 {
	if j.isRunning() {
		return j.number(pbs.AttrStartTime)
	}
	return j.number(pbs.AttrCTime)
}

// shares returns the hosts of a running job, with that of its script first.
func (j job) shares() []siteinfo.Share {
	if !j.isRunning() {
		return nil
	}
	return siteinfo.SharesOf(j.Job)
}

func (j job) slots() int { return siteinfo.SlotsOf(j.Job, j.shares()) }

// instance returns the queue and host of a running job's script, or nothing.
func (j job) instance() string {
	if !j.isRunning() {
		return ""
	}
	return j.Queue + "@" + j.shares()[0].Host
}

// wordsAttributes are those that [job.words] reads.
var wordsAttributes = []string{
	pbs.AttrDialect, pbs.AttrDialectWords, pbs.ResourcePrefix + "walltime", pbs.ResourcePrefix + "mem",
}

// words returns the job's request as it was written, or for another dialect's job what comes nearest.
func (j job) words() front.Words {
	w, isOurs := front.WordsOf(j.Attributes)
	if isOurs {
		return w
	}
	if seconds, set := j.amount(pbs.ResourcePrefix, "walltime"); set {
		w.Hard.Resources = append(w.Hard.Resources, front.Resource{Name: "h_rt", Value: strconv.FormatInt(seconds, 10)})
	}
	if bytes, set := j.amount(pbs.ResourcePrefix, "mem"); set {
		w.Hard.Resources = append(w.Hard.Resources, front.Resource{Name: "mem_free", Value: scaled(bytes, 3)})
	}
	w.Hard.Queues = []string{j.Queue}
	return w
}

// amount returns a resource, as requested or as used, in seconds or bytes.
func (j job) amount(prefix, resource string) (int64, bool) {
	return j.Attributes.Amount(prefix, resource)
}

// related returns the numbers of the jobs in those of its dependencies whose types pass a test.
func (j job) related(isWanted func(kind string) bool) (numbers []string) {
	for _, entry := range j.Attributes.Members(pbs.AttrDepend) {
		fields := strings.Split(entry, ":")
		for _, other := range fields[1:] {
			if id, _, ok := pbs.ParseID(other); ok && isWanted(fields[0]) {
				numbers = append(numbers, strconv.FormatInt(id.Seq, 10))
			}
		}
	}
	return slices.Compact(numbers)
}

// predecessors returns the jobs that this one still waits for, as a whole or task by task.
func (j job) predecessors(byTask bool) []string {
	return j.related(func(kind string) bool {
		return strings.HasPrefix(kind, "after") && strings.Contains(kind, "each") == byTask
	})
}

// formatTasks writes rising numbers as qstat does: "1,3,4" or "1-9:2".
func formatTasks(numbers []int64) string {
	var parts []string
	for len(numbers) > 0 {
		run := min(len(numbers), 2)
		for run < len(numbers) && numbers[run]-numbers[run-1] == numbers[1]-numbers[0] {
			run++
		}
		switch run {
		case 1:
			parts = append(parts, strconv.FormatInt(numbers[0], 10))
		case 2:
			parts = append(parts, fmt.Sprintf("%d,%d", numbers[0], numbers[1]))
		default:
			parts = append(parts, fmt.Sprintf("%d-%d:%d", numbers[0], numbers[run-1], numbers[1]-numbers[0]))
		}
		numbers = numbers[run:]
	}
	return strings.Join(parts, ",")
}

func indexesOf(tasks []job) []int64 { return mapped(tasks, func(t job) int64 { return t.id.Index }) }

// jobs answers a query with the jobs that have not finished, in the order of their ids.
func (c *call) jobs(q api.JobQuery) (jobs []job) {
	q.Compact = true
	for _, listed := range c.site.Jobs(q) {
		j := jobOf(listed)
		indexes, err := pbs.ParseIndexSet(listed.Alike)
		if err != nil {
			// It stands for itself alone.
			jobs = append(jobs, j)
		}
		for j.id.Index = range indexes.All() {
			jobs = append(jobs, j)
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return a.id.Compare(b.id) })
	return jobs
}

// tasksOf returns an array's unfinished tasks, or else the job itself.
func (c *call) tasksOf(j job, attributes ...string) []job {
	if !j.isArray() {
		return []job{j}
	}
	return c.jobs(api.JobQuery{ID: j.ID, Elements: true, Attributes: attributes})
}
