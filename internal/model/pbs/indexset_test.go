package pbs

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// randomSet returns a parsed set, and the same indexes as a sorted list.
func randomSet(t *testing.T, random *rand.Rand) (IndexSet, []int64) {
	var parts []string
	var indexes []int64
	for range 1 + random.IntN(4) {
		first, length, step := random.Int64N(30), random.Int64N(15), 1+random.Int64N(4)
		parts = append(parts, fmt.Sprintf("%d-%d:%d", first, first+length, step))
		for index := first; index <= first+length; index += step {
			indexes = append(indexes, index)
		}
	}
	set, err := ParseIndexSet(strings.Join(parts, ","))
	testbed.Check(t, err)
	slices.Sort(indexes)
	return set, slices.Compact(indexes)
}

func TestIndexSetActsLikeAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	check := func(what string, set IndexSet, want func(int64) bool) {
		var indexes []int64
		for index := range int64(50) {
			if set.Contains(index) != want(index) {
				t.Fatalf("%s: %v is wrong about %d", what, set, index)
			} else if want(index) {
				indexes = append(indexes, index)
			}
		}
		if diff := cmp.Diff(indexes, slices.Collect(set.All()), cmpopts.EquateEmpty()); diff != "" ||
			set.Len() != len(indexes) {
			t.Fatalf("%s: %v has length %d (-want +got):\n%s", what, set, set.Len(), diff)
		}
	}
	for range 300 {
		a, inA := randomSet(t, random)
		b, inB := randomSet(t, random)
		shared, rest := a.Split(b)
		gone := random.Int64N(40)
		check("union", a.Union(b), func(i int64) bool { return slices.Contains(inA, i) || slices.Contains(inB, i) })
		check("shared", shared, func(i int64) bool { return slices.Contains(inA, i) && slices.Contains(inB, i) })
		check("rest", rest, func(i int64) bool { return slices.Contains(inA, i) && !slices.Contains(inB, i) })
		check("without", a.Without(gone), func(i int64) bool { return slices.Contains(inA, i) && i != gone })
		check("the set itself, afterwards", a, func(i int64) bool { return slices.Contains(inA, i) })
	}
}

func TestArrayRequest(t *testing.T) {
	set, limit, err := ParseArrayRequest("1-10:2%4")
	if diff := cmp.Diff(IndexSet{{1, 9, 2}}, set); diff != "" || limit != 4 || err != nil {
		t.Errorf("got limit %d, error %v (-want +got):\n%s", limit, err, diff)
	}
	for _, text := range []string{"", "a", "5-1", "1-", "-1", "1,,2", "1-5:0", "1-3%0", "1%", "0-1000000", "2147483648"} {
		if set, _, err := ParseArrayRequest(text); err == nil {
			t.Errorf("ParseArrayRequest(%q) = %v, want an error", text, set)
		}
	}
}

func TestFormatRanges(t *testing.T) {
	if got := formatRanges([]int{0, 1, 2, 4, 6, 7}); got != "0-2,4,6-7" {
		t.Errorf("got %q", got)
	}
}
