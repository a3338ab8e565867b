package shims

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// namedJob is a job, an array or some of its elements that a job expression stands for.
type namedJob struct {
	id string
	// entries are those of the line that it covers. A job that does not wait, or that the caller may not see, has none.
	entries []*api.Standing
	// byPattern is set unless the user gave this very id.
	byPattern bool
}

// waitingJobs reads Maui's job expressions: ids, ALL, and regular expressions that match a job's whole number. The
// last two choose among the jobs that wait.
func (c *call) waitingJobs(expressions []string) ([]namedJob, error) {
	line, err := c.Client.Line(c.Ctx, api.LineQuery{Sections: []api.Section{api.Idle, api.Blocked}})
	if err != nil {
		return nil, err
	}
	return resolveExpressions(line, jobList(expressions))
}

func resolveExpressions(line *api.Line, expressions []string) (jobs []namedJob, err error) {
	waiting := indexWaiting(line)
	plainID := regexp.MustCompile(`^\d+(\[\d*\])?([.@]\w[\w.@:-]*)?$`)
	for _, expression := range expressions {
		// 81[1-6] is some elements if there is such an array, and else six jobs.
		array, _, ranged := cutRange(expression)
		if entries := waiting.entriesOf(array); plainID.MatchString(expression) || ranged && len(entries) > 0 {
			jobs = append(jobs, namedJob{id: expression, entries: entries})
			continue
		}
		matched, err := waiting.matching(expression)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, matched...)
	}
	return jobs, nil
}

// waitingIndex has the entries of a line under their own ids, and those of elements under their array's too.
type waitingIndex struct {
	byID map[pbs.ID][]*api.Standing
	// wholes are the jobs and arrays, by number.
	wholes []pbs.ID
}

func indexWaiting(line *api.Line) waitingIndex {
	index := waitingIndex{byID: map[pbs.ID][]*api.Standing{}}
	for i := range line.Jobs {
		id, _, _ := pbs.ParseID(line.Jobs[i].ID)
		if id.IsElement() {
			index.byID[id] = append(index.byID[id], &line.Jobs[i])
			id = id.Array()
		}
		if index.byID[id] == nil {
			index.wholes = append(index.wholes, id)
		}
		index.byID[id] = append(index.byID[id], &line.Jobs[i])
	}
	slices.SortFunc(index.wholes, func(a, b pbs.ID) int { return int(a.Seq - b.Seq) })
	return index
}

func (index waitingIndex) entriesOf(text string) []*api.Standing {
	id, _, ok := pbs.ParseID(text)
	if !ok {
		return nil
	}
	if id.IsElement() && index.byID[id] == nil {
		// It has no entry of its own, so it shares its array's.
		return slices.DeleteFunc(slices.Clone(index.byID[id.Array()]),
			func(entry *api.Standing) bool { return entry.Elements == 0 })
	}
	return index.byID[id]
}

func (index waitingIndex) matching(expression string) (jobs []namedJob, err error) {
	all := strings.EqualFold(expression, api.AllJobs)
	pattern, err := regexp.Compile("^(?:" + expression + ")$")
	if err != nil {
		return nil, fmt.Errorf("invalid job expression %q: it is no id, ALL or regular expression", expression)
	}
	for _, id := range index.wholes {
		if all || pattern.MatchString(strconv.FormatInt(id.Seq, 10)) {
			jobs = append(jobs, namedJob{id: id.String(), entries: index.byID[id], byPattern: true})
		}
	}
	if len(jobs) == 0 && !all {
		return nil, fmt.Errorf("invalid job expression %q: it matches no waiting job", expression)
	}
	return jobs, nil
}

func idsOf(jobs []namedJob) []string {
	ids := make([]string, len(jobs))
	for i, job := range jobs {
		ids[i] = job.id
	}
	return ids
}
