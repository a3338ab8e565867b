package gateway

import (
	"errors"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// KeepDraft stores the next part of a reserved job's script, which its client may take for the last. Should the server
// die now, the next one submits the request with the parts so far. The request counts only with part 0.
func (g *Gateway) KeepDraft(c access.Caller, request *api.Submission, seq int64, part uint32, script []byte) error {
	draft := store.Draft{Seq: seq, Part: part, Script: script}
	if part == 0 {
		draft.Submitter = store.Submitter{
			Name: c.User.Name, UID: c.User.UID, Host: c.Host, IsOwner: c.IsOwner, ByToken: c.ByToken, OnNode: c.OnNode,
		}
		draft.Environment = api.Convert[string](request.Environment)
		for _, setting := range request.Settings {
			draft.Settings = append(draft.Settings, store.DraftSetting{Name: setting.Name, Value: string(setting.Value)})
		}
	}
	return g.do(func(t *tx) error {
		t.change.Drafts = append(t.change.Drafts, draft)
		return nil
	})
}

// DropDraft forgets the draft of a job that will not be submitted.
func (g *Gateway) DropDraft(seq int64) error {
	return g.do(func(t *tx) error {
		t.change.EndedDrafts = append(t.change.EndedDrafts, seq)
		return nil
	})
}

// SubmitDrafts submits what an earlier server has left. Call it between [Gateway.Start] and the first request.
// A draft that meets a fault which may pass stays for the next start.
func (g *Gateway) SubmitDrafts() {
	drafts, err := g.opts.Store.Drafts()
	if err != nil {
		g.opts.Log.Error().Err(err).Msg("The submissions that were under way cannot be read.")
	}
	for _, draft := range drafts {
		err := g.submitDraft(draft)
		if err == nil {
			continue
		}
		refusal, isRefusal := errors.AsType[*pbs.Error](err)
		if errors.Is(err, account.ErrUnknown) || (isRefusal && refusal.Code != pbs.SystemError) {
			err = errors.Join(err, g.DropDraft(draft.Seq))
		}
		g.opts.Log.Warn().Err(err).Int64("number", draft.Seq).Str("by", draft.Submitter.Name).
			Msg("A submission that was under way when the server stopped has not become a job.")
	}
}

func (g *Gateway) submitDraft(draft store.Draft) error {
	by := draft.Submitter
	user, err := g.opts.Accounts.ByName(by.Name)
	if err != nil {
		return err
	}
	if user.UID != by.UID {
		return pbs.Refusef(pbs.BadUser, "the name %s is now another account's", by.Name)
	}
	request := &api.Submission{
		Script: api.Text(text.Clean(draft.Script)), Environment: api.Convert[api.Text](draft.Environment),
	}
	for _, setting := range draft.Settings {
		request.Settings = append(request.Settings, api.Setting{Name: setting.Name, Value: api.Text(setting.Value)})
	}
	caller := access.Caller{User: user, Host: by.Host, IsOwner: by.IsOwner, ByToken: by.ByToken, OnNode: by.OnNode}
	return g.SubmitReserved(caller, request, draft.Seq)
}
