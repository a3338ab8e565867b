package node

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/jobenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAJobThatMayHaveRunIsLost(t *testing.T) {
	for _, tt := range []struct {
		name            string
		adopted, script bool
		want            backends.Phase
	}{
		{"its daemon died before it began", true, false, backends.Withdrawn},
		{"its supervisor died before it began", false, false, backends.Failed},
		{"it had begun", true, true, backends.Lost},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir, k := t.TempDir(), backends.Key{Job: 1, Try: 1}
			s, err := spool.Open(dir)
			must(t, err)
			d, a := &daemon{Options: Options{Log: zerolog.Nop()}, spool: s}, &attempt{folder: s.Folder(k), adopted: tt.adopted}
			// Any file will do for the socket of a supervisor that has gone.
			must(t, a.folder.Create(spool.Traces{Cookie: dir, TmpDir: filepath.Join(dir, "tmp")}, filepath.Join(dir, "version")))
			if tt.script {
				must(t, os.WriteFile(a.folder.File(jobenv.ScriptFile), nil, 0o600))
			}
			got := []backends.Phase{d.salvage(a, k).Phase, d.salvage(a, k).Phase}
			if diff := cmp.Diff([]backends.Phase{tt.want, tt.want}, got); diff != "" {
				t.Errorf("the verdicts of one daemon and the next (-want +got):\n%s", diff)
			}
			must(t, a.folder.Remove())
			if left, _ := filepath.Glob(string(a.folder) + "*"); len(left) > 0 {
				t.Errorf("%q is left after Remove", left)
			}
		})
	}
}
