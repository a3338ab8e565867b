package gateway

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

func TestSubmitKeysWithOneHashStayApart(t *testing.T) {
	keys, s := newSubmitKeys(0), snapshot.New(pbs.Here{})
	keys.hash = func(submitKey) uint64 { return 7 }
	jobs := map[string]*pbs.Job{}
	for seq, key := range []string{"first", "second", "third"} {
		jobs[key] = &pbs.Job{ID: pbs.ID{Seq: int64(seq), Index: pbs.Plain}, Owner: "alice", SubmitKey: key}
		s.Replace(jobs[key].ID, jobs[key])
		keys.add(jobs[key])
	}
	for _, gone := range []string{"second", "first", "third"} {
		keys.remove(jobs[gone])
		delete(jobs, gone)
		for _, key := range []string{"first", "second", "third", "unknown"} {
			if got := keys.find(s, submitKey{"alice", key}); got != jobs[key] {
				t.Errorf("after %s has gone, %s finds %v, want %v", gone, key, got, jobs[key])
			}
		}
	}
}
