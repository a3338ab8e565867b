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

// AskedQOS returns the QOS that the job asked for, or nothing. As for a job of the server's, -W x= goes before -l.
func (j *Job) AskedQOS() (qos string) {
	for _, r := range j.Resources {
		if r.Name == "qos" && qos == "" {
			qos = r.Value
		} else if r.Name == translate.Extensions {
			for _, value := range translate.ExtensionValues(r.Value, "qos") {
				qos = value
			}
		}
	}
	return qos
}
