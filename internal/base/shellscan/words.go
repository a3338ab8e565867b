package shellscan

import (
	"bytes"
	"slices"
)

// WithoutPrefixes drops the keywords, assignments and commands such as time that stand before the one that counts.
// One of the launchers counts even as the value of a variable.
func WithoutPrefixes(words [][]byte, launchers []string) [][]byte {
	wrapped := false
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; string(bytes.TrimPrefix(word, []byte("/usr/bin/"))) {
		case "if", "then", "else", "elif", "do", "while", "until", "!", "{":
		case "time", "exec", "eval", "nohup", "nice", "env", "timeout", "sudo", "xargs", "stdbuf":
			wrapped = true
		default:
			isOption := wrapped && (word[0] == '-' || word[0] >= '0' && word[0] <= '9')
			if !isOption && bytes.IndexByte(word, '=') <= 0 {
				return words
			}
			// A launcher is often kept in a variable, as in RUN="aprun -n 4".
			if _, value, _ := bytes.Cut(word, []byte("=")); len(words) == 1 {
				if first, _, _ := bytes.Cut(bytes.Trim(value, `"'`), []byte(" ")); slices.Contains(launchers, string(first)) {
					return [][]byte{first}
				}
			}
		}
	}
	return nil
}

// NamesShell reports whether the interpreter of a #! line is a shell.
func NamesShell(line []byte) bool {
	for word := range bytes.FieldsSeq(line) {
		if bytes.HasSuffix(word, []byte("sh")) && !bytes.HasSuffix(word, []byte("tclsh")) {
			return true
		}
	}
	return false
}
