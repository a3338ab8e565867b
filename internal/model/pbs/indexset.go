package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Span is the indexes from First to Last, both included, in steps of Step.
type Span struct{ First, Last, Step int64 }

func (s Span) len() int { return int((s.Last-s.First)/s.Step + 1) }

// IndexSet is a set of array indexes, as spans in rising order that do not overlap. Its methods leave it unchanged.
type IndexSet []Span

// ParseArrayRequest reads "1-9:2,20%4": indexes, then an optional slot limit, which is 0 if absent.
func ParseArrayRequest(text string) (set IndexSet, slotLimit int, err error) {
	list, limit, limited := strings.Cut(text, "%")
	if limited {
		slotLimit, err = strconv.Atoi(strings.TrimSpace(limit))
		if err != nil || slotLimit < 1 || slotLimit > MaxSlotLimit {
			return nil, 0, fmt.Errorf("the slot limit %%%s is not a number from 1 to %d", limit, MaxSlotLimit)
		}
	}
	set, err = ParseIndexSet(list)
	return set, slotLimit, err
}

// ParseIndexSet reads indexes and ranges, joined by commas. They may overlap and come in any order.
func ParseIndexSet(text string) (IndexSet, error) {
	var spans IndexSet
	total := 0
	for part := range strings.SplitSeq(text, ",") {
		span, err := parseSpan(strings.TrimSpace(part))
		if err != nil {
			return nil, fmt.Errorf("%q %w", part, err)
		}
		total += span.len()
		if total > MaxArrayElements {
			return nil, fmt.Errorf("an array may have at most %d elements", MaxArrayElements)
		}
		spans = append(spans, span)
	}
	return unite(spans), nil
}

func parseSpan(text string) (Span, error) {
	bounds, step, stepped := strings.Cut(text, ":")
	first, last, ranged := strings.Cut(bounds, "-")
	if stepped && !ranged {
		return Span{}, errors.New("has a step but no range; write FIRST-LAST, such as 1-500")
	}
	if !ranged {
		last = first
	}
	if !stepped {
		step = "1"
	}
	var numbers [3]int64
	for i, digits := range []string{first, last, step} {
		n, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || n > MaxArrayIndex {
			return Span{}, fmt.Errorf("is not N, N-M or N-M:STEP with numbers up to %d", MaxArrayIndex)
		}
		numbers[i] = int64(n)
	}
	s := Span{numbers[0], numbers[1], numbers[2]}
	if s.Last < s.First || s.Step == 0 {
		return Span{}, errors.New("must rise, in steps of at least 1")
	}
	s.Last -= (s.Last - s.First) % s.Step
	return s, nil
}

// CollectIndexes returns the set of indexes that come in rising order.
func CollectIndexes(indexes iter.Seq[int64]) IndexSet {
	var set IndexSet
	for index := range indexes {
		set = set.growBy(index)
	}
	return set
}

// All yields the indexes in rising order.
func (set IndexSet) All() iter.Seq[int64] { return set.From(0) }

// From yields the indexes that are not below least, in rising order.
func (set IndexSet) From(least int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		start, _ := set.find(least)
		for _, s := range set[start:] {
			skipped := (max(least-s.First, 0) + s.Step - 1) / s.Step
			for index := s.First + skipped*s.Step; index <= s.Last; index += s.Step {
				if !yield(index) {
					return
				}
			}
		}
	}
}

// Ranges is [IndexSet.String] for people and for tools that know no steps: it uses one only where that saves much.
func (set IndexSet) Ranges() string {
	const leastStepped = 16
	var parts []string
	var loose []int
	for i, s := range set {
		if s.len() < leastStepped {
			for index := range set[i : i+1].All() {
				loose = append(loose, int(index))
			}
			continue
		}
		parts, loose = append(parts, formatRanges(loose), set[i:i+1].String()), nil
	}
	parts = append(parts, formatRanges(loose))
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ",")
}

// Len returns the number of indexes.
func (set IndexSet) Len() int {
	n := 0
	for _, s := range set {
		n += s.len()
	}
	return n
}

func (set IndexSet) find(index int64) (int, bool) {
	i, _ := slices.BinarySearchFunc(set, index, func(s Span, index int64) int { return cmp.Compare(s.Last, index) })
	return i, i < len(set) && index >= set[i].First && (index-set[i].First)%set[i].Step == 0
}

// Contains reports whether index is in the set.
func (set IndexSet) Contains(index int64) bool {
	_, found := set.find(index)
	return found
}

// Without returns the set less one index.
func (set IndexSet) Without(index int64) IndexSet {
	i, found := set.find(index)
	if !found {
		return set
	}
	s := set[i]
	rest := slices.DeleteFunc(IndexSet{{s.First, index - s.Step, s.Step}, {index + s.Step, s.Last, s.Step}},
		func(s Span) bool { return s.Last < s.First })
	return slices.Concat(set[:i], rest, set[i+1:])
}

// String writes the set as [ParseIndexSet] reads it: "1-9:2,20".
func (set IndexSet) String() string {
	parts := make([]string, len(set))
	for i, s := range set {
		switch {
		case s.First == s.Last:
			parts[i] = strconv.FormatInt(s.First, 10)
		case s.Step == 1:
			parts[i] = fmt.Sprintf("%d-%d", s.First, s.Last)
		case s.len() == 2:
			parts[i] = fmt.Sprintf("%d,%d", s.First, s.Last)
		default:
			parts[i] = fmt.Sprintf("%d-%d:%d", s.First, s.Last, s.Step)
		}
	}
	return strings.Join(parts, ",")
}

// formatRanges writes rising numbers as Torque does in exec_host: "0-3,6".
func formatRanges(numbers []int) string {
	var parts []string
	for i := 0; i < len(numbers); i++ {
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		part := strconv.Itoa(first)
		if numbers[i] != first {
			part += "-" + strconv.Itoa(numbers[i])
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}
