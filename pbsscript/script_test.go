package pbsscript

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestOptions(t *testing.T) {
	// Options are written as their letter and their value.
	for _, tt := range []struct {
		name, script string
		want         []string
	}{
		{"spacing is free", " \t#PBS\t-N\ta  \n#PBS-Ab\n#PBS\n#PBS\u00a0-q\u00a0c", []string{"Na", "Ab", "qc"}},
		{"a misspelt prefix is a comment", "##PBS -N a\n# PBS -N a\n#pbs -N a\n#!PBS -N a\n", nil},
		{"comments, blank lines and colons do not end the scan", "\n#!/bin/sh\n # c\n:\n \t\n#PBS -V\n", []string{"V"}},
		{"options cluster", "#PBS -hN a -p -5", []string{"h", "Na", "p-5"}},
		{"words are quoted as in a shell", `#PBS -A one"two three"four -N "it's" -q a\ b -F "\"x y\" z" -o ''`,
			[]string{"Aonetwo threefour", "Nit's", "qa b", `F"x y" z`, "o"}},
		{"nothing is expanded", "#PBS -A $USER -N $(whoami)", []string{"A$USER", "N$(whoami)"}},
		{"a value may start with a hash", "#PBS -N #abc -hA #x'y z' #c d\n#PBS\t-o\t##1",
			[]string{"N#abc", "h", "A#xy z", "o##1"}},
		{"a comment hides quotes", "#PBS -N a#1 # don't - ever\n#PBS -A '#b' #c", []string{"Na#1", "A#b"}},
		{"a backslash continues a line", "#PBS -N a \\\n  -l x=1,\\\ny=2 \\\n#PBS -V\n#PBS -h \\",
			[]string{"Na", "lx=1,y=2", "V", "h"}},
		{"a backslash in a comment does not", "#PBS -N a # c \\\n#PBS -V", []string{"Na", "V"}},
		{"a blank between resources", "#PBS -l nodes=1 walltime=5 -V", []string{"lnodes=1,walltime=5", "V"}},
		{"a blank after a comma", "#PBS -lnodes=1, walltime=5\n#PBS -M a@b, c@d\n#PBS -v A=, B",
			[]string{"lnodes=1,walltime=5", "Ma@b,c@d", "vA=,B"}},
		{"blanks around an equals sign", "#PBS -l nodes = 1 mem = 2mb", []string{"lnodes=1,mem=2mb"}},
		{"blanks inside nodes", "#PBS -l nodes=1: ppn=2\n#PBS -l nodes=1 ppn=2",
			[]string{"lnodes=1:ppn=2", "lnodes=1:ppn=2"}},
		{"an empty variable keeps apart from the next", "#PBS -v A= B=1", []string{"vA=,B=1"}},
		{"a quoted comma stays protected", `#PBS -v A="x,y",B=p\,q -l "a=1,b=2"`, []string{`vA="x,y",B=p\,q`, "la=1,b=2"}},
		{"a Windows file", "\xef\xbb\xbf#PBS -N é\r\n#PBS -A caf\xe9\r\n", []string{"Né", "Acaf\xe9"}},
		{"mixed line ends", "#!/bin/sh\n#PBS -N a\r\n\r\n#PBS -V\n\n\n", []string{"Na", "V"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			script, err := Parse([]byte(tt.script), DefaultPrefix)
			if err != nil || script.Remarks != nil {
				t.Fatalf("error %v, remarks %v", err, script.Remarks)
			}
			var got []string
			for _, o := range script.Options {
				got = append(got, string(o.Letter)+o.Value)
			}
			testbed.Equal(t, "the options", tt.want, got)
		})
	}
}

func TestPlacesAndText(t *testing.T) {
	got, err := Parse([]byte("#!/bin/sh\r\n  #PBS -V -Na \\\r\n -q b\r\ntrue\r\n"), DefaultPrefix)
	want := Script{
		Options:    []Option{{'V', "", Position{2, 8}}, {'N', "a", Position{2, 13}}, {'q', "b", Position{3, 5}}},
		Directives: true,
		Text:       []byte("#!/bin/sh\n  #PBS -V -Na \\\n# -q b\ntrue\n"),
	}
	testbed.Check(t, err)
	testbed.Equal(t, "the script", want, got)
}

func TestRemarks(t *testing.T) {
	for script, want := range map[string][]Remark{
		"#PBS -N my long name -V":              {{StrayWords, "long name", Position{1, 12}}},
		"#PBS -l gres=a for now":               {{StrayWords, "for now", Position{1, 16}}},
		"#PBS t 1-5":                           {{StrayWords, "t 1-5", Position{1, 6}}},
		"set -e\n #PBS -y 'unchecked":          {{LateDirective, "#PBS -y 'unchecked", Position{2, 2}}},
		"qsub <<END\n#PBS -N child\nEND":       nil,
		"#SBATCH --time=5\n#SBATCH -N 2\ntrue": {{ForeignDirective, "#SBATCH --time=5", Position{1, 1}}},
		"#$ -cwd":                              {{ForeignDirective, "#$ -cwd", Position{1, 1}}},
		"#PBS -N a # not -q x":                 {{CommentedOption, "# not -q x", Position{1, 11}}},
		"#PBS\t# -V":                           {{CommentedOption, "# -V", Position{1, 6}}},
		"#$Id: 7$":                             nil,
		"#BSUB -n 4\n#PBS -l procs=4":          nil,
	} {
		got, err := Parse([]byte(script), DefaultPrefix)
		testbed.Check(t, err)
		testbed.Equal(t, script, want, got.Remarks)
	}
}

func TestErrors(t *testing.T) {
	for _, tt := range []struct {
		script, start, option string
	}{
		{"\n#PBS -V -y", "2:9: invalid option -- 'y'", "-y"},
		{"#PBS -N # name", "1:6: option requires an argument -- 'N'", "-N"},
		{"#PBS \u2013l nodes=1", "1:6: \u2013l starts with a typographic dash", "\u2013l"},
		{"#PBS \x96l nodes=1", "1:6: \u2013l starts with a typographic dash", "\u2013l"},
		{"#PBS -V \\\n -A \"open", "2:5: this quote is never closed", ""},
		{"#PBS -A " + strings.Repeat("a", maxDirectiveBytes), "1:1: the directives are longer than", ""},
	} {
		_, err := Parse([]byte(tt.script), DefaultPrefix)
		bad, ok := errors.AsType[*Error](err)
		if !ok || !strings.HasPrefix(bad.Error(), tt.start) || bad.Option != tt.option {
			t.Errorf("%.40q: got %#v, want %s", tt.script, err, tt.start)
		}
	}
}

// FuzzParse checks that every option has a place inside the script.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"#PBS -l a = 1, b=\"x,y\" c # d\n", "#PBS -N a \\\n#PBS -V \\\n -hp5\ntrue", "#PBS -\"l\"\\, '", "#SBATCH -n\r\n:\r",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		script, err := Parse(text, DefaultPrefix)
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Fatalf("%#v is no *Error", err)
		}
		lines := bytes.Count(script.Text, []byte("\n")) + 1
		for _, o := range script.Options {
			if at := o.Position; at.Line < 1 || at.Line > lines || at.Column < 1 {
				t.Errorf("%+v is outside the script", o)
			}
		}
	})
}
