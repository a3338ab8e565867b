package gateway

import (
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestWaitsCountOnlyTheTimeThatAJobIsFreeToStart(t *testing.T) {
	r := newRig(t)
	at := func(seconds time.Duration) { r.clock.Store(new(noon.Add(seconds * time.Second))) }
	run := func(id string) { r.report(id, backends.Status{Phase: backends.Ended, Started: *r.clock.Load()}) }
	expect := func(what string, starts, sum, longest int64) {
		t.Helper()
		r.drain()
		w := r.Waits()["batch"]
		equal(t, "starts, sum and longest "+what, []int64{starts, sum, longest}, []int64{int64(w.Starts), w.Sum, w.Longest})
	}
	plain := r.submit("")
	at(10)
	array := r.submit(pbs.AttrArrayRequest + "=1-3%1")
	element := func(index string) string { return strings.Replace(array, "[]", "["+index+"]", 1) }
	at(30)
	expect("at first", 0, 0, 30)
	equal(t, "the refusal", 0, r.act(api.Hold, api.Action{Jobs: []string{plain}, Holds: "u"}))
	r.report(plain, backends.Status{Phase: backends.Withdrawn})
	expect("after a hold", 0, 0, 20)
	run(element("1"))
	at(100)
	expect("behind a slot limit", 1, 20, 70)
	run(element("2"))
	run(element("3"))
	expect("with none left", 3, 90, 0)
	equal(t, "the refusal", 0, r.act(api.Release, api.Action{Jobs: []string{plain}, Holds: "u"}))
	at(105)
	run(plain)
	expect("after a release", 4, 95, 0)
	r.submit("")
	at(150)
	r.restarted()
	expect("after a restart", 0, 0, 45)
}
