package node

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestOnlyAJobThatMayHaveRunIsLost(t *testing.T) {
	for claimed, want := range map[bool]backends.Phase{false: backends.Failed, true: backends.Lost} {
		dir, k := t.TempDir(), link.Key{Job: 1, Try: 1}
		s, openErr := spool.Open(dir)
		runDir, runDirErr := s.NewRunDir()
		d, a := &daemon{Options: Options{Log: zerolog.Nop()}, spool: s}, &attempt{record: s.Record(k), runDir: runDir}
		traces := spool.Traces{Cookie: dir, TmpDir: filepath.Join(dir, "tmp")}
		err := errors.Join(openErr, runDirErr, a.record.Offer(runDir, traces))
		if claimed {
			err = errors.Join(err, a.record.Claim(runDir), os.WriteFile(runDir.File("stdout"), []byte("text"), 0o600))
		}
		testbed.Check(t, errors.Join(err, d.openUndelivered()))
		if got := d.salvage(a, k); got.Phase != want || strings.Contains(got.Notes, "/1.0.1.stdout") != claimed {
			t.Errorf("with claimed = %t the verdict is %+v, want %s", claimed, got, want)
		}
	}
}
