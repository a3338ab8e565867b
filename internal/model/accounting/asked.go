package accounting

import (
	"slices"

	"github.com/pbsgate/pbsgate/translate"
)

// Asked returns a copy of the job's resources without those that the server worked out or filled in, which no job
// could ask for as they stand.
func (j *Job) Asked() []translate.Resource {
	hasNodes := slices.ContainsFunc(j.Resources, func(r translate.Resource) bool { return r.Name == "nodes" })
	return slices.DeleteFunc(slices.Clone(j.Resources), func(r translate.Resource) bool {
		return r.Name == "nodect" || r.Name == "neednodes" || r.Name == "procct" || r.Name == "ncpus" && hasNodes
	})
}
