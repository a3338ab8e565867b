package spool

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// The spool in testdata must never be written anew: every later release has to read it as it is.
func TestFormat1StaysReadable(t *testing.T) {
	k := link.Key{Job: 7, Index: -1, Try: 2}
	wantTraces := Traces{
		RunDir: "DESK",
		Cookie: "cookie",
		TmpDir: "/tmp/pbs.7",
		Cgroup: &cgroup.Group{Unified: true, Memory: "/m", CPUTime: "/t", CPUSet: "/s", CPUs: []int{3}},
	}
	wantResult := link.Report{
		Key:           k,
		Phase:         backends.Ended,
		Session:       41,
		Started:       time.Unix(100, 0),
		Ended:         time.Unix(200, 0),
		CPUTime:       time.Second,
		Walltime:      time.Minute,
		Memory:        5,
		VirtualMemory: 6,
		ExitStatus:    3,
		Interrupted:   true,
		Reason:        "reason",
		Notes:         "\xff",
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	s, err := Open(dir)
	must(t, err)
	keys, err := s.Recover()
	must(t, err)
	traces, err := s.Record(k).Traces()
	must(t, err)
	result, err := s.Record(k).Result()
	must(t, err)
	if diff := cmp.Diff([]link.Key{k}, keys) + cmp.Diff(wantTraces, traces,
		cmpopts.IgnoreUnexported(cgroup.Group{})) + cmp.Diff(wantResult, result); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
