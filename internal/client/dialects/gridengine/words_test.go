package gridengine

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// The words in testdata must never be written anew: every later release has to read them as they are.
func TestStoredWordsAreRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/words1.json")
	if err != nil {
		t.Fatal(err)
	}
	got, _ := WordsOf(api.Attributes{
		{Name: pbs.AttrDialect, Value: pbs.GridEngineDialect}, {Name: pbs.AttrDialectWords, Value: api.Text(stored)},
	})
	want := Words{
		Version: 1, Script: "/opt/bin/align", Binary: true,
		Hard: Requests{Resources: []Resource{{Name: "h_rt", Value: "3600"}}, Queues: []string{"long@n1"}},
		Soft: Requests{Resources: []Resource{{Name: "fast", Value: "TRUE"}}, Queues: []string{"short"}},
		PE:   "sm*", Slots: "2-4", GrantedPE: "smp",
		Dir: "/work", Stdin: "in", Stdout: "out.$JOB_ID", Stderr: "err", Shell: "/bin/bash",
		Reserve: true, Restart: "y", Binding: "linear:2", Context: []string{"step=2"},
		Predecessors: []string{"first", "7"}, TaskPredecessors: []string{"8"},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Requests{}, Resource{})); diff != "" {
		t.Errorf("the words (-want +got):\n%s", diff)
	}
}
