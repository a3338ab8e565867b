package pbsscript

import (
	"bytes"
	"errors"
	"strings"

	"github.com/alecthomas/participle/v2"

	"github.com/pbsgate/pbsgate/internal/base/text"
)

// Syntax is how another batch system writes its directives.
type Syntax struct {
	// Prefixes start a directive. An empty one makes every line a directive.
	Prefixes []string
	// WholeFile is set if directives count after the first command too.
	WholeFile bool
	// Indented is set if blanks may come before the prefix.
	Indented bool
	// Gap is set if blanks may follow the prefix's first character, as in "# @".
	Gap bool
	// Continued is set if a backslash at the end of a line joins the next one to it.
	Continued bool
	// HashAnywhere is set if # starts a comment inside a word or quotes too.
	HashAnywhere bool
	// Escapes is set if a backslash protects the character after it.
	Escapes bool
}

// Word is a word of a directive, without its quotes.
type Word struct {
	Text     string
	Position Position
}

// Line is one directive.
type Line struct {
	// Text is what follows the prefix, with the lines that continue it. Position is that of the prefix.
	Text     string
	Position Position
	// Words is empty if Err is set, which it is if a quote is left open.
	Words []Word
	Err   *Error
}

// Lines returns a script's directives, and the text to run, which is like that of [Script]. The error is an [*Error].
func (syntax Syntax) Lines(script []byte) (lines []Line, run []byte, err error) {
	s := &scanner{text: text.Clean(script)}
	for s.advance() {
		rest, at := s.unindented()
		if _, prefixed := syntax.cutPrefix(s.line); !prefixed {
			if !syntax.WholeFile && len(rest) > 0 && rest[0] != '#' {
				break
			}
			continue
		}
		d, err := s.joinLines(syntax.cutPrefix, syntax.continues)
		if err != nil {
			return nil, nil, err
		}
		line := Line{Text: string(d.text), Position: at}
		line.Words, line.Err = syntax.split(d)
		lines = append(lines, line)
	}
	return lines, commentOut(s.text, s.continuations), nil
}

// First returns the number of the first directive whose text fits. It is far cheaper than [Syntax.Lines].
func (syntax Syntax) First(script []byte, fits func(text string) bool) (line int, found bool) {
	s := &scanner{text: script}
	for s.advance() {
		if rest, prefixed := syntax.cutPrefix(s.line); prefixed && fits(string(bytes.Trim(rest, blanks))) {
			return s.number, true
		}
		if rest, _ := s.unindented(); !syntax.WholeFile && len(rest) > 0 && rest[0] != '#' {
			break
		}
	}
	return 0, false
}

func (syntax Syntax) cutPrefix(line []byte) ([]byte, bool) {
	start := line
	if syntax.Indented {
		start = bytes.TrimLeft(line, blanks)
	}
	for _, prefix := range syntax.Prefixes {
		start := start
		if syntax.Gap && bytes.HasPrefix(start, []byte(prefix[:1])) {
			start, prefix = bytes.TrimLeft(start[1:], blanks), prefix[1:]
		} else if syntax.Gap {
			continue
		}
		if rest, found := bytes.CutPrefix(start, []byte(prefix)); found {
			return rest, true
		}
	}
	return line, false
}

func (syntax Syntax) continues(line []byte) bool { return syntax.Continued && continues(line) }

func (syntax Syntax) split(d *directive) ([]Word, *Error) {
	// The blank lets a comment start right after the prefix.
	line := " " + string(d.text)
	if syntax.HashAnywhere {
		line, _, _ = strings.Cut(line, "#")
	}
	words, plain := plainWords(line)
	if !plain {
		grammar := literalGrammar
		if syntax.Escapes {
			grammar = sentenceGrammar
		}
		parsed, err := grammar().ParseString("", line)
		if err != nil {
			offset := 1
			if bad, ok := errors.AsType[participle.Error](err); ok {
				offset = max(bad.Position().Offset, 1)
			}
			return nil, &Error{Position: d.position(offset - 1), Reason: "this quote is never closed"}
		}
		words = parsed.Words
	}
	if !syntax.Escapes {
		words = literally(words)
	}
	found := make([]Word, len(words))
	for i, text := range textsOf(words) {
		found[i] = Word{text, d.position(words[i].Pos.Offset - 1)}
	}
	return found, nil
}

// literally takes the quotes off, and leaves every backslash.
func literally(words []word) []word {
	for _, w := range words {
		for i, p := range w.Pieces {
			if p.Quoted != "" {
				w.Pieces[i] = piece{Plain: p.Quoted[1 : len(p.Quoted)-1]}
			}
		}
	}
	return words
}
