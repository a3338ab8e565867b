package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/placement"
	"github.com/pbsgate/pbsgate/translate"
)

func job(number int, request translate.Request, limits backends.Limits) Job {
	return Job{backends.Key{Job: int64(number)}, &backends.Spec{Queue: "q", User: "u", Group: "g", Request: request, Limits: limits}, fmt.Sprint(request)}
}

func TestNarrowJobPassesAWideOneThatMustWait(t *testing.T) {
	var jobs []Job
	for i, cores := range []int{3, 2, 1, 1} {
		jobs = append(jobs, job(i, translate.Request{Groups: []translate.Group{{Count: 1, Cores: cores}}}, backends.Limits{}))
	}
	got := Schedule(Snapshot{Hosts: []placement.Host{{Free: placement.Amount{Cores: 4}}}, Waiting: slices.Values(jobs)})
	want := []Start{
		{jobs[0].Key, []placement.Share{{Amount: placement.Amount{Cores: 3}}}},
		{jobs[2].Key, []placement.Share{{Amount: placement.Amount{Cores: 1}}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("starts (-want +got):\n%s", diff)
	}
}

func randomCase(random *rand.Rand) (hosts []placement.Host, jobs []Job, most int) {
	for i := range 1 + random.IntN(5) {
		hosts = append(hosts, placement.Host{Name: fmt.Sprint("n", i), Free: placement.Amount{Cores: random.IntN(9), GPUs: random.IntN(3), Memory: random.Int64N(20)}})
	}
	most = 1 + random.IntN(12)
	for i := range 12 {
		group := translate.Group{Count: 1 + random.IntN(3), Cores: 1 + random.IntN(3), GPUs: random.IntN(4) / 3, Memory: random.Int64N(6), Spread: random.IntN(2) == 0}
		jobs = append(jobs, job(i, translate.Request{Groups: []translate.Group{group}, Exclusive: random.IntN(6) == 0}, backends.Limits{QueueUser: most}))
	}
	return hosts, jobs, most
}

func TestNothingIsOversubscribed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		hosts, jobs, most := randomCase(random)
		snapshot := Snapshot{Hosts: hosts, Waiting: slices.Values(jobs)}
		starts := Schedule(snapshot)
		if diff := cmp.Diff(starts, Schedule(snapshot)); diff != "" || len(starts) > most {
			t.Fatalf("round %d: %d starts under a limit of %d, and a second call differs by:\n%s", round, len(starts), most, diff)
		}
		tenants, exclusive := map[int]int{}, map[int]bool{}
		for _, start := range starts {
			for _, share := range start.Shares {
				free := &hosts[share.Host].Free
				*free = free.Plus(-1, share.Amount)
				tenants[share.Host]++
				exclusive[share.Host] = exclusive[share.Host] || jobs[start.Key.Job].Spec.Request.Exclusive
				if free.Cores < 0 || free.GPUs < 0 || free.Memory < 0 || (exclusive[share.Host] && tenants[share.Host] > 1) {
					t.Fatalf("round %d: host %d is left with %+v and %d jobs", round, share.Host, *free, tenants[share.Host])
				}
			}
		}
	}
}
