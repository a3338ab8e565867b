package report

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	context = 3 // equal lines shown beside a change
	gap     = "…"
)

// Diff compares two texts line by line, in the form of [Difference.Diff].
func Diff(want, got string) []string {
	before, after := slices.Collect(strings.Lines(want)), slices.Collect(strings.Lines(got))
	var diff []string
	next := 0
	for _, change := range lcs.DiffLines(before, after) {
		diff = slices.Concat(diff, equal(before[next:change.Start], len(diff) > 0, true),
			signed("-", before[change.Start:change.End]), signed("+", after[change.ReplStart:change.ReplEnd]))
		next = change.End
	}
	return append(diff, equal(before[next:], true, false)...)
}

// equal keeps the lines that are near a change.
func equal(lines []string, afterChange, beforeChange bool) []string {
	var head, tail int
	if afterChange {
		head = context
	}
	if beforeChange {
		tail = context
	}
	if len(lines) <= head+tail+1 {
		return signed(" ", lines)
	}
	return slices.Concat(signed(" ", lines[:head]), []string{gap}, signed(" ", lines[len(lines)-tail:]))
}

func signed(sign string, lines []string) []string {
	shown := make([]string, len(lines))
	for i, line := range lines {
		text, whole := strings.CutSuffix(line, "\n")
		switch {
		case !whole:
			text += " (no line break)"
		case sign != " " && strings.TrimRight(text, " \t") != text:
			text += "(end of line)"
		}
		shown[i] = sign + text
	}
	return shown
}
