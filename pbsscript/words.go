package pbsscript

import (
	"strings"
	"unicode/utf8"
)

const (
	// blanks include the no-break space that text copied from a web page holds.
	blanks = " \t\r\f\v\u00a0"
	// maxHashValues bounds how often the words of one directive are read as options.
	maxHashValues = 16
)

// word is quoted as in a shell, but not expanded. It starts at an offset in its directive.
type word struct {
	offset int
	pieces []piece
}

// piece is plain text, one escaped character or a quoted text, as it was written.
type piece string

// splitWords returns the words of a directive, and the offset of its comment or end. If a quote is never closed, the
// offset is that of the quote. Up to hashValues words such as #abc start no comment, where an option needs its value.
func splitWords(text string, hashValues int) (words []word, end int, closed bool) {
	for end < len(text) {
		rest := strings.TrimLeft(text[end:], blanks)
		afterBlank := len(rest) < len(text)-end
		end = len(text) - len(rest)
		if rest == "" {
			break
		}
		if afterBlank && rest[0] == '#' {
			if hashValues == 0 || !startsValue(rest) || !lacksValue(words) {
				break
			}
			hashValues--
		}
		next := firstPiece(rest)
		if next == "" {
			return nil, end, false
		}
		if afterBlank || end == 0 {
			words = append(words, word{offset: end})
		}
		last := &words[len(words)-1]
		last.pieces = append(last.pieces, next)
		end += len(next)
	}
	return words, end, true
}

// firstPiece returns nothing for a quote that is never closed.
func firstPiece(text string) piece {
	switch text[0] {
	case '\\':
		_, size := utf8.DecodeRuneInString(text[1:])
		return piece(text[:1+size])
	case '\'', '"':
		for i := 1; i < len(text); i++ {
			if text[i] == text[0] {
				return piece(text[:i+1])
			} else if text[0] == '"' && text[i] == '\\' {
				i++
			}
		}
		return ""
	}
	if end := strings.IndexAny(text, `"'\`+blanks); end >= 0 {
		return piece(text[:end])
	}
	return piece(text)
}

func (p piece) isQuoted() bool { return p[0] == '"' || p[0] == '\'' }

func (p piece) text() string {
	if !p.isQuoted() {
		return strings.TrimPrefix(string(p), `\`)
	}
	inner := string(p[1 : len(p)-1])
	if p[0] == '"' && strings.Contains(inner, `\`) {
		return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(inner)
	}
	return inner
}

func (w word) text() string {
	var text strings.Builder
	for _, p := range w.pieces {
		text.WriteString(p.text())
	}
	return text.String()
}

// listText is text for a list of name=value entries: it keeps what protects a comma inside a value.
func (w word) listText() string {
	var text strings.Builder
	for _, p := range w.pieces {
		switch inner := p.text(); {
		case p == `\,`:
			text.WriteString(string(p))
		case p.isQuoted() && strings.HasSuffix(text.String(), "=") && strings.Contains(inner, ","):
			text.WriteString(string(p[:1]) + inner + string(p[:1]))
		default:
			text.WriteString(inner)
		}
	}
	return text.String()
}
