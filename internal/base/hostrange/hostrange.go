// Package hostrange expands lists of host names with ranges, such as "n[01-03,7],gpu1", which Slurm and Moab share.
package hostrange

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	maxNameBytes = 255
	maxDigits    = 20
)

// Expand returns the hosts in the list's order. It fails as soon as there are more than most.
func Expand(list string, most int) ([]string, error) {
	var hosts []string
	for rest := list; rest != ""; {
		names := []string{""}
		for rest != "" && rest[0] != ',' {
			var endings []string
			var err error
			endings, rest, err = piece(rest, most)
			if err == nil && (len(hosts)+len(names)*len(endings) > most || longest(names)+longest(endings) > maxNameBytes) {
				err = strconv.ErrRange
			}
			if err != nil {
				return nil, fmt.Errorf("%.200q is not a list of hosts: %w", list, err)
			}
			names = product(names, endings)
		}
		if names[0] != "" {
			hosts = append(hosts, names...)
		}
		rest = strings.TrimPrefix(rest, ",")
	}
	return hosts, nil
}

func longest(names []string) (length int) {
	for _, name := range names {
		length = max(length, len(name))
	}
	return length
}

func product(starts, endings []string) []string {
	names := make([]string, 0, len(starts)*len(endings))
	for _, start := range starts {
		for _, ending := range endings {
			names = append(names, start+ending)
		}
	}
	return names
}

// piece reads plain text, or one pair of brackets.
func piece(text string, most int) (choices []string, rest string, err error) {
	if text[0] != '[' {
		end := strings.IndexAny(text, "[,")
		if end < 0 {
			end = len(text)
		}
		return []string{text[:end]}, text[end:], nil
	}
	ranges, rest, closed := strings.Cut(text[1:], "]")
	for span := range strings.SplitSeq(ranges, ",") {
		low, high, ranged := strings.Cut(span, "-")
		if !ranged {
			high = low
		}
		first, firstErr := strconv.ParseUint(low, 10, 32)
		last, lastErr := strconv.ParseUint(high, 10, 32)
		if !closed || firstErr != nil || lastErr != nil || last < first || len(low) > maxDigits ||
			uint64(len(choices))+last-first > uint64(most) {
			return nil, "", strconv.ErrSyntax
		}
		for n := first; n <= last; n++ {
			choices = append(choices, fmt.Sprintf("%0*d", len(low), n))
		}
	}
	return choices, rest, nil
}
