// Package shellword writes text so that a POSIX shell takes it as text.
package shellword

import "strings"

// Quote makes text one word.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Join quotes each word, and puts blanks between them.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
