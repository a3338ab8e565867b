// Package getopt splits words into short options and operands, for q-commands and #PBS lines alike.
// Options may follow operands, values may be attached or start with a dash, and "--" ends the options.
package getopt

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Option is one option as it was given.
type Option struct {
	Letter byte
	Value  string
	// Word is the index of the word that holds the letter, ValueWord that of the word that holds the value.
	Word, ValueWord int
}

// Operand is a word that is neither an option nor an option's value.
type Operand struct {
	Text string
	Word int
	// AfterDashes is set for the words that follow "--".
	AfterDashes bool
}

// Error is a word that cannot be read as an option.
type Error struct {
	Word   int
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// typographicDashes are what word processors and web pages put in place of a hyphen.
const typographicDashes = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"

// IsTypographicDash reports whether r only looks like the hyphen that starts an option.
func IsTypographicDash(r rune) bool { return strings.ContainsRune(typographicDashes, r) }

// WithHyphen returns a word as it was before a word processor replaced its leading hyphen.
func WithHyphen(word string) string {
	const windowsEnDash = "\x96"
	if first, size := utf8.DecodeRuneInString(word); IsTypographicDash(first) || word[:size] == windowsEnDash {
		return "-" + word[size:]
	}
	return word
}

// Parse reads words by spec, in which a letter followed by a colon takes a value. Its error is an [*Error].
func Parse(spec string, words []string) (options []Option, operands []Operand, err error) {
	ended := false
	for i := 0; i < len(words); i++ {
		word := words[i]
		first, size := utf8.DecodeRuneInString(word)
		switch {
		case ended:
			operands = append(operands, Operand{Text: word, Word: i, AfterDashes: true})
		case word == "--":
			ended = true
		case len(word) > size && IsTypographicDash(first):
			const format = "%s starts with a typographic dash (%U, such as an en dash); type a plain hyphen: -%s"
			return nil, nil, &Error{i, fmt.Sprintf(format, word, first, word[size:])}
		case len(word) < 2 || first != '-':
			operands = append(operands, Operand{Text: word, Word: i})
		case word[1] == '-':
			return nil, nil, &Error{i, fmt.Sprintf("unrecognized option '%s'", word)}
		default:
			options, i, err = parseCluster(spec, words, i, options)
			if err != nil {
				return nil, nil, err
			}
		}
	}
	return options, operands, nil
}

// parseCluster appends the options of words[i] and returns the index of the last word that they use.
func parseCluster(spec string, words []string, i int, options []Option) ([]Option, int, error) {
	word := words[i]
	for j := 1; j < len(word); j++ {
		letter := word[j]
		at := strings.IndexByte(spec, letter)
		switch {
		case at < 0 || letter == ':':
			shown, _ := utf8.DecodeRuneInString(word[j:])
			return nil, i, &Error{i, fmt.Sprintf("invalid option -- '%c'", shown)}
		case !strings.HasPrefix(spec[at+1:], ":"):
			options = append(options, Option{Letter: letter, Word: i, ValueWord: i})
		case j+1 < len(word):
			return append(options, Option{letter, word[j+1:], i, i}), i, nil
		case i+1 < len(words):
			return append(options, Option{letter, words[i+1], i, i + 1}), i + 1, nil
		default:
			return nil, i, &Error{i, fmt.Sprintf("option requires an argument -- '%c'", letter)}
		}
	}
	return options, i, nil
}
