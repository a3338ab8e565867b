package submit

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Settings reads the submission as a server with no defaults would, and returns its settings and the queue that it
// names. Each -L and -W x is among the resources, so that it has a position. A refusal is a [*translate.Error].
func (j *Job) Settings() (settings pbs.Settings, queue string, err error) {
	if _, err := ReadDependencies(&j.Submission); err != nil {
		return settings, "", err
	}
	var slotsAt translate.Position
	for _, setting := range j.Submission.Settings {
		value := string(setting.Value)
		if setting.Name == pbs.AttrSlots {
			slotsAt = setting.Position
		}
		switch name, isResource := strings.CutPrefix(setting.Name, pbs.ResourcePrefix); {
		case name == pbs.AttrDepend:
		case isResource:
			err = settings.SetResource(translate.Resource{Name: name, Value: value, Position: setting.Position})
		case name == pbs.AttrQueue:
			queue = value
		case name == pbs.AttrExtensions, name == pbs.AttrTasks, name == pbs.AttrServer:
		default:
			if cause := setAttribute(&settings, name, value); cause != nil {
				err = &translate.Error{Fault: translate.BadValue, Finding: translate.Finding{
					Level: translate.Refused, Position: setting.Position, Subject: Spelling(setting), Reason: cause.Error(),
					Attribute: name,
				}}
			}
		}
		if err != nil {
			return settings, queue, err
		}
	}
	for _, r := range j.Written.Lists {
		settings.Resources = append(settings.Resources, pbs.Resource{Resource: r})
	}
	return settings, queue, settings.LayOutSlots(pbs.Room{}, slotsAt)
}

func setAttribute(settings *pbs.Settings, name, value string) error {
	row := pbs.FindAttribute(name)
	switch {
	case row == nil:
		return errors.New("there is no such attribute")
	case row.Set == nil || row.Settable == pbs.Never:
		return errors.New("only the server sets this attribute")
	case name == pbs.AttrArrayRequest || name == pbs.AttrProIndexes:
		if _, _, err := pbs.ParseArrayRequest(value); err != nil {
			return err
		}
	}
	return row.Set(settings, value)
}

// Spelling returns an option that gives a setting, such as "-N name", cut to fit a message.
func Spelling(s api.Setting) string {
	value := text.Shorten(string(s.Value), maxShownValue)
	switch s.Name {
	case pbs.AttrQueue:
		return "-q " + value
	case pbs.AttrServer:
		return "-q @" + value
	case pbs.AttrArrayRequest:
		return "-t " + value
	case pbs.AttrProIndexes:
		return "-J " + value
	case pbs.AttrJobArguments:
		return "-F " + value
	case pbs.AttrExecutionTime:
		if at, err := strconv.ParseInt(value, 10, 64); err == nil {
			return "-a " + time.Unix(at, 0).Format("200601021504.05")
		}
	case pbs.AttrSlotLimit:
		return "-W max_run_subjobs=" + value
	case pbs.AttrForwardX11:
		return "-X"
	case pbs.AttrHoldTypes:
		return "-h"
	case pbs.AttrNodeExclusive:
		return "-n"
	}
	for _, attribute := range new(draft).attributeOptions() {
		if attribute.name == s.Name {
			return "-" + string(attribute.letter) + " " + value
		}
	}
	return "-W " + s.Name + "=" + value
}
