package header

import (
	"errors"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// Row is one option or keyword of a system whose job is a J.
type Row[J any] struct {
	// Names has the spellings, with blanks between them.
	Names string
	// Values is the number of words that follow an option.
	Values int
	Apply  func(J, submit.Option) Outcome
}

// Table holds a system's options or keywords.
type Table[J any] []Row[J]

// Find returns the row with that spelling.
func (t Table[J]) Find(name string) (Row[J], bool) {
	for _, row := range t {
		for spelling := range strings.FieldsSeq(row.Names) {
			if spelling == name {
				return row, true
			}
		}
	}
	return Row[J]{}, false
}

// Always returns the function of a row that does nothing.
func Always[J any](outcome Outcome) func(J, submit.Option) Outcome {
	return func(J, submit.Option) Outcome { return outcome }
}

// IsOption reports whether the text of a directive starts like an option, or like one that a word processor has had.
func IsOption(text string) bool {
	isFiller := func(r rune) bool { return r == '-' || r == ' ' || getopt.IsTypographicDash(r) }
	text = getopt.WithHyphen(text)
	return strings.HasPrefix(text, "-") && strings.TrimFunc(text, isFiller) != ""
}

// Options returns the options of a directive, which must hold nothing else. The error is a [*submit.Error].
func Options(table submit.OptionTable, file string, line pbsscript.Line) ([]submit.Option, error) {
	words, err := submit.ScriptWords(file, line)
	if err != nil {
		return nil, err
	}
	options, rest, err := table.Parse(words)
	if bad, ok := errors.AsType[*submit.OptionError](err); ok {
		return nil, bad.Refusal(submit.StatusUsage)
	}
	if len(rest) > 0 {
		stray := submit.Option{Name: rest[0].Text, Position: rest[0].Position}
		return nil, stray.Refuse(submit.StatusUsage,
			"this word belongs to no option; quote a value that holds blanks, and put # before a comment")
	}
	return options, nil
}

// NoteLate leaves a finding for each directive below the first command, of a system that does not read those.
// So many were read above it.
func (j *Job) NoteLate(syntax pbsscript.Syntax, script submit.Script, read int) {
	syntax.WholeFile = true
	lines, _, err := syntax.Lines(script.Text)
	if err != nil {
		return // Lines that are not read are no cause for a refusal.
	}
	last := submit.FirstHereDocument(script.Text)
	why := translate.LateDirective.Because("directives are read only up to the first command").
		Advise("move this line above it")
	for _, line := range lines[read:] {
		if text := strings.TrimSpace(line.Text); line.Position.Line <= last && IsOption(text) {
			j.Note(submit.Option{Name: text, Position: submit.Place(script.Name, line.Position)}, translate.Ignored, why)
		}
	}
}
