// Package view turns the API's values into the tables, listings, XML and JSON that Torque and PBS Pro print.
// It makes no requests. Users' text never breaks a row or a document, and never reaches a terminal as control codes.
// Write errors are left to the writer, which should remember them as a [bufio.Writer] does.
package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// isUnsafe reports whether r could end a line or steer a terminal.
func isUnsafe(r rune) bool {
	return r < ' ' || r > '~' && (unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control))
}

// Line returns text as one line, with control characters other than tab spelled as escapes.
// Other bytes are kept, valid UTF-8 or not, since a path must stay usable.
func Line(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var line strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if size == 1 {
			r = rune(text[0])
		}
		switch {
		case r == '\t' || !isUnsafe(r):
			line.WriteString(text[:size])
		case r == '\n' && strings.HasSuffix(line.String(), `\`):
			line.WriteByte('n') // Variable_List has the backslash already.
		default:
			line.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return line.String()
}

// cell returns text as exactly one field of a table, which tools split at blanks.
func cell(text string) string {
	if text == "" {
		return "--"
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return '_'
		case isUnsafe(r):
			return '?'
		}
		return r
	}, text)
}

// dated returns the attribute's value, and a time as ctime(3) spells it.
func dated(a api.Attribute) string {
	if a.Time {
		if seconds, err := strconv.ParseInt(string(a.Value), 10, 64); err == nil {
			return time.Unix(seconds, 0).Format(time.ANSIC)
		}
	}
	return string(a.Value)
}

func clock(seconds int64) string {
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// number returns the integer in text, or 0.
func number(text string) int {
	n, _ := strconv.Atoi(text) // An attribute that is not set counts as 0.
	return n
}
