package service

import (
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/query"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

func TestPersonalClusterRefusesOtherUsers(t *testing.T) {
	for _, uid := range []uint32{0, 1001} {
		if _, err := New(Options{OwnerUID: 1000}).callerByUID(uid); pbs.AsError(err).Code != pbs.Unauthorized {
			t.Errorf("uid %d: got %v", uid, err)
		}
	}
}

func TestTokenHoldsNoRoleAndDiesWithItsAttempt(t *testing.T) {
	state := snapshot.New(pbs.Here{})
	s := New(Options{Query: &query.Reader{Latest: snapshot.NewLatest(state)}, Accounts: &account.Directory{}})
	attempt := &pbs.Attempt{Status: backends.Status{Key: backends.Key{Index: pbs.Plain}, Phase: backends.Running}}
	job := &pbs.Job{ID: pbs.ID{Index: pbs.Plain}, Owner: "root", Attempt: attempt}
	state.Replace(job.ID, job)
	token := s.Secret.Token(attempt.Key, job.Cookie)
	site := &config.Config{Server: config.Server{Managers: []string{"root@*"}}}
	if c, err := s.callerByToken(token); err != nil || c.Role(site) != config.User {
		t.Fatalf("the token stands for %+v, %v", c, err)
	}
	attempt.Key.Try++
	if _, err := s.callerByToken(token); pbs.AsError(err).Code != pbs.Unauthorized {
		t.Errorf("during the next attempt: %v", err)
	}
}
