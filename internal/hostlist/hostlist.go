// Package hostlist reads Slurm's compressed lists of hosts, such as "n[01-03,7],gpu1".
package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

// maxHosts is above the size of any cluster.
const maxHosts = 1 << 20

// Expand returns the hosts in the list's order.
func Expand(list string) ([]string, error) {
	var hosts []string
	for rest := list; rest != ""; {
		names := []string{""}
		for rest != "" && rest[0] != ',' {
			var endings []string
			var err error
			if endings, rest, err = piece(rest); err == nil && len(hosts)+len(names)*len(endings) > maxHosts {
				err = strconv.ErrRange
			}
			if err != nil {
				return nil, fmt.Errorf("%q is not a list of hosts: %w", list, err)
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
func piece(text string) (choices []string, rest string, err error) {
	if text[0] != '[' {
		end := strings.IndexAny(text+",", "[,")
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
		if !closed || firstErr != nil || lastErr != nil || last < first || uint64(len(choices))+last-first > maxHosts {
			return nil, "", strconv.ErrSyntax
		}
		for n := first; n <= last; n++ {
			choices = append(choices, fmt.Sprintf("%0*d", len(low), n))
		}
	}
	return choices, rest, nil
}
