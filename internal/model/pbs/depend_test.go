package pbs

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func parseDepends(text string) (d Depends, err error) {
	err = DependReader{}.Add(&d, text)
	return d, err
}

func TestParseDepends(t *testing.T) {
	one, array := ID{1, Plain}, ID{3, WholeArray}
	for text, want := range map[string]Depends{
		"afterok:1:2[4].head":      {After: []Dependency{{Event: OnSuccess, Job: one}, {Event: OnSuccess, Job: ID{2, 4}}}},
		"AfterNotOK: 1 , on:2":     {After: []Dependency{{Event: OnFailure, Job: one}}, On: 2},
		"afteranyarray:3[][2].h":   {After: []Dependency{{Event: OnEnd, Job: array, Count: 2}}},
		"afterstartarray:3[].h[5]": {After: []Dependency{{Event: OnStart, Job: array, Count: 5}}},
		"before:1,afterok":         {Before: []Dependency{{Event: OnStart, Job: one}}, Cleared: []Event{OnSuccess}},
	} {
		got, err := parseDepends(text)
		testbed.Check(t, err)
		testbed.Equal(t, text, want, got)
	}
	for _, text := range []string{
		"", "afterok:", "afterok::1", "afterok:x", "syncwith:1", "afterwards:1", "on", "on:-1", "afterok:3[][0]",
		"afterok:3.h[][1]",
	} {
		if got, err := parseDepends(text); err == nil {
			t.Errorf("parseDepends(%q) = %v, want an error", text, got)
		}
	}
}

func TestPrintedDependenciesAreReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		d := Dependency{
			Event: []Event{OnStart, OnSuccess, OnFailure, OnEnd}[random.IntN(4)],
			Job:   ID{random.Int64N(99), WholeArray + random.Int64N(4)},
		}
		if d.Job.Index == WholeArray {
			d.Count = random.IntN(3)
		}
		want := Depends{After: []Dependency{d}, Before: []Dependency{d}, On: random.IntN(3)}
		text := want.Format(func(id ID) string { return id.On("head") })
		got, err := parseDepends(text)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Fatalf("%s: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestJudge(t *testing.T) {
	for _, tt := range []struct {
		name          string
		dependency    Dependency
		tally         Tally
		met, possible bool
	}{
		{"afterok waits for the end", Dependency{Event: OnSuccess}, Tally{Total: 1, Started: 1}, false, true},
		{"one failed element rules out afterok", Dependency{Event: OnSuccess}, Tally{Total: 3, Failed: 1}, false, false},
		{"a count forgives the others", Dependency{Event: OnSuccess, Count: 2}, Tally{Total: 3, Succeeded: 2, Failed: 1},
			true, true},
		{"a dropped job has not failed", Dependency{Event: OnFailure}, Tally{Total: 1, Dropped: 1}, false, false},
		{"a dropped job has ended", Dependency{Event: OnEnd}, Tally{Total: 1, Dropped: 1}, true, true},
		{"a job deleted in the queue never starts", Dependency{Event: OnStart}, Tally{Total: 1, Failed: 1}, false, false},
	} {
		if met, possible := tt.dependency.Judge(tt.tally); met != tt.met || possible != tt.possible {
			t.Errorf("%s: met %v, possible %v", tt.name, met, possible)
		}
	}
}
