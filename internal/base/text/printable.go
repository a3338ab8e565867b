package text

import (
	"strings"
	"unicode"
)

// Printable keeps a user's text from steering a terminal, or from turning the text around it backwards.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

// OneLine joins the lines of a message from outside, so that it fits an attribute or a comment.
func OneLine(text string) string {
	return Printable(strings.Join(strings.FieldsFunc(text, unicode.IsControl), "; "))
}
