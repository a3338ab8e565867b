package gateway

import (
	"fmt"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// queuingBackend notes what it is given in brief.
type queuingBackend struct {
	idleBackend
	describe backends.Describer
	line     []backends.Waiter
}

func (b *queuingBackend) Enqueue(describe backends.Describer, waiters ...backends.Waiter) {
	b.describe, b.line = describe, append(b.line, waiters...)
}

func TestJobsOfOneKindKeepTheirOwnNeedsAcrossARestart(t *testing.T) {
	r := newRig(t)
	var want, got []string
	for i, hours := range []int{1, 1, 2, 1, 2, 2} {
		priority := 1 + i/5
		r.submit(fmt.Sprintf("Job_Name=run%d Resource_List.walltime=%d:00:00 Priority=%d", i, hours, priority))
		want = append(want, fmt.Sprintf("run%d is number %[1]d, for %dh0m0s with priority %d", i, hours, priority))
	}
	b := &queuingBackend{}
	r.restartedWith(b)
	for _, w := range b.line {
		whole, err := b.describe(w.Key)
		must(t, err)
		got = append(got, fmt.Sprintf("%s is number %d, for %v with priority %d",
			whole.Spec.Name, w.Order, w.Needs.Request.Walltime, w.Needs.Priority))
	}
	equal(t, "the line", want, got)
	equal(t, "whether like jobs share their needs", true, b.line[0].Needs == b.line[3].Needs)
}

func TestANewConfigurationReachesEachOfManyLikeJobs(t *testing.T) {
	r := newRig(t)
	r.configure("create queue other queue_type=Execution, enabled=True, started=True")
	var want, got []pbs.Intent
	var ids []string
	for range 3 {
		ids = append(ids, r.submit("queue=other"), r.submit("queue=batch"))
		want = append(want, pbs.Proceed, pbs.Recall)
	}
	r.configure("set queue batch started=False")
	for _, id := range ids {
		got = append(got, r.job(id).Attempt.Intent)
	}
	equal(t, "the intents", want, got)
}
