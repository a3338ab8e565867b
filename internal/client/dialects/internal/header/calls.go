package header

import (
	"bytes"
	"path"
	"slices"

	"github.com/pbsgate/pbsgate/internal/base/shellscan"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/translate"
)

// FirstCall returns where a shell script first runs the program. A script that defines it, or asks whether there is
// one, does not depend on it.
func FirstCall(script submit.Script, program string) (call submit.Option, found bool) {
	first, _, _ := bytes.Cut(script.Text, []byte("\n"))
	if !bytes.Contains(script.Text, []byte(program)) || bytes.Contains(script.Text, []byte(program+"()")) ||
		bytes.HasPrefix(first, []byte("#!")) && !shellscan.NamesShell(first) {
		return call, false
	}
	f := &callFinder{program: program}
	shellscan.Scan(script.Text, f)
	call = submit.Option{Name: program, Position: translate.Position{File: script.Name, Line: f.line, Column: 1}}
	return call, f.line > 0 && !f.asks
}

type callFinder struct {
	program string
	line    int
	asks    bool
}

func (f *callFinder) Command(line int, words [][]byte) {
	words = shellscan.WithoutPrefixes(words, []string{f.program})
	isProgram := func(word []byte) bool { return path.Base(string(bytes.Trim(word, `"'`))) == f.program }
	switch {
	case len(words) == 0:
	case isProgram(words[0]) && f.line == 0:
		f.line = line
	case slices.Contains([]string{"command", "which", "type", "hash"}, string(words[0])):
		f.asks = f.asks || slices.ContainsFunc(words, isProgram)
	}
}

func (*callFinder) Variable(int, []byte) {}

func (*callFinder) Comment([]byte) {}
