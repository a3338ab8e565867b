package gateway

import (
	"errors"
	"runtime"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

func TestRepeatOfAStoredJobIsNotRefusedWithAFailedCommit(t *testing.T) {
	r := newRig(t)
	submit := func(key string) (*api.Submitted, error) {
		return r.Submit(r.owner, &api.Submission{Script: "true", Key: key})
	}
	first, err := submit("first")
	must(t, err)
	must(t, r.opts.Store.Close())

	// The gateway is kept busy until the repeat and another change are both waiting, so that they share a commit.
	busy, repeated := make(chan struct{}), make(chan string, 1)
	go r.do(func(*tx) error { //nolint:errcheck // It changes nothing.
		close(busy)
		for len(r.inputs) < 2 {
			runtime.Gosched()
		}
		return nil
	})
	<-busy
	go func() {
		if again, err := submit("first"); err != nil {
			repeated <- err.Error()
		} else {
			repeated <- again.ID
		}
	}()
	_, err = submit("second")
	equal(t, "the new job's refusal", pbs.SystemError, pbs.AsError(err).Code)
	equal(t, "the repeat's answer", first.ID, <-repeated)
}

func TestFailedCommitIsCountedAndHasNoEvent(t *testing.T) {
	r := newRig(t)
	place := r.Events(r.owner, "").Next
	must(t, r.opts.Store.Close())
	if _, err := r.Configure(r.owner, &api.Directive{Command: api.Create, Kind: api.Queue, Name: "new"}); err == nil {
		t.Fatal("a closed database took a change")
	}
	equal(t, "events", nil, r.Events(r.owner, place).Events)
	equal(t, "failing", true, r.Counters().Failing)
	equal(t, "failures", 1, r.Counters().FailedCommits)
}

func TestFailedCommitLeavesTheLedgerAlone(t *testing.T) {
	r := newRig(t)
	first, second := r.submitEarly(""), r.submitEarly("")
	r.report(first, onTwoCores(backends.Running))
	must(t, r.opts.Store.Close())
	for id, phase := range map[string]backends.Phase{first: backends.Ended, second: backends.Running} {
		status := onTwoCores(phase)
		status.Key = r.job(id).Attempt.Key
		equal(t, "the refusal", pbs.SystemError, pbs.AsError(r.do(func(t *tx) error { t.report(status); return nil })).Code)
		equal(t, "core-hours", 2, r.coreHours())
	}
}

func TestAnActionThatIsInDoubtGivesNoResults(t *testing.T) {
	r := newRig(t)
	first, second := r.submitEarly(""), r.submitEarly("")
	must(t, r.opts.Store.Share("instance", func([]byte) error { return store.ErrInDoubt }))
	results, err := r.Act(t.Context(), r.owner, api.Order, &api.Action{Jobs: []string{first, second}})
	if !errors.Is(err, store.ErrInDoubt) {
		t.Errorf("got %v and %v", results, err)
	}
}
