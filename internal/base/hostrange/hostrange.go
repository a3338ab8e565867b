// Package hostrange expands lists of host names with ranges, such as "n[01-03,7],gpu1", which Slurm and Moab share.
package hostrange

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MaxHosts is the most that an administrator may name at once.
const MaxHosts = 10_000

var (
	errTooMany = errors.New("too many")
	errForm    = errors.New("write ranges as n[01-20,25], from low to high")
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
			switch {
			case errors.Is(err, errTooMany), len(hosts)+len(names)*len(endings) > most:
				return nil, fmt.Errorf("%.200q names too many hosts; the limit is %d", list, most)
			case err != nil:
				return nil, fmt.Errorf("%.200q is not a list of hosts: %w", list, err)
			case longest(names)+longest(endings) > maxNameBytes:
				return nil, fmt.Errorf("%.200q has a name of more than %d bytes", list, maxNameBytes)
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
		low, high = strings.TrimSpace(low), strings.TrimSpace(high)
		first, firstErr := strconv.ParseUint(low, 10, 62)
		last, lastErr := strconv.ParseUint(high, 10, 62)
		if !closed || firstErr != nil || lastErr != nil || last < first || len(low) > maxDigits {
			return nil, "", errForm
		}
		if int64(len(choices))+int64(last-first) >= int64(most) {
			return nil, "", errTooMany
		}
		for n := first; n <= last; n++ {
			choices = append(choices, fmt.Sprintf("%0*d", len(low), n))
		}
	}
	return choices, rest, nil
}
