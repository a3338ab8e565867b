package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = `tool - do a thing

Usage:
  tool [-a] 'x'

Options:
  -a, --all  all [of] it,
             and more
  -u user    .dotted \ text
`

func samplePage(t *testing.T) page {
	t.Helper()
	p, err := parsePage(sample)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRoff(t *testing.T) {
	want := `.TH TOOL 1 "" pbsgate "pbsgate manual"
.SH NAME
tool \- do a thing
.SH SYNOPSIS
.nf
tool [\-a] \(aqx\(aq
.fi
.SH OPTIONS
.TP
\fB\-a, \-\-all\fR
all [of] it, and more
.TP
\fB\-u user\fR
\&.dotted \e text
`
	if diff := cmp.Diff(want, samplePage(t).roff()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFlags(t *testing.T) {
	want := []flag{
		{"-a", "all [of] it, and more", false}, {"--all", "all [of] it, and more", false}, {"-u", `.dotted \ text`, true},
		{"--help", "show the options", false}, {"--version", "show the version", false},
	}
	if diff := cmp.Diff(want, samplePage(t).flags(), cmp.AllowUnexported(flag{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryPageIsWholeAndBecomesAManPage(t *testing.T) {
	all, err := pages()
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(t.TempDir(), "man1")
	if err := WriteManPages(dir); err != nil {
		t.Fatal(err)
	}
	for _, p := range all {
		if _, found := Help(p.name); !found {
			t.Errorf("the page of %s is in a file of another name", p.name)
		}
		for _, title := range []string{"Usage", "Options", "Exit status", "Examples"} {
			if !slices.ContainsFunc(p.sections, func(s section) bool { return s.title == title && len(s.lines) > 0 }) {
				t.Errorf("%s has no section %s", p.name, title)
			}
		}
		if _, err := os.Stat(filepath.Join(dir, p.name+".1")); err != nil {
			t.Error(err)
		}
	}
}

func TestBashCompletesOptionsAndJobs(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("bash is not installed")
	}
	script, err := Completion("bash")
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.Command(bash)
	shell.Stdin = strings.NewReader(script + `
qselect() { printf '%s\n' 17.head '18[2].head' 20.head; }
for word in - 1; do COMP_WORDS=(qhold "$word") COMP_CWORD=1; _pbsgate_qhold; echo "${COMPREPLY[*]}"; done`)
	got, err := shell.CombinedOutput()
	if diff := cmp.Diff("-h -t --help --version\n17.head 18[2].head\n", string(got)); diff != "" || err != nil {
		t.Errorf("error %v (-want +got):\n%s", err, diff)
	}
}

func TestCompletionForOtherShells(t *testing.T) {
	for shell, want := range map[string]string{
		"zsh":  `'*-t+[only these elements of an array, such as 3-5,9]:value:_default'`,
		"fish": `complete -c qmsg -s O -d 'write to the job\'s stdout'`,
	} {
		if script, err := Completion(shell); err != nil || !strings.Contains(script, want) {
			t.Errorf("Completion(%q) lacks %s (error %v)", shell, want, err)
		}
	}
	if _, err := Completion("csh"); err == nil {
		t.Error("Completion accepted csh")
	}
}
