package gateway

import (
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

func TestRepeatedActionIsAnsweredAsTheFirstWas(t *testing.T) {
	const unknown = "99"
	for _, verb := range []api.Verb{api.Delete, api.Hold, api.Release, api.Alter, api.Move} {
		t.Run(string(verb), func(t *testing.T) {
			r := newRig(t)
			r.configure("set server keep_completed=0")
			id := r.submit("Hold_Types=u")
			action := api.Action{Key: "k", Jobs: []string{id, unknown}}
			if verb == api.Alter {
				action.Settings = settings("Job_Name=other")
			}
			if verb == api.Release {
				// Another hold keeps it from the backend.
				r.act(api.Hold, api.Action{Jobs: []string{id}, Holds: "o"})
			}
			first, err := r.Act(t.Context(), r.owner, verb, new(action))
			must(t, err)
			r.act(api.Delete, api.Action{Jobs: []string{id}, Forget: true})
			again, err := r.restarted().Act(t.Context(), r.owner, verb, new(action))
			must(t, err)
			equal(t, "the first refusal of the job", nil, first[0].Error)
			equal(t, "the results", first, again)
			action.Key = "another"
			equal(t, "the refusal under another key", pbs.UnknownJob, r.act(verb, action))
		})
	}
}

func TestRepeatedOrderDoesNotSwapBack(t *testing.T) {
	r := newRig(t)
	first, second := r.submit("Hold_Types=u"), r.submit("Hold_Types=u")
	swapped := r.job(first).Order
	for range 2 {
		equal(t, "the refusal", 0, r.act(api.Order, api.Action{Key: "k", Jobs: []string{first, second}}))
		equal(t, "the second job's place", swapped, r.restarted().job(second).Order)
	}
}

func TestRepeatedDirectiveIsAppliedOnce(t *testing.T) {
	r := newRig(t)
	create := &api.Directive{Key: "k", Command: api.Create, Kind: api.Queue, Name: "new"}
	for range 2 {
		_, err := r.Configure(r.owner, create)
		must(t, err)
		r.restarted()
	}
	create.Key = ""
	if _, err := r.Configure(r.owner, create); err == nil {
		t.Error("a queue was created twice")
	}
}

func TestKeyOfAJobThatHasLeftOutlastsARestartButNotItsLifetime(t *testing.T) {
	r := newRig(t)
	r.configure("set server keep_completed=0")
	runOnce := func(key string) string {
		submitted, err := r.Submit(r.owner, &api.Submission{Key: key, Script: "true"})
		must(t, err)
		if r.job(submitted.ID) != nil {
			r.report(submitted.ID, succeeded)
		}
		r.restarted()
		equal(t, "whether the job has left", true, r.job(submitted.ID) == nil)
		return submitted.ID
	}
	equal(t, "the repeat's job", runOnce("k"), runOnce("k"))
	r.clock.Store(new(noon.Add(store.ReceiptLifetime * time.Second)))
	later := runOnce("later")
	var kept []string
	must(t, r.opts.Store.Receipts(func(_ store.ReceiptKey, receipt store.Receipt) { kept = append(kept, receipt.Job) }))
	equal(t, "the receipts on disk", []string{later}, kept)
}
