package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const sample = `tool - do a thing

Usage:
  tool [-a] 'x'

Options:
  -a, --all  all [of] it,
             and more
  -u user    .dotted \ text
`

func TestRoff(t *testing.T) {
	want := `.TH TOOL 1 "" pbsgate "pbsgate manual"
.nh
.ad l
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
	testbed.Equal(t, "the page", want, parsePage(sample).roff())
}

func TestFlags(t *testing.T) {
	want := []flag{
		{"-a", "all [of] it, and more", ""}, {"--all", "all [of] it, and more", ""}, {"-u", `.dotted \ text`, "user"},
		{"--help", "show the options", ""}, {"--version", "show the version", ""},
	}
	if diff := cmp.Diff(want, parsePage(sample).flags("Options"), cmp.AllowUnexported(flag{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryPageIsWholeAndBecomesAManPage(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "man1")
	testbed.Check(t, WriteManPages(dir))
	for _, p := range pages() {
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

func TestManPagesRenderWithoutWarnings(t *testing.T) {
	groff := program(t, "groff")
	for _, p := range pages(withCommands) {
		render := exec.Command(groff, "-man", "-Tascii", "-ww", "-z")
		render.Stdin = strings.NewReader(p.roff())
		if warnings, err := render.CombinedOutput(); err != nil || len(warnings) > 0 {
			t.Errorf("%s: error %v: %s", p.name, err, warnings)
		}
	}
}

func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skip(name + " is not installed")
	}
	return path
}
