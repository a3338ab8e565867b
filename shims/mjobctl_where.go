package shims

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// jobsWhere returns the jobs that have yet to end and meet all conditions of -w.
func (c *call) jobsWhere(conditions []string) ([]string, error) {
	var tests []func(*api.Standing) bool
	for _, condition := range conditions {
		name, value, _ := strings.Cut(condition, "=")
		test := map[string]func(*api.Standing) bool{
			"user":    func(job *api.Standing) bool { return job.User == value },
			"group":   func(job *api.Standing) bool { return job.Group == value },
			"account": func(job *api.Standing) bool { return string(job.Account) == value },
			"class":   func(job *api.Standing) bool { return job.Queue == value },
			"jobname": func(job *api.Standing) bool { return string(job.Name) == value },
			"state":   func(job *api.Standing) bool { return strings.EqualFold(view.MoabState(job), value) },
		}[strings.ToLower(name)]
		if test == nil || value == "" {
			return nil, pbs.Refusef(pbs.InvalidRequest,
				"-w %s: write user=, group=, account=, class=, jobname= or state=, and a value", condition)
		}
		tests = append(tests, test)
	}
	line, err := c.Client.Line(c.Ctx, api.LineQuery{Sections: []api.Section{api.Active, api.Idle, api.Blocked}})
	if err != nil {
		return nil, err
	}
	return chosenJobs(line, func(job *api.Standing) bool {
		return !slices.ContainsFunc(tests, func(test func(*api.Standing) bool) bool { return !test(job) })
	})
}

// chosenJobs names a whole array in place of its elements where it can. An entry that stands for many elements has no
// other name, so choosing it without the rest of its array is an error.
func chosenJobs(line *api.Line, chosen func(*api.Standing) bool) ([]string, error) {
	whole, passedOver := map[int64]bool{}, map[int64]bool{}
	for i := range line.Jobs {
		id, _, _ := pbs.ParseID(line.Jobs[i].ID)
		if !chosen(&line.Jobs[i]) {
			passedOver[id.Seq] = true
		} else if id.Index == pbs.WholeArray {
			whole[id.Seq] = true
		}
	}
	var ids []string
	for i := range line.Jobs {
		job := &line.Jobs[i]
		switch id, _, _ := pbs.ParseID(job.ID); {
		case whole[id.Seq] && passedOver[id.Seq]:
			return nil, pbs.Refusef(pbs.InvalidRequest, "-w matches only a part of array %s; name the elements, as in %d[1-9]",
				id.Array(), id.Seq)
		case whole[id.Seq] && id.IsElement(), !chosen(job):
		case id.Index != pbs.WholeArray || !slices.Contains(ids, job.ID):
			ids = append(ids, job.ID)
		}
	}
	return ids, nil
}
