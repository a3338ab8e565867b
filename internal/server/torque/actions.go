package torque

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

// rangeExtension begins an extension that names some of an array's elements.
const rangeExtension = "array_range="

// act serves the requests that do something to a job.
func (s *session) act(q *batch.Request) (dis.Message, error) {
	action := &api.Action{Jobs: []string{jobID(q.Name)}}
	verb, err := s.readAction(q, action)
	if err != nil {
		return nil, err
	}
	results, err := s.Act(s.ctx, s.caller, verb, action)
	err = cmp.Or(err, firstRefusal(results))
	if refusal, refused := errors.AsType[*pbs.Error](err); refused && verb == api.Move {
		// Tools match Torque's line, which has no detail.
		err = pbs.Refuse(refusal.Code)
	}
	return q.Success(), err
}

func (s *session) readAction(q *batch.Request, action *api.Action) (api.Verb, error) {
	switch q.Kind {
	case batch.DeleteJob:
		return api.Delete, readDeletion(q, action)
	case batch.HoldJob:
		action.Holds, action.Range = holdsOf(q), rangeOf(q)
		return api.Hold, nil
	case batch.ReleaseJob:
		action.Holds, action.Range = holdsOf(q), rangeOf(q)
		return api.Release, nil
	case batch.ModifyJob, batch.AsyncModifyJob:
		return api.Alter, readChanges(q, action)
	case batch.SignalJob, batch.AsyncSignalJob:
		action.Signal = q.Argument
		return api.Signal, nil
	case batch.MoveJob:
		queue, server, _ := strings.Cut(q.Argument, "@")
		if host, _, _ := strings.Cut(server, ":"); !s.Query.State().IsLocal(host) {
			return "", unsupported("move jobs to another server")
		}
		action.Queue = queue
		return api.Move, nil
	case batch.OrderJob:
		action.Jobs = append(action.Jobs, jobID(q.Argument))
		return api.Order, nil
	case batch.RerunJob:
		return api.Rerun, nil
	case batch.RunJob, batch.AsyncRunJob:
		action.Hosts = q.Argument
		return api.Run, nil
	case batch.MessageJob:
		action.Text, action.Streams = api.Text(q.Argument), map[int]string{1: "o", 2: "e", 3: "oe"}[q.Number]
		return api.Message, nil
	default:
		return "", unsupported("serve request " + strconv.Itoa(int(q.Kind)))
	}
}

// jobID takes off the ways of naming this host with which a command may have completed a job's number.
func jobID(text string) string {
	number, server, _ := strings.Cut(text, ".")
	host, _, _ := strings.Cut(server, "@")
	host, _, _ = strings.Cut(host, ":")
	if host == "127.0.0.1" || host == "localhost" || strings.HasPrefix(host, "localhost.") ||
		strings.EqualFold(number, api.AllJobs) {
		return number
	}
	return text
}

func rangeOf(q *batch.Request) string {
	if elements, found := strings.CutPrefix(q.Extension, rangeExtension); found {
		return elements
	}
	return ""
}

func holdsOf(q *batch.Request) (letters string) {
	for _, a := range q.Attributes {
		if a.Name == pbs.AttrHoldTypes {
			letters = a.Value
		}
	}
	return letters
}

func readDeletion(q *batch.Request, action *api.Action) error {
	switch name, value, _ := strings.Cut(q.Extension, "="); name {
	case "deldelay":
		seconds, err := strconv.Atoi(value)
		if err != nil {
			return pbs.Refusef(pbs.InvalidRequest, "the delay must be a number of seconds")
		}
		action.KillDelay = &seconds
	case "array_range":
		action.Range = value
		if value == "" {
			return pbs.Refusef(pbs.BadArray, "the range is empty")
		}
	case "delpurge":
		action.Purge = true
	case "delasync": // No deletion waits for the job's end.
	case "purgecomplete":
		return unsupported("purge finished jobs; they leave after the server's keep_completed")
	default:
		action.Text = api.Text(q.Extension)
	}
	return nil
}

func readChanges(q *batch.Request, action *api.Action) error {
	elements, limit, limited := strings.Cut(rangeOf(q), "%")
	action.Range = elements
	if limited {
		action.Settings = append(action.Settings, api.Setting{Name: pbs.AttrSlotLimit, Value: api.Text(limit)})
	}
	for _, a := range q.Attributes {
		setting, err := settingOf(a, "")
		if err != nil {
			return err
		}
		action.Settings = append(action.Settings, setting)
	}
	return nil
}
