package pbs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

// A range holds what its parts hold, each counted out by itself.
func FuzzArrayRequest(f *testing.F) {
	for _, seed := range []string{
		"1-9:2,20%4", "5,3, 4-6,0-10:5", "2147483647", "0-1000000", "1-2:0", "7%0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, limit, err := ParseArrayRequest(text)
		if err != nil {
			return
		}
		if set.Len() < 1 || set.Len() > MaxArrayElements || limit < 0 {
			t.Fatalf("%d elements, %d at a time", set.Len(), limit)
		}
		if set.Len() > 2000 {
			return
		}
		list, _, _ := strings.Cut(text, "%")
		counted := map[int64]bool{}
		for part := range strings.SplitSeq(list, ",") {
			span, _ := parseSpan(strings.TrimSpace(part))
			for index := span.First; index <= span.Last; index += span.Step {
				counted[index] = true
			}
		}
		if diff := gocmp.Diff(slices.Sorted(maps.Keys(counted)), slices.Collect(set.All())); diff != "" {
			t.Fatalf("(-counted +parsed):\n%s", diff)
		}
		for index := range counted {
			rest := set.Without(index)
			if !set.Contains(index) || set.Contains(index+1) != counted[index+1] || rest.Contains(index) ||
				rest.Len() != len(counted)-1 {
				t.Fatalf("%v without %d is %v", set, index, rest)
			}
		}
	})
}

// What qstat shows of a dependency, qalter takes back unchanged.
func FuzzDepends(f *testing.F) {
	for _, seed := range []string{
		"afterok:1:2.head,afteranyarray:3[][2],on:1", "before:4[7]@h, AFTERSTARTARRAY:5[].h[3]", "afterok", "beforeok:1[][2]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseDepends(text)
		shown := d.Format(func(id ID) string { return id.On("head") })
		if err != nil || shown == "" {
			return
		}
		again, err := parseDepends(shown)
		d.Cleared = nil
		for _, list := range [][]Dependency{d.After, d.Before, again.After, again.Before} {
			slices.SortFunc(list, func(a, b Dependency) int {
				return cmp.Or(cmp.Compare(a.Event, b.Event), a.Job.Compare(b.Job), a.Count-b.Count)
			})
		}
		if diff := gocmp.Diff(d, again); err != nil || diff != "" {
			t.Errorf("shown as %q, which gives %v (-written +shown):\n%s", shown, err, diff)
		}
	})
}
