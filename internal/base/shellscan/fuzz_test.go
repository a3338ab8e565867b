package shellscan

import (
	"bytes"
	"strings"
	"testing"
)

// boundsChecker fails the test if the lexer reports what the script cannot hold.
type boundsChecker struct {
	t            *testing.T
	script       []byte
	lines, calls int
}

func (c *boundsChecker) at(line int) {
	c.calls++
	if line < 1 || line > c.lines || c.calls > len(c.script) {
		c.t.Fatalf("call %d is for line %d, of %d bytes in %d lines", c.calls, line, len(c.script), c.lines)
	}
}

func (c *boundsChecker) Command(line int, words [][]byte) {
	c.at(line)
	for _, word := range words {
		if len(word) == 0 || !bytes.Contains(c.script, []byte(`\$`)) && !bytes.Contains(c.script, word) {
			c.t.Fatalf("the script has no word %q", word)
		}
	}
}

func (c *boundsChecker) Variable(line int, _ []byte) { c.at(line) }

func (c *boundsChecker) Comment(text []byte) {
	if !bytes.HasPrefix(text, []byte("#")) || bytes.Contains(text, []byte("\n")) {
		c.t.Fatalf("%q is no comment", text)
	}
}

// The lexer reads a script once and to its end, and counts its lines as an editor does.
func FuzzShellLexer(f *testing.F) {
	for _, seed := range []string{
		"# c\ncd \"$A\" && x=`ls $(pwd)` \\\n 'a\nb'\n", "qsub <<-'E' >o\n#PBS\necho \\$B\nE\ncat <<F\n$((1<<$C))\nF\n",
		"case $a in b) c;; esac <<< d", strings.Repeat("$(", 100), "a\x00b\nqsub\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		lines := bytes.Count(script, []byte("\n")) + 1
		l := &lexer{text: script, line: 1, visitor: &boundsChecker{t: t, script: script, lines: lines}}
		// A here-document that ends with the script counts its last line as whole.
		l.commands(0)
		if l.at != len(script) || l.line < lines || l.line > lines+1 {
			t.Errorf("it stopped at byte %d of %d, in line %d of %d", l.at, len(script), l.line, lines)
		}
	})
}
