package pbsscript

import (
	"bytes"
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/alecthomas/participle/v2"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
)

// directive is the text after a prefix, with its continuation lines joined.
type directive struct {
	text     []byte
	segments []segment
}

// segment says where the text from an offset on came from.
type segment struct {
	offset int
	origin Position
}

func (d *directive) position(offset int) Position {
	s := d.segments[sort.Search(len(d.segments), func(i int) bool { return d.segments[i].offset > offset })-1]
	return Position{s.origin.Line, s.origin.Column + offset - s.offset}
}

// readDirective reads the directive that starts on the current line.
func (s *scanner) readDirective() error {
	d, err := s.joinLines(s.cutIndentedPrefix, continues)
	if err != nil {
		return err
	}
	words, comment, err := d.words()
	if err != nil {
		return err
	}
	if err := s.readOptions(d, words); err != nil {
		return err
	}
	if holdsOption(d.text[comment:]) {
		s.remark(Remark{CommentedOption, string(d.text[comment:]), d.position(comment)})
	}
	return nil
}

// maxHashValues bounds how often one directive is read.
const maxHashValues = 16

// words returns the directive's words, and the offset of its comment or end. A word such as #abc starts no comment
// where an option needs its value.
func (d *directive) words() (words []word, comment int, err error) {
	masked := bytes.Clone(d.text)
	for tries := 0; ; tries++ {
		words, comment, err = d.split(masked)
		if err != nil {
			return nil, 0, err
		}
		for _, w := range words {
			if d.text[w.Pos.Offset] == '#' {
				w.Pieces[0].Plain = "#" + w.Pieces[0].Plain[1:]
			}
		}
		if tries == maxHashValues || !startsValue(d.text[comment:]) || !lacksValue(words) {
			return words, comment, nil
		}
		masked[comment] = '_'
	}
}

func (d *directive) split(text []byte) (words []word, comment int, err error) {
	if words, ok := plainWords(string(text)); ok {
		if blank := bytes.Index(text, []byte(" #")); blank >= 0 {
			return words, blank + 1, nil
		}
		return words, len(text), nil
	}
	parsed, err := sentenceGrammar().ParseBytes("", text)
	if err != nil {
		offset := 0
		if syntax, ok := errors.AsType[participle.Error](err); ok {
			offset = syntax.Position().Offset
		}
		const reason = `this quote is never closed; close it, or put \ before it, or # before a comment`
		return nil, 0, &Error{Position: d.position(offset), Reason: reason}
	}
	return parsed.Words, len(text) - len(strings.TrimLeft(parsed.Comment, blanks)), nil
}

// startsValue reports whether a comment's first word is more than its marks.
func startsValue(comment []byte) bool {
	rest := bytes.TrimLeft(comment, "#")
	return len(rest) > 0 && len(bytes.TrimLeft(rest, blanks)) == len(rest)
}

// lacksValue reports whether the last word is an option that needs one more.
func lacksValue(words []word) bool {
	const next = "value"
	options, _, err := getopt.Parse(OptionSpec, append(textsOf(words), next))
	return err == nil && len(options) > 0 && options[len(options)-1].ValueWord == len(words)
}

func holdsOption(comment []byte) bool {
	for field := range bytes.FieldsSeq(comment) {
		if len(field) > 1 && field[0] == '-' && field[1] != ':' && strings.IndexByte(OptionSpec, field[1]) >= 0 {
			return true
		}
	}
	return false
}

func textsOf(words []word) []string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text()
		// Windows-1252 has the en dash as one byte.
		if rest, found := strings.CutPrefix(texts[i], "\x96"); found {
			texts[i] = "\u2013" + rest
		}
	}
	return texts
}

// cutIndentedPrefix returns the whole line if it has no prefix.
func (s *scanner) cutIndentedPrefix(line []byte) ([]byte, bool) {
	if text, prefixed := s.cutPrefix(bytes.TrimLeft(line, blanks)); prefixed {
		return text, true
	}
	return line, false
}

// joinLines reads the directive that starts on the current line. A line that continues it may repeat the prefix.
func (s *scanner) joinLines(cutPrefix func([]byte) ([]byte, bool), continues func([]byte) bool) (*directive, error) {
	d := &directive{}
	for {
		rest, at := s.unindented()
		text, prefixed := cutPrefix(s.line)
		if !prefixed && len(rest) > 0 && rest[0] != '#' {
			s.continuations = append(s.continuations, s.start)
		}
		s.directiveBytes += len(s.line) + 1
		if s.directiveBytes > maxDirectiveBytes {
			return nil, &Error{
				Position: at,
				Reason:   fmt.Sprintf("the directives are longer than %d bytes in all", maxDirectiveBytes),
			}
		}
		d.segments = append(d.segments, segment{len(d.text), Position{s.number, len(s.line) - len(text) + 1}})
		d.text = append(d.text, text...)
		if !continues(text) {
			return d, nil
		}
		d.text = d.text[:len(d.text)-1]
		if !s.advance() {
			return d, nil
		}
	}
}

// continues reports whether a line ends in a backslash that is neither escaped nor part of a comment.
func continues(line []byte) bool {
	if (len(line)-len(bytes.TrimRight(line, `\`)))%2 == 0 {
		return false
	}
	parsed, err := sentenceGrammar().ParseBytes("", line)
	return err != nil || parsed.Comment == ""
}

func (s *scanner) readOptions(d *directive, words []word) error {
	place := func(i int) Position { return d.position(words[i].Pos.Offset) }
	texts := textsOf(words)
	options, operands, err := getopt.Parse(OptionSpec, texts)
	if bad, ok := errors.AsType[*getopt.Error](err); ok {
		return &Error{Position: place(bad.Word), Reason: bad.Reason, Option: texts[bad.Word]}
	}
	stray := make([]bool, len(words)+1)
	for _, operand := range operands {
		stray[operand.Word] = true
	}
	for _, o := range options {
		option := Option{Letter: o.Letter, Value: o.Value, Position: place(o.ValueWord)}
		lead := 0
		if o.Value != "" {
			lead = len(texts[o.ValueWord]) - len(o.Value)
		}
		option.Position.Column += lead
		if strings.IndexByte("lvWM", o.Letter) >= 0 {
			option.Value = words[o.ValueWord].listText()[lead:]
			option.Value = joinList(option, words[o.ValueWord+1:], stray[o.ValueWord+1:])
		}
		s.script.Options = append(s.script.Options, option)
	}
	for i := 0; i < len(words); i++ {
		first := i
		for stray[i] {
			i++
		}
		if i > first {
			s.remark(Remark{StrayWords, strings.Join(texts[first:i], " "), place(first)})
		}
	}
	return nil
}

// joinList mends a list that blanks have torn apart, as in "-l nodes = 1, mem=1gb walltime=60". It returns the
// whole value, and clears the marks of the stray words that it has used.
func joinList(o Option, words []word, stray []bool) string {
	var value strings.Builder
	value.WriteString(o.Value)
	for i := 0; stray[i]; i++ {
		next := words[i].listText()
		assigns := strings.Contains(next, "=") || stray[i+1] && strings.HasPrefix(words[i+1].text(), "=")
		switch sofar := value.String(); {
		case sofar == "" || next == "":
			return sofar
		case strings.HasSuffix(sofar, "=") && assigns && o.Letter == 'v':
			value.WriteByte(',')
		case strings.ContainsAny(sofar[len(sofar)-1:]+next[:1], ",="),
			o.Letter != 'v' && strings.ContainsAny(sofar[len(sofar)-1:]+next[:1], ":+"):
		case o.Letter == 'l' && strings.HasPrefix(next, "ppn="):
			value.WriteByte(':')
		case assigns && o.Letter != 'M':
			value.WriteByte(',')
		default:
			return sofar
		}
		value.WriteString(next)
		stray[i] = false
	}
	return value.String()
}
