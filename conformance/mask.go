package conformance

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A shorter job number is masked only where it is plainly one, since it could as well be a count or an exit status.
const unmistakableDigits = 4

// timePattern matches the forms of date(1), qstat and ISO 8601.
const timePattern = `\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun) [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d( [AP]M)?` +
	`( [A-Z+\d-]{3,5})? \d{4}\b` +
	`|\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?`

type replacement struct {
	pattern *regexp.Regexp
	with    string
}

// masker returns a function that hides what differs from run to run and from cluster to cluster.
// dir is the case's folder, and ids is what qsub printed.
func (s *site) masker(dir, ids string) func(string) string {
	var all []replacement
	add := func(pattern, with string) {
		all = append(all, replacement{regexp.MustCompile(strings.ToValidUTF8(pattern, "\uFFFD")), with})
	}
	add(regexp.QuoteMeta(dir+"/work"), "<WORK>")
	add(regexp.QuoteMeta(dir), "<CASE>")
	if len(s.home) > 1 {
		add(regexp.QuoteMeta(s.home)+`\b`, "<HOME>")
	}
	add(timePattern, "<TIME>")
	hosts := []string{s.server, s.host}
	for _, n := range s.nodes {
		hosts = append(hosts, n.name)
	}
	for _, host := range hosts {
		short, _, _ := strings.Cut(host, ".")
		hosts = append(hosts, short)
	}
	add(anyWord(hosts...), "<HOST>")
	// One mask for both, since a user's group has the user's name on one cluster and not on the next.
	add(anyWord(s.user, s.group), "<USER>")
	for i, number := range jobNumbers(ids) {
		job := fmt.Sprintf("<JOB%d>", i+1)
		add(`\b`+number+`(\[\d*\]|\.<HOST>)`, job+"${1}")
		add(`(\.[oe]|\b[Jj]ob |\bJob Id: )`+number+`\b`, "${1}"+job)
		if len(number) >= unmistakableDigits {
			add(`\b`+number+`\b`, job)
		}
	}
	// The padding of a column depends on the length of what was masked.
	add(`(<[A-Z]+\d*>) {2,}`, "${1}  ")
	return func(line string) string {
		for _, r := range all {
			line = r.pattern.ReplaceAllString(line, r.with)
		}
		return strings.ToValidUTF8(line, "\uFFFD")
	}
}

// anyWord returns a pattern for the words, the longest first.
func anyWord(words ...string) string {
	slices.SortFunc(words, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	choices := []string{`[^\s\S]`} // matches nothing
	for _, word := range words {
		if word != "" {
			choices = append(choices, regexp.QuoteMeta(word))
		}
	}
	return `\b(?:` + strings.Join(choices, "|") + `)\b`
}

// jobNumbers returns the number of each job, in the order of submission.
func jobNumbers(ids string) []string {
	var numbers []string
	for id := range strings.Lines(ids) {
		number := id[:len(id)-len(strings.TrimLeft(id, "0123456789"))]
		if number != "" && !slices.Contains(numbers, number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
