package pbsscript

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLinesOfOtherSystems(t *testing.T) {
	strict := Syntax{Prefixes: []string{"#$"}, WholeFile: true, HashAnywhere: true}
	loose := Syntax{Prefixes: []string{"#X"}, Indented: true, Continued: true, Escapes: true}
	for _, tt := range []struct {
		name   string
		syntax Syntax
		script string
		want   []string
		run    string
	}{
		{"the whole file", strict, "true\n#$-pe smp  4\r\n #$ -V\n", []string{"2:3 -pe", "2:7 smp", "2:12 4"}, ""},
		{"a hash in a word", strict, "#$ -N a#b 'c\n", []string{"1:4 -N", "1:7 a"}, ""},
		{"a plain backslash", strict, `#$ "a\" b\`, []string{`1:4 a\`, `1:9 b\`}, ""},
		{"an open quote", strict, "#$ -N 'a\n", []string{"1:7: this quote is never closed"}, ""},
		{"up to the first command", loose, " #X a#b # c\ntrue\n#X d\n", []string{"1:5 a#b"}, ""},
		{"an escape", loose, `#X a\ b`, []string{"1:4 a b"}, ""},
		{"a continued line", loose, "#X a \\\n b\ntrue\n", []string{"1:4 a", "2:2 b"}, "#X a \\\n# b\ntrue\n"},
		{"a file of options", Syntax{Prefixes: []string{""}}, "# c\n-V\n", []string{"2:1 -V"}, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			lines, run, err := tt.syntax.Lines([]byte(tt.script))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, line := range lines {
				if line.Err != nil {
					got = append(got, line.Err.Error())
				}
				for _, w := range line.Words {
					got = append(got, fmt.Sprintf("%d:%d %s", w.Position.Line, w.Position.Column, w.Text))
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if tt.run != "" && string(run) != tt.run {
				t.Errorf("the text to run is %q, want %q", run, tt.run)
			}
		})
	}
}
