package admit

import (
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Resubmission returns the request for some elements of an array as a new one. It leaves out the first one's holds and
// start time, and what others put on it.
func Resubmission(
	site *config.Config, array *pbs.Job, payload backends.Payload, indexes string, depends pbs.Depends,
) *api.Submission {
	settings := array.Settings
	settings.Holds, settings.StartTime, settings.Comment, settings.ProxyUser, settings.Block = "", 0, "", "", false
	if settings.Extras != nil {
		settings.Extras = new(settings.Extra())
		settings.Extras.SystemPriority = ""
	}
	if strings.Contains(settings.ProIndexes+settings.ArrayRequest, "%") && settings.SlotLimit > 0 {
		indexes += "%" + pbs.NonZero(settings.SlotLimit)
	}
	if settings.ProIndexes != "" {
		settings.ProIndexes = indexes
	} else {
		settings.ArrayRequest = indexes
	}
	settings.OutputPath = withoutDefaultName(array, array.OutputPath)
	settings.ErrorPath = withoutDefaultName(array, array.ErrorPath)

	request := &api.Submission{Script: api.Text(payload.Script), Command: api.Convert[api.Text](payload.Command)}
	set := func(name, value string) {
		if value != "" {
			request.Settings = append(request.Settings, api.Setting{Name: name, Value: api.Text(value)})
		}
	}
	for _, a := range pbs.Attributes() {
		if a.Get != nil && a.Settable >= pbs.AtSubmission {
			set(a.Name, a.Get(&settings))
		}
	}
	for _, r := range array.Resources.Chosen() {
		set(pbs.ResourcePrefix+r.Name, r.Value)
	}
	set(pbs.AttrDepend, depends.Format(pbs.ID.String))
	queue := array.Queue
	for _, variable := range payload.Environment {
		// These three are the server's to add.
		switch name, value, _ := strings.Cut(variable, "="); name {
		case "PBS_O_QUEUE":
			if q := site.Queue(queue); q == nil || q.FromRouteOnly.Value {
				queue = value
			}
		case "PBS_O_HOST", "PBS_O_SERVER":
		default:
			request.Environment = append(request.Environment, api.Text(variable))
		}
	}
	set(pbs.AttrQueue, queue)
	return request
}

// withoutDefaultName leaves a path's folder where its file is named after the array's number, so that the new array
// does not write over the old one's output.
func withoutDefaultName(array *pbs.Job, path string) string {
	for _, stream := range []pbs.Stream{'o', 'e'} {
		name := "/" + array.DefaultFileName(stream)
		proDefault := ":" + strings.TrimSuffix(array.WorkDir, "/") + name + "." + pbs.ProIndexMark
		if array.ProIndexes != "" && strings.HasSuffix(path, proDefault) {
			return ""
		}
		if folder, isDefault := strings.CutSuffix(path, name); isDefault && array.ProIndexes == "" {
			return folder + "/"
		}
	}
	return path
}
