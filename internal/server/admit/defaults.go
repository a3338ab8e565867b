package admit

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// layoutWords are the resources that say how many cores a job gets.
var layoutWords = []string{"nodes", "procs", "ncpus", "select", "size"}

// hasLayout reports whether the job says how many cores it wants.
func hasLayout(job *pbs.Job) bool {
	isLayout := func(r pbs.Resource) bool { return slices.Contains(layoutWords, r.Name) }
	return job.Tasks != "" || slices.ContainsFunc(job.Resources, isLayout)
}

// withDefaults fills in what the job leaves out, from the first list that has it. It passes over a default that
// would clash with the job's own words.
func withDefaults(job *pbs.Job, lists ...pbs.Resources) pbs.Resources {
	filled := *job
	for _, r := range slices.Concat(lists...) {
		isLayout := slices.Contains(layoutWords, r.Name)
		isDerived := r.Name == "nodect" || r.Name == "procct" || r.Name == "neednodes"
		if filled.Resources.Get(r.Name) != "" || (isLayout && hasLayout(&filled)) || isDerived {
			continue
		}
		before := filled.Resources
		r.Default = true
		filled.Resources = before.With(r)
		if filled.Tasks != "" || filled.Resources.Get("select") != "" {
			if _, _, err := filled.Request(); err != nil {
				filled.Resources = before
			}
		}
	}
	return filled.Resources
}

// keepOneNode leaves a job that moves to a queue without a default for its cores the one node that Torque goes on
// showing for it.
func keepOneNode(moved, before *pbs.Job) {
	if hasLayout(moved) || before.Resources.Get("nodes") == "" {
		return
	}
	oneNode := translate.Resource{Name: "nodes", Value: "1"}
	if moved.Conventions.BareNodes == translate.BareWholeNodes {
		oneNode.Value = "1:ppn=1"
	}
	moved.Resources = moved.Resources.With(pbs.Resource{Resource: oneNode, Default: true})
}
