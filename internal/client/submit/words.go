package submit

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// Word is a word of a directive or, if it has no position, of the command line.
type Word struct {
	Text     string
	Position translate.Position
}

// CommandWords returns the words of a command line.
func CommandWords(args []string) []Word {
	words := make([]Word, len(args))
	for i, arg := range args {
		words[i].Text = arg
	}
	return words
}

// ScriptWords returns the words of a directive in the named file. The error is an [*Error].
func ScriptWords(file string, line pbsscript.Line) ([]Word, error) {
	if line.Err != nil {
		return nil, ScriptError(file, line.Err)
	}
	words := make([]Word, len(line.Words))
	for i, w := range line.Words {
		words[i] = Word{w.Text, Place(file, w.Position)}
	}
	return words, nil
}

// Place returns a position in the named file.
func Place(file string, p pbsscript.Position) translate.Position {
	return translate.Position{File: file, Line: p.Line, Column: p.Column}
}

// ScriptError turns an error of package pbsscript about the named file into an [*Error].
func ScriptError(file string, err error) error {
	return directiveError(err, func(p pbsscript.Position) translate.Position { return Place(file, p) })
}

// Option is an option of another system, or one of its keywords.
type Option struct {
	// Name has its dashes.
	Name     string
	Values   []string
	Position translate.Position
}

// Value returns the first value, or nothing.
func (o Option) Value() string {
	if len(o.Values) == 0 {
		return ""
	}
	return o.Values[0]
}

// String returns the user's words, cut to fit a message.
func (o Option) String() string {
	separator := " "
	switch {
	case len(o.Values) == 0:
		separator = ""
	case strings.HasPrefix(o.Name, "--"):
		separator = "="
	case !strings.HasPrefix(o.Name, "-"):
		separator = " = "
	}
	return text.Shorten(o.Name, maxShownValue) + separator + text.Shorten(strings.Join(o.Values, " "), maxShownValue)
}

// Refuse returns a refusal that quotes the option.
func (o Option) Refuse(status int, format string, args ...any) *Error {
	e := errorAt(status, o.Position, "%v: %s", o, fmt.Sprintf(format, args...))
	e.Subject, e.Attribute = o.String(), o.Name
	return e
}

// OptionTable says which options a system has. Their names may have several letters.
type OptionTable struct {
	// Values returns how many words follow the option of that name.
	Values func(name string) (count int, known bool)
	// Attached is set if a value may touch its option, as in -n12 and --time=5.
	Attached bool
}

// OptionFault is the kind of an [OptionError].
type OptionFault int

// The faults.
const (
	UnknownOption OptionFault = iota + 1
	MissingValue
	TypographicDash
)

// OptionError is a word that cannot be read as an option.
type OptionError struct {
	Kind OptionFault
	Word Word
}

func (e *OptionError) Error() string { return e.Refusal(StatusUsage).Error() }

// Refusal returns the error with an exit status.
func (e *OptionError) Refusal(status int) *Error {
	why := "there is no such option"
	switch e.Kind {
	case MissingValue:
		why = "a value is missing"
	case TypographicDash:
		why = "it starts with a typographic dash, such as an en dash; type a plain hyphen"
	default:
	}
	name := text.Shorten(e.Word.Text, maxShownValue)
	return &Error{Status: status, Text: name + ": " + why, Position: e.Word.Position, Subject: name, Attribute: name}
}

// Parse reads options up to the first word that is none, with which rest starts. The error is an [*OptionError].
func (t OptionTable) Parse(words []Word) (options []Option, rest []Word, err error) {
	for len(words) > 0 {
		word := words[0]
		first, size := utf8.DecodeRuneInString(word.Text)
		if len(word.Text) > size && getopt.IsTypographicDash(first) {
			return options, words, &OptionError{TypographicDash, word}
		}
		if len(word.Text) < 2 || first != '-' || word.Text == "--" {
			break
		}
		o, count, known := t.find(word)
		switch {
		case !known:
			return options, words, &OptionError{UnknownOption, word}
		case count >= len(words):
			return options, words, &OptionError{MissingValue, word}
		}
		for _, value := range words[1 : 1+count] {
			o.Values = append(o.Values, value.Text)
		}
		options, words = append(options, o), words[1+count:]
	}
	return options, words, nil
}

// find returns the option that a word starts, and how many more words it needs.
func (t OptionTable) find(word Word) (o Option, count int, known bool) {
	o = Option{Name: word.Text, Position: word.Position}
	if count, known := t.Values(o.Name); known || !t.Attached {
		return o, count, known
	}
	if strings.HasPrefix(word.Text, "--") {
		name, value, _ := strings.Cut(word.Text, "=")
		o.Name, o.Values = name, []string{value}
		_, known = t.Values(name)
		return o, 0, known
	}
	o.Name, o.Values = word.Text[:2], []string{word.Text[2:]}
	count, known = t.Values(o.Name)
	return o, count - 1, known && count > 0
}
