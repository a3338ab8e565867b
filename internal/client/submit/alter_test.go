package submit

import (
	"errors"
	"slices"
	"testing"
)

func TestPrepareChange(t *testing.T) {
	w := newWorkspace(t, "")
	// The range and the jobs come first, then the settings.
	for args, want := range map[string][]string{
		"-N a 1 -o out -l mem=1gb 2": {"", "1", "2", "Job_Name=a", "Output_Path=@/out", "mem=1gb"},
		"-h n -n y -c enabled 1":     {"", "1", "Hold_Types=n", "node_exclusive=True", "Checkpoint=enabled"},
		"-W depend=afterok 1":        {"", "1", "depend=afterok"},
		"-t %3 1[]":                  {"", "1[]", "slot_limit=3"},
		"-t 2-3 -p 5 1[]":            {"2-3", "1[]", "Priority=5"},
	} {
		w.Args = words(args)
		change, err := PrepareChange(w.Invocation)
		if err != nil {
			t.Fatalf("qalter %s: %v", args, err)
		}
		action := change.Action
		w.check(args, want, slices.Concat([]string{action.Range}, action.Jobs, w.chosen(action.Settings)))
	}
}

func TestPrepareChangeRefuses(t *testing.T) {
	for args, want := range map[string]int{
		"1": StatusUsage, "-N a": StatusUsage, "-p 5000 1": StatusUsage, "-h x 1": StatusUsage, "-t %0 1[]": StatusUsage,
		"-v A=1 1": StatusUsage, "-W block=true 1": StatusUsage, "-l nodes=1,ncpus=2 1": StatusConflict,
	} {
		_, err := PrepareChange(Invocation{Args: words(args), Dir: "/"})
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Status != want {
			t.Errorf("qalter %s: got %v, want status %d", args, err, want)
		}
	}
}
