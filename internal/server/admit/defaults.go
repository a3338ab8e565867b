package admit

import (
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// layoutWords are the resources that say how many cores a job gets.
var layoutWords = []string{"nodes", "procs", "ncpus", "select", "size"}

// HasLayout reports whether the job says how many cores it wants.
func HasLayout(job *pbs.Job) bool {
	isLayout := func(r pbs.Resource) bool { return slices.Contains(layoutWords, r.Name) }
	return job.Tasks != "" || slices.ContainsFunc(job.Resources, isLayout)
}

// NodeCount returns nodect, or nothing for a job that does not count nodes or chunks.
func NodeCount(job *pbs.Job) string {
	for _, name := range []string{"nodes", "select"} {
		if value := job.Resources.Get(name); value != "" {
			if count, ok := translate.Amount(name, value); ok {
				return strconv.FormatInt(count, 10)
			}
		}
	}
	return ""
}

// WithDefaults fills in what the job leaves out, from the first list that has it. It passes over a default that
// would clash with the job's own words.
func WithDefaults(job *pbs.Job, lists ...pbs.Resources) pbs.Resources {
	filled := *job
	for _, r := range slices.Concat(lists...) {
		isLayout := slices.Contains(layoutWords, r.Name)
		isDerived := r.Name == "nodect" || r.Name == "procct" || r.Name == "neednodes"
		if filled.Resources.Get(r.Name) != "" || (isLayout && HasLayout(&filled)) || isDerived {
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

// KeepOneNode leaves a job that moves to a queue without a default for its cores the one node that Torque goes on
// showing for it.
func KeepOneNode(moved, before *pbs.Job) {
	if HasLayout(moved) || before.Resources.Get("nodes") == "" {
		return
	}
	oneNode := translate.Resource{Name: "nodes", Value: "1"}
	if moved.Conventions.BareNodes == translate.BareWholeNodes {
		oneNode.Value = "1:ppn=1"
	}
	moved.Resources = moved.Resources.With(pbs.Resource{Resource: oneNode, Default: true})
}
