package spool

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func offered(t *testing.T, s Spool, k link.Key) (Record, RunDir) {
	t.Helper()
	runDir, err := s.NewRunDir()
	must(t, err)
	must(t, s.Record(k).Offer(runDir, Traces{Cookie: "c"}))
	return s.Record(k), runDir
}

func TestNextDaemonKeepsOnlyWhatMayHaveRun(t *testing.T) {
	s, err := Open(t.TempDir())
	must(t, err)
	begun, slow := link.Key{Job: 1, Index: -1, Try: 1}, link.Key{Job: 2, Index: 7, Try: 1}
	record, runDir := offered(t, s, begun)
	late, lateRunDir := offered(t, s, slow)
	must(t, record.Claim(runDir))
	if record.Retract(runDir) {
		t.Error("an offer was retracted after its claim")
	}
	keys, err := s.Recover()
	must(t, err)
	runDirs, _ := filepath.Glob(s.runDirs() + "/*")
	if diff := cmp.Diff([]link.Key{begun}, keys) + cmp.Diff([]string{string(runDir)}, runDirs); diff != "" {
		t.Errorf("the attempts and the run folders (-want +got):\n%s", diff)
	}
	offered(t, s, slow)
	if late.Claim(lateRunDir) == nil {
		t.Error("a supervisor whose offer was retracted has claimed the offer to another")
	}

	result := link.Report{Key: begun, Phase: backends.Ended, ExitStatus: 3}
	busy := s.Busy()
	must(t, record.WriteResult(result))
	got, err := record.Result()
	if diff := cmp.Diff(result, got); diff != "" || err != nil || !busy || s.Busy() {
		t.Errorf("busy %t, then %t; the result (%v, -want +got):\n%s", busy, s.Busy(), err, diff)
	}
}
