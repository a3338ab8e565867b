package spool

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func offered(t *testing.T, s Spool, k link.Key) (Record, RunDir) {
	t.Helper()
	runDir, err := s.NewRunDir()
	testbed.Check(t, err)
	testbed.Check(t, s.Record(k).Offer(runDir, Traces{Cookie: "c"}))
	return s.Record(k), runDir
}

func TestNextDaemonKeepsOnlyWhatMayHaveRun(t *testing.T) {
	s, err := Open(t.TempDir())
	testbed.Check(t, err)
	begun, slow := link.Key{Job: 1, Index: -1, Try: 1}, link.Key{Job: 2, Index: 7, Try: 1}
	record, runDir := offered(t, s, begun)
	late, lateRunDir := offered(t, s, slow)
	testbed.Check(t, record.Claim(runDir))
	if record.Retract(runDir) {
		t.Error("an offer was retracted after its claim")
	}
	keys, err := s.Recover()
	testbed.Check(t, err)
	runDirs, _ := filepath.Glob(s.runDirs() + "/*")
	testbed.Equal(t, "the attempts", []link.Key{begun}, keys)
	testbed.Equal(t, "the run folders", []string{string(runDir)}, runDirs)
	offered(t, s, slow)
	if late.Claim(lateRunDir) == nil {
		t.Error("a supervisor whose offer was retracted has claimed the offer to another")
	}

	result := link.Report{Key: begun, Phase: backends.Ended, ExitStatus: 3}
	busy := s.Busy()
	testbed.Check(t, record.WriteResult(result))
	got, err := record.Result()
	testbed.Check(t, err)
	testbed.Equal(t, "the result", result, got)
	testbed.Equal(t, "whether the spool is busy before and after", []bool{true, false}, []bool{busy, s.Busy()})
}

// The spools in testdata must never be written anew: every later release has to read them as they are.
func TestEachFormatStaysReadable(t *testing.T) {
	k := link.Key{Job: 7, Index: -1, Try: 2}
	group := &cgroup.Group{Unified: true, Memory: "/m", CPUTime: "/t", CPUSet: "/s", CPUs: []int{3}}
	wantTraces := Traces{RunDir: "DESK", Cookie: "cookie", TmpDir: "/tmp/pbs.7", Cgroup: group}
	wantResult := link.Report{
		Key: k, Phase: backends.Ended, Session: 41, Started: time.Unix(100, 0), Ended: time.Unix(200, 0),
		CPUTime: time.Second, Walltime: time.Minute, Memory: 5, VirtualMemory: 6,
		ExitStatus: 3, Interrupted: true, Reason: "reason", Notes: "\xff",
	}
	checkSample(t, "format1", wantTraces, wantResult, 0)

	wantTraces.RunDir, wantTraces.Sister, wantTraces.UID, wantTraces.Link = "RUN", true, new(uint32(1000)), 2
	group.Withheld = []uint64{49920}
	wantResult.Cut, wantResult.Paused, wantResult.Notice = "cut", time.Hour, link.Notice{Terminated: true, Grace: 2}
	checkSample(t, "format2", wantTraces, wantResult, 12)
}

func checkSample(t *testing.T, name string, wantTraces Traces, wantResult link.Report, wantTerm uint64) {
	t.Helper()
	dir, k := t.TempDir(), wantResult.Key
	testbed.Check(t, os.CopyFS(dir, os.DirFS("testdata/"+name)))
	s, err := Open(dir)
	testbed.Check(t, err)
	keys, err := s.Recover()
	testbed.Check(t, err)
	traces, err := s.Record(k).Traces()
	testbed.Check(t, err)
	result, err := s.Record(k).Result()
	testbed.Check(t, err)
	term, err := s.Term()
	testbed.Check(t, err)
	testbed.Equal(t, "the term", wantTerm, term)
	testbed.Equal(t, "the attempts", []link.Key{k}, keys)
	testbed.Equal(t, "the result", wantResult, result)
	testbed.Equal(t, "the traces' difference", "", cmp.Diff(wantTraces, traces, cmpopts.IgnoreUnexported(cgroup.Group{})))
}
