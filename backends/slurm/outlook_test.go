package slurm

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/translate"
)

func TestOutlookIsWhatThePollerLastSaw(t *testing.T) {
	soon := time.Now().Add(time.Hour)
	type verdict struct {
		Blocked bool
		Start   time.Time
	}
	for _, tt := range []struct {
		name, reason string
		start        time.Time
		want         verdict
	}{
		{"a job that waits for nodes has Slurm's estimate", "Resources", soon, verdict{Start: soon}},
		{"an estimate that has passed is none", "Priority", time.Now().Add(-time.Hour), verdict{}},
		{"a limit blocks", "QOSMaxJobsPerUserLimit", time.Time{}, verdict{Blocked: true}},
		{"an administrator's hold blocks", "JobHeldAdmin", time.Time{}, verdict{Blocked: true}},
		{"the hold that a job is submitted with does not", heldByUser, time.Time{}, verdict{}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := &poller{Backend: New(Options{})}
			spec := &backends.Spec{User: "alice", Request: translate.Request{Groups: []translate.Group{{Count: 1, Cores: 1, Ranks: 1}}}}
			p.Add(backends.Attempt{Spec: spec, Last: &backends.Status{Phase: backends.Waiting, Handle: "7"}})
			jobs := map[int64]rest.Job{7: {ID: 7, User: "alice", State: rest.Pending, Reason: tt.reason, Started: tt.start}}
			if err := p.observe(t.Context(), p.attempts[backends.Key{}], jobs); err != nil {
				t.Fatal(err)
			}
			outlook := p.Outlook(backends.Key{})
			if diff := cmp.Diff(tt.want, verdict{outlook.Blocked, outlook.Start}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
