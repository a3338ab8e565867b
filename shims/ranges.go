package shims

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// cutRange reads PBS Pro's "7[1-9:2].head" as an array's id and a range of its elements.
func cutRange(id string) (array, elements string, ranged bool) {
	number, rest, _ := strings.Cut(id, "[")
	elements, server, closed := strings.Cut(rest, "]")
	if !closed || !strings.ContainsAny(elements, "-,") {
		return id, "", false
	}
	if _, err := pbs.ParseIndexSet(elements); err != nil {
		return id, "", false
	}
	return number + "[]" + server, elements, true
}

// splitByRange gives each id that holds a range an action of its own, since an action has one range for all its jobs.
// The other ids stay together, and so does an id with a range beside -t, which the server then refuses.
func splitByRange(a *api.Action) []*api.Action {
	var actions []*api.Action
	plain := *a
	plain.Jobs = nil
	for _, id := range a.Jobs {
		array, elements, ranged := cutRange(id)
		if !ranged || a.Range != "" {
			plain.Jobs = append(plain.Jobs, id)
			continue
		}
		own := *a
		own.Jobs, own.Range = []string{array}, elements
		actions = append(actions, &own)
	}
	if len(plain.Jobs) > 0 {
		actions = slices.Insert(actions, 0, &plain)
	}
	return actions
}

// withinRange keeps the elements that are in the set, or all jobs if there is none.
func withinRange(jobs []api.Job, indexes pbs.IndexSet) []api.Job {
	if indexes == nil {
		return jobs
	}
	return slices.DeleteFunc(jobs, func(job api.Job) bool {
		id, _, _ := pbs.ParseID(job.ID)
		return !indexes.Contains(id.Index)
	})
}
