package importer

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	maxSubjectBytes = 120
	maxLineBytes    = 1000
	// maxRepeatsShown bounds the further lines that one finding lists.
	maxRepeatsShown = 8
)

// place is a line of a file. A line of zero stands for the whole file, and the zero value for no file.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return p.file + ":" + strconv.Itoa(p.line)
}

// remark is what a finding says of a file.
type remark struct {
	file, subject, reason string
	level                 translate.Level
}

// findings keeps one finding for a remark that many lines earn, as each node of a dump does.
type findings struct {
	remarks []remark
	lines   map[remark][]int
}

func (f *findings) note(at place, level translate.Level, subject, reason string) {
	if f.lines == nil {
		f.lines = map[remark][]int{}
	}
	r := remark{at.file, text.Shorten(subject, maxSubjectBytes), reason, level}
	lines := f.lines[r]
	if lines == nil {
		f.remarks = append(f.remarks, r)
	}
	if lines == nil || lines[len(lines)-1] != at.line {
		f.lines[r] = append(lines, at.line)
	}
}

// text gives a line for each finding, file by file and in the order of the lines.
func (f *findings) text() []string {
	rank := map[string]int{}
	for i, r := range slices.Backward(f.remarks) {
		rank[r.file] = i
	}
	slices.SortStableFunc(f.remarks,
		func(a, b remark) int { return cmp.Or(rank[a.file]-rank[b.file], f.lines[a][0]-f.lines[b][0]) })
	var text []string
	for _, r := range f.remarks {
		lines := f.lines[r]
		line := fmt.Sprintf("%s: %s: %s%s", r.subject, r.level, r.reason, repeats(lines[1:]))
		if r.file != "" {
			line = place{r.file, lines[0]}.String() + ": " + line
		}
		text = append(text, commentText(line))
	}
	return text
}

func repeats(lines []int) string {
	if len(lines) == 0 {
		return ""
	}
	var shown []string
	for _, n := range lines[:min(len(lines), maxRepeatsShown)] {
		shown = append(shown, strconv.Itoa(n))
	}
	if rest := len(lines) - len(shown); rest > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", rest))
	}
	return " (also at line " + strings.Join(shown, ", ") + ")"
}

// commentText keeps an old file's text from ending a comment or steering a terminal.
func commentText(line string) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text.Shorten(line, maxLineBytes)), `\ `)
}

// settingsIn yields each line that holds more than a comment, without the comment.
func settingsIn(path, text string) iter.Seq2[place, string] {
	return func(yield func(place, string) bool) {
		for i, line := range strings.Split(text, "\n") {
			line, _, _ = strings.Cut(line, "#")
			line = strings.TrimSpace(line)
			if line != "" && !yield(place{path, i + 1}, line) {
				return
			}
		}
	}
}

// joinContinued moves each line that a backslash continues up to the line before, and keeps the numbers of the rest.
func joinContinued(text string) string {
	var joined strings.Builder
	moved := 0
	for line := range strings.SplitSeq(text, "\n") {
		if start, continues := strings.CutSuffix(strings.TrimSpace(line), `\`); continues && !strings.Contains(start, "#") {
			joined.WriteString(start + " ")
			moved++
			continue
		}
		joined.WriteString(line + strings.Repeat("\n", moved+1))
		moved = 0
	}
	return joined.String()
}

// firstWord cuts a line at its first blank.
func firstWord(line string) (word, rest string) {
	line = strings.TrimSpace(line)
	if i := strings.IndexFunc(line, unicode.IsSpace); i >= 0 {
		return line[:i], strings.TrimSpace(line[i:])
	}
	return line, ""
}

func (im *importer) report() []string {
	report := append(im.Sources.describe(), im.Target.describe())
	if im.next.number > 0 {
		report = append(report, fmt.Sprintf("Job numbers go on from %d, going by %s.", im.next.number, im.next.from))
	}
	if len(im.Sources.paths[Accounting]) > 0 {
		report = append(report, "Past use for fair share is not in the script: load it with pbsgate import usage DIR.")
	}
	report = append(report, im.mauiVerdict()...)
	for i, line := range report {
		report[i] = commentText(line)
	}
	return append(append(report, fmt.Sprintf("Findings: %d", len(im.remarks))), im.text()...)
}
