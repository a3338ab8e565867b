// Package pbsscript reads the #PBS lines of a job script as Torque's qsub does. [Parse] turns a script's bytes into
// its options, in order and each with its place. It checks the form of options, not their values, and does no I/O.
// A [Syntax] reads the directives of another batch system into words.
package pbsscript

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
)

// DefaultPrefix starts a directive unless qsub is told otherwise.
const DefaultPrefix = "#PBS"

// OptionSpec lists qsub's options in getopt's notation: a letter followed by a colon takes a value.
const OptionSpec = "a:A:b:c:C:d:D:e:EfF:hi:Ij:J:k:K:l:L:m:M:nN:o:p:P:q:r:R:S:t:T:u:v:Vw:W:Xxz"

const (
	// maxDirectiveBytes bounds all directives of a script together.
	maxDirectiveBytes = 256 << 10
	maxRemarks        = 20
	maxRemarkBytes    = 120
	maxForeign        = 200
)

// Position is a place in a script. Both numbers start at 1, and columns count bytes.
type Position struct{ Line, Column int }

// Option is one option of a directive.
type Option struct {
	Letter byte
	// Value is without its quotes, except those that keep a comma inside one entry of a list, as in -v A="x,y".
	Value string
	// Position is that of the value, or of the option if it takes none.
	Position Position
}

// RemarkKind says why a part of a script that looks like a request is none.
type RemarkKind int

// The kinds of remark.
const (
	// StrayWords are words of a directive that belong to no option.
	StrayWords RemarkKind = iota + 1
	// LateDirective follows the first command.
	LateDirective
	// ForeignDirective is the first one for another batch system, in a script that has no directive of ours.
	ForeignDirective
	// CommentedOption is a directive's comment that holds an option, which Torque would obey.
	CommentedOption
)

// Remark is text that has no effect, although its author may think so.
type Remark struct {
	Kind     RemarkKind
	Text     string
	Position Position
}

// Script is a job script that has been read.
type Script struct {
	Options []Option
	// Remarks holds the first twenty at most.
	Remarks []Remark
	// Directives is set if the script has any, even without options.
	Directives bool
	// Foreign holds the directives for other batch systems above the first command, two hundred at most.
	Foreign []Remark
	// Text is what to run: the script with Unix line ends and no byte order mark, and with a # put before each line
	// that continues a directive, which a shell would take for a command.
	Text []byte
}

// Error is a directive that cannot be read.
type Error struct {
	Position Position
	Reason   string
	// Option is the word at fault, if the directive's words could be read, but not as options.
	Option string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%d:%d: %s", e.Position.Line, e.Position.Column, e.Reason)
}

// Parse reads the directives that start with prefix and precede the script's first command. With an empty prefix
// there are none. Lines that start with one of the others, such as "#MSUB", count too. The error is an [*Error].
func Parse(script []byte, prefix string, others ...string) (Script, error) {
	s := &scanner{text: text.Clean(script), prefixes: append([]string{prefix}, others...)}
	if prefix != "" {
		if err := s.readHeader(); err != nil {
			return Script{}, err
		}
		s.readBody()
	}
	s.script.Text = commentOut(s.text, s.continuations)
	return s.script, nil
}

// scanner walks through a script's lines.
type scanner struct {
	text     []byte
	prefixes []string
	script   Script
	// line is the current line without its line break. It has the given number, and starts at offset start.
	line                []byte
	number, start, next int
	directiveBytes      int
	// continuations are the offsets of the lines that continue a directive and are no comments.
	continuations []int
}

func (s *scanner) advance() bool {
	if s.next >= len(s.text) {
		s.line = nil
		return false
	}
	s.line, _, _ = bytes.Cut(s.text[s.next:], []byte("\n"))
	s.number, s.start, s.next = s.number+1, s.next, s.next+len(s.line)+1
	// A file may mix line ends.
	s.line = bytes.TrimSuffix(s.line, []byte("\r"))
	return true
}

// unindented returns the current line from its first word on, and the place of that.
func (s *scanner) unindented() ([]byte, Position) {
	rest := bytes.TrimLeft(s.line, blanks)
	return rest, Position{s.number, len(s.line) - len(rest) + 1}
}

func (s *scanner) cutPrefix(line []byte) ([]byte, bool) {
	for _, prefix := range s.prefixes {
		if rest, found := bytes.CutPrefix(line, []byte(prefix)); found && prefix != "" {
			return rest, true
		}
	}
	return line, false
}

// readHeader stops on the line of the first command.
func (s *scanner) readHeader() error {
	for s.advance() {
		line, at := s.unindented()
		if _, prefixed := s.cutPrefix(line); prefixed {
			if err := s.readDirective(); err != nil {
				return err
			}
			continue
		}
		if len(line) > 0 && line[0] != '#' && s.line[0] != ':' {
			break
		}
		if len(s.script.Foreign) < maxForeign && startsOption(line, foreignPrefixes) {
			s.script.Foreign = append(s.script.Foreign, Remark{ForeignDirective, string(line), at})
		}
	}
	s.script.Directives = s.directiveBytes > 0
	if len(s.script.Foreign) > 0 && !s.script.Directives {
		s.remark(s.script.Foreign[0])
	}
	return nil
}

var foreignPrefixes = []string{"#SBATCH", "#$", "#BSUB", "#MSUB", "#COBALT", "#FLUX:", "#PJM"}

// startsOption reports whether a line starts with one of the prefixes and then an option.
func startsOption(line []byte, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		rest, found := bytes.CutPrefix(line, []byte(prefix))
		return found && bytes.HasPrefix(bytes.TrimLeft(rest, blanks), []byte("-"))
	})
}

// readBody looks for late directives. It gives up at a here-document, in which they are most likely another job's.
func (s *scanner) readBody() {
	for len(s.script.Remarks) < maxRemarks {
		line, at := s.unindented()
		if startsOption(line, s.prefixes) {
			s.remark(Remark{LateDirective, string(line), at})
		} else if !bytes.HasPrefix(line, []byte("#")) && bytes.Contains(line, []byte("<<")) {
			return
		}
		if !s.advance() {
			return
		}
	}
}

func (s *scanner) remark(r Remark) {
	r.Text = strings.TrimRight(r.Text, blanks)
	if len(r.Text) > maxRemarkBytes {
		r.Text = r.Text[:maxRemarkBytes] + "..."
	}
	if len(s.script.Remarks) < maxRemarks {
		r.Text = strings.ToValidUTF8(r.Text, "?")
		s.script.Remarks = append(s.script.Remarks, r)
	}
}

func commentOut(text []byte, lineStarts []int) []byte {
	if len(lineStarts) == 0 {
		return text
	}
	out := make([]byte, 0, len(text)+len(lineStarts))
	done := 0
	for _, start := range lineStarts {
		out = append(append(out, text[done:start]...), '#')
		done = start
	}
	return append(out, text[done:]...)
}
