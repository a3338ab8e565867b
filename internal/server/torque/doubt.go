package torque

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

const (
	userHold     = "u"
	doubtComment = "Held at submission: it broke off after a multiple of 64 KiB of the script, which may not be " +
		"whole. If that is the script's size, run qrls. If not, run qdel."
)

// doubt is a job whose client has fallen silent or gone away after a full chunk. Nothing tells a client that has sent
// all from one that has stalled or crashed. The job may be neither lost nor run in part, so it is stored with a hold,
// until the client's next request or the job's owner settles the matter.
type doubt struct {
	id string
	// holds and comment are what the client has asked for itself.
	holds, comment string
}

// concludeInDoubt is [session.conclude] for a client that is silent or gone.
func (s *session) concludeInDoubt() error {
	if a := s.arriving; a.mayBeWhole() {
		s.doubt = &doubt{
			id: a.ID, holds: settingIn(a.request, pbs.AttrHoldTypes), comment: settingIn(a.request, pbs.AttrComment),
		}
		a.request = heldInDoubt(a.request)
	}
	return s.conclude()
}

// heldInDoubt returns a copy of the request that has the hold, and says why.
func heldInDoubt(request *api.Submission) *api.Submission {
	holds := userHold + strings.NewReplacer(userHold, "", "n", "").Replace(settingIn(request, pbs.AttrHoldTypes))
	held := *request
	held.Settings = append(slices.Clip(request.Settings),
		api.Setting{Name: pbs.AttrHoldTypes, Value: api.Text(holds)},
		api.Setting{Name: pbs.AttrComment, Value: doubtComment})
	return &held
}

func settingIn(request *api.Submission, name string) (value string) {
	for _, setting := range request.Settings {
		if setting.Name == name {
			value = string(setting.Value)
		}
	}
	return value
}

// liftDoubt makes the job what its client asked for, since that client has gone on to something else. No reply is due,
// so its only error is an outage. After any other, the job stays held and says why.
func (s *session) liftDoubt() error {
	d := s.doubt
	s.doubt = nil
	defer s.endTurn()
	err := s.takeTurn(guard.Changing)
	if err == nil {
		err = s.caller.Turn.Resume(s.ctx)
	}
	if err == nil {
		comment := []api.Setting{{Name: pbs.AttrComment, Value: api.Text(d.comment)}}
		_, err = s.Act(s.ctx, s.caller, api.Alter, &api.Action{Jobs: []string{d.id}, Settings: comment})
	}
	if err == nil && !strings.Contains(d.holds, userHold) {
		_, err = s.Act(s.ctx, s.caller, api.Release, &api.Action{Jobs: []string{d.id}, Holds: userHold})
	}
	if s.isOutage(err) {
		return err
	}
	return nil
}

// takeLateChunk deletes a job whose script turns out not to have been whole, since its client is told of a failure.
func (s *session) takeLateChunk(q *batch.Request) (dis.Message, error) {
	d := s.doubt
	s.doubt = nil
	if d == nil || cmp.Or(q.Name, d.id) != d.id {
		return nil, pbs.Refusef(pbs.InvalidRequest, "no job awaits its script on this connection")
	}
	const reason = "the rest of its script came too late"
	id := d.id
	s.last = ""
	if _, err := s.Act(s.ctx, s.caller, api.Delete, &api.Action{Jobs: []string{id}, Text: reason}); err != nil {
		return nil, err
	}
	return nil, pbs.Refusef(pbs.InvalidRequest, "job %s was deleted, since %s; submit it again", id, reason)
}
