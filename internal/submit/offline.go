package submit

import (
	"errors"
	"strings"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Settings reads a submission as a server with no defaults would, and returns its settings and the queue that it names.
// A refused resource gives a [*translate.Error].
func Settings(s *api.Submission) (settings pbs.Settings, queue string, err error) {
	for _, setting := range s.Settings {
		value := string(setting.Value)
		name, isResource := strings.CutPrefix(setting.Name, pbs.ResourcePrefix)
		switch row := pbs.FindAttribute(name); {
		case isResource:
			err = settings.SetResource(translate.Resource{Name: name, Value: value, Position: setting.Position})
		case name == "queue":
			queue = value
		case name == "depend":
			_, err = pbs.ParseDepends(value)
		case row == nil:
			err = errors.New("there is no such attribute")
		case row.Set != nil:
			err = row.Set(&settings, value)
		}
		if err == nil && (name == "job_array_request" || name == "array_indices_submitted") {
			_, _, err = pbs.ParseArrayRequest(value)
		}
		if err != nil && !isResource {
			err = &translate.Error{Fault: translate.BadValue, Finding: translate.Finding{
				Level: translate.Refused, Position: setting.Position, Subject: name + "=" + value, Reason: err.Error(),
			}}
		}
		if err != nil {
			return settings, queue, err
		}
	}
	return settings, queue, nil
}
