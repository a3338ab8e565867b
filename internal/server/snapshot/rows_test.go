package snapshot

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestRowsAgreeWithAMapAndLeaveTheirClonesAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anyID := func() pbs.ID { return pbs.ID{Seq: random.Int64N(500), Index: pbs.Plain} }
	check := func(r rows, want map[pbs.ID]*pbs.Job) {
		t.Helper()
		first := anyID()
		var got []pbs.ID
		for job := range r.from(first) {
			if job.Unpack() != want[job.ID] || r.get(job.ID) != job {
				t.Fatalf("job %v is not the one that was put last", job.ID)
			}
			got = append(got, job.ID)
		}
		ids := slices.SortedFunc(maps.Keys(want), pbs.ID.Compare)
		ids = slices.DeleteFunc(ids, func(id pbs.ID) bool { return inIDOrder(id, first) })
		if diff := cmp.Diff(append([]pbs.ID(nil), ids...), got); diff != "" || r.count != len(want) {
			t.Fatalf("%d of %d jobs are counted; those from %v (-want +got):\n%s", r.count, len(want), first, diff)
		}
	}
	r, want := newRows(), map[pbs.ID]*pbs.Job{}
	for round := range 40 {
		before, wantBefore := r.clone(), maps.Clone(want)
		for range 200 {
			job := &pbs.Job{ID: anyID()}
			var old pbs.Packed
			expected := want[job.ID]
			if isGrowing := round%20 < 8; isGrowing {
				old, want[job.ID] = r.put(pbs.Whole(job)), job
			} else {
				old = r.remove(job.ID)
				delete(want, job.ID)
			}
			if old.Unpack() != expected {
				t.Fatalf("job %v replaced the wrong one", job.ID)
			}
		}
		check(r, want)
		check(before, wantBefore)
	}
}
