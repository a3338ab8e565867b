package text

import (
	"strconv"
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

// Shorten cuts a text of more than most bytes to fit a message, and marks the cut. It leaves no part of a character.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// Cell keeps a spreadsheet from taking a user's text for a formula, also where it splits cells at semicolons.
func Cell[Text ~string](text Text) string {
	parts := strings.Split(Printable(string(text)), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// Count returns "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
