package text

import "strings"

// Shorten cuts a text of more than most bytes to fit a message, and marks the cut. It leaves no part of a character.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
