// Package shellscan finds the commands, variables and comments of a shell script. Start with [Scan].
package shellscan

import (
	"bytes"
	"slices"
)

// maxNesting bounds the substitutions within substitutions that are followed.
const maxNesting = 32

// Visitor is told what a script does. Its arguments are good only during the call.
type Visitor interface {
	// Command gets the words of a simple command as they were written, quotes and all.
	Command(line int, words [][]byte)
	// Variable gets the text from a variable's name on, wherever a shell would expand it.
	Variable(line int, rest []byte)
	// Comment gets one that has its line to itself, outside here-documents.
	Comment(text []byte)
}

// Scan tells the visitor what the script does.
func Scan(script []byte, visitor Visitor) {
	(&lexer{text: script, line: 1, visitor: visitor}).commands(0)
}

// lexer finds the commands of a script for sh, csh and their kin. It is no parser: it never fails, and needs to
// know only comments, quotes, substitutions and here-documents.
type lexer struct {
	text      []byte
	at, line  int
	depth     int
	visitor   Visitor
	words     [][]byte
	documents []hereDocument
	// runsInput is set once the line has a command that runs or submits what it reads.
	runsInput bool
}

type hereDocument struct {
	end    []byte
	quoted bool
}

func (l *lexer) has(prefix string) bool {
	return len(l.text)-l.at >= len(prefix) && string(l.text[l.at:l.at+len(prefix)]) == prefix
}

// commands reads up to and including the closer, or with zero to the end.
func (l *lexer) commands(closer byte) {
	base, line, open := len(l.words), l.line, 0
	flush := func() {
		if words := l.words[base:]; len(words) > 0 {
			l.runsInput = l.runsInput || slices.Contains([]string{"qsub", "msub", "sh", "bash"}, string(words[0]))
			l.visitor.Command(line, words)
		}
		l.words = l.words[:base]
	}
	defer flush()
	for l.at < len(l.text) {
		switch c := l.text[l.at]; {
		case c == closer && closer != 0 && open == 0:
			l.at++
			return
		case c == ' ' || c == '\t' || c == '\r':
			l.at++
		case c == '\n':
			flush()
			l.at, l.line = l.at+1, l.line+1
			l.readDocuments()
		case c == '#':
			l.readComment(len(l.words) == base)
		case l.has("\\\n"):
			l.at, l.line = l.at+2, l.line+1
		case l.has("<<"):
			l.announceDocument()
		case c == ')' && open == 0 && closer == 0:
			// What came before was a pattern of a case.
			l.at, l.words = l.at+1, l.words[:base]
		case c == ';' || c == '&' || c == '|' || c == '(' || c == ')':
			switch c {
			case '(':
				open++
			case ')':
				open = max(open-1, 0)
			}
			l.at++
			flush()
		default:
			if len(l.words) == base {
				line = l.line
			}
			word := l.word(closer)
			l.words = append(l.words, word)
		}
	}
}

func (l *lexer) readComment(alone bool) {
	text, _, _ := bytes.Cut(l.text[l.at:], []byte("\n"))
	l.at += len(text)
	if alone && l.depth == 0 {
		l.visitor.Comment(text)
	}
}

// word takes at least one byte.
func (l *lexer) word(closer byte) []byte {
	start := l.at
	for l.at < len(l.text) {
		switch c := l.text[l.at]; c {
		case ' ', '\t', '\r', '\n', ';', '&', '|', '(', ')':
			return l.text[start:l.at]
		case '\'':
			quoted, _, _ := bytes.Cut(l.text[l.at+1:], []byte("'"))
			l.at, l.line = min(l.at+len(quoted)+2, len(l.text)), l.line+bytes.Count(quoted, []byte("\n"))
		case '"':
			l.at++
			for l.at < len(l.text) && l.text[l.at] != '"' {
				l.step()
			}
			l.at = min(l.at+1, len(l.text))
		case '\\', '$', '`', '<':
			if l.at > start && (c == closer || l.has("<<")) {
				return l.text[start:l.at]
			}
			l.step()
		default:
			l.at++
		}
	}
	return l.text[start:]
}

// step passes one byte, or an escape or a substitution that starts there.
func (l *lexer) step() {
	c := l.text[l.at]
	l.at++
	switch {
	case c == '\n':
		l.line++
	case l.at == len(l.text):
	case c == '\\':
		if l.has("\n") {
			l.line++
		}
		l.at++
	case c == '`':
		l.substitute('`')
	case c != '$':
	case l.has("(("):
		// In arithmetic, << is a shift and no word is a command.
		sum, _, _ := bytes.Cut(l.text[l.at:], []byte("))"))
		l.expand(sum)
		l.at, l.line = min(l.at+len(sum)+2, len(l.text)), l.line+bytes.Count(sum, []byte("\n"))
	case l.has("("):
		l.at++
		l.substitute(')')
	default:
		l.visitor.Variable(l.line, bytes.TrimPrefix(l.text[l.at:], []byte("{")))
	}
}

func (l *lexer) substitute(closer byte) {
	if l.depth < maxNesting {
		l.depth++
		l.commands(closer)
		l.depth--
	}
}

// inner returns a lexer for a part of the text that starts on the current line.
func (l *lexer) inner(text []byte) *lexer {
	if l.depth >= maxNesting {
		text = nil
	}
	return &lexer{text: text, line: l.line, depth: l.depth + 1, visitor: l.visitor}
}

// expand reads text in which only variables and substitutions count.
func (l *lexer) expand(text []byte) {
	for inner := l.inner(text); inner.at < len(inner.text); {
		inner.step()
	}
}

func (l *lexer) announceDocument() {
	if l.has("<<<") {
		l.at += len("<<<")
		return
	}
	l.at = len(l.text) - len(bytes.TrimLeft(l.text[l.at:], "<- \t"))
	if end := l.word(0); len(end) > 0 && (end[0] < '0' || end[0] > '9') {
		end, _, _ = bytes.Cut(end, []byte(">"))
		bare := bytes.Trim(end, `"'\`)
		l.documents = append(l.documents, hereDocument{bare, len(bare) < len(end)})
	}
}

// readDocuments passes the here-documents that follow a line. One that is a job's script is read as commands.
func (l *lexer) readDocuments() {
	for _, document := range l.documents {
		start, end, lines := l.at, len(l.text), 0
		for line := range bytes.Lines(l.text[start:]) {
			l.at, lines = l.at+len(line), lines+1
			if bytes.Equal(bytes.Trim(line, " \t\n\"'"), document.end) {
				end = l.at - len(line)
				break
			}
		}
		if text := l.text[start:end]; l.runsInput || bytes.Contains(text, []byte("#PBS")) {
			l.inner(bytes.ReplaceAll(text, []byte(`\$`), []byte("$"))).commands(0)
		} else if !document.quoted {
			l.expand(text)
		}
		l.line += lines
	}
	l.documents, l.runsInput = l.documents[:0], false
}
