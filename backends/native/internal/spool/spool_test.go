package spool

import (
	"os"
	"path/filepath"
	"syscall"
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

func offered(t *testing.T, s Spool, k backends.Key) (Record, RunDir) {
	t.Helper()
	runDir, err := s.NewRunDir()
	must(t, err)
	must(t, s.Record(k).Offer(runDir, Traces{Cookie: "c"}))
	return s.Record(k), runDir
}

func TestNextDaemonKeepsOnlyWhatMayHaveRun(t *testing.T) {
	s, err := Open(t.TempDir())
	must(t, err)
	begun, slow := backends.Key{Job: 1, Index: -1, Try: 1}, backends.Key{Job: 2, Index: 7, Try: 1}
	record, runDir := offered(t, s, begun)
	late, lateRunDir := offered(t, s, slow)
	must(t, record.Claim(runDir))
	if record.Retract(runDir) {
		t.Error("an offer was retracted after its claim")
	}
	keys, err := s.Recover()
	must(t, err)
	runDirs, _ := filepath.Glob(s.runDirs() + "/*")
	if diff := cmp.Diff([]backends.Key{begun}, keys) + cmp.Diff([]string{string(runDir)}, runDirs); diff != "" {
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

func TestGiveWritesOverOnlyAFileThatNobodyElseCanSee(t *testing.T) {
	me := Owner{uint32(os.Geteuid()), uint32(os.Getegid())}
	for _, tt := range []struct {
		name   string
		meddle func(path string) error
		want   string
	}{
		{"an untouched file serves again", func(string) error { return nil }, "new"},
		{"one that was opened up does not", func(path string) error { return os.Chmod(path, 0o644) }, "old and long"},
		{"nor one with a second name", func(path string) error { return os.Link(path, path+"2") }, "old and long"},
		{"nor a link", func(path string) error {
			must(t, os.Rename(path, path+"2"))
			return os.Symlink(path+"2", path)
		}, "old and long"},
		{"nor another user's", func(path string) error { return os.Chown(path, int(me.UID)+1, -1) }, "old and long"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "script")
			must(t, Give(path, "old and long", 0o600, me))
			earlier, err := os.Open(path)
			must(t, err)
			defer earlier.Close()
			if err := tt.meddle(path); os.IsPermission(err) {
				t.Skip("needs root")
			} else {
				must(t, err)
			}
			must(t, Give(path, "new", 0o600, me))
			seen := make([]byte, 20)
			n, _ := earlier.Read(seen)
			now, _ := os.ReadFile(path)
			var info syscall.Stat_t
			must(t, syscall.Lstat(path, &info))
			if string(seen[:n]) != tt.want || string(now) != "new" || info.Mode != syscall.S_IFREG|0o600 || info.Uid != me.UID {
				t.Errorf("the earlier file has %q, want %q; the file has %q, mode %o and owner %d", seen[:n], tt.want, now,
					info.Mode, info.Uid)
			}
		})
	}
}
