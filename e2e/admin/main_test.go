// Package admin tests what an administrator configures and reads, through the real binary.
package admin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// waitsForGo is a script that runs until the file "go" exists.
const waitsForGo = `cd "$PBS_O_WORKDIR"; until [ -e go ]; do sleep 0.05; done`

// site is a cluster with the checks that these tests share.
type site struct {
	*testbed.Cluster
	t *testing.T
}

func newSite(t *testing.T, o testbed.Options) site {
	t.Parallel()
	return site{testbed.Start(t, o), t}
}

// asManager runs a snippet that must succeed in silence, and returns its output.
func (s site) asManager(snippet string) string {
	s.t.Helper()
	r := s.RunManager(snippet)
	if r.Status != 0 || r.Stderr != "" {
		s.t.Fatalf("%s: %v", snippet, r)
	}
	return r.Stdout
}

// textOf joins the files that match a pattern.
func textOf(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	var all []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, text...)
	}
	return string(all)
}

// await returns the text of the files that match a pattern, once it holds part.
func (s site) await(pattern, part string) (text string) {
	s.t.Helper()
	testbed.Eventually(s.t, part+" in "+pattern, func() bool {
		text = textOf(s.t, pattern)
		return strings.Contains(text, part)
	})
	return text
}

// catchMail returns the pattern of the files that mail goes to.
func (s site) catchMail() string {
	s.Must("mkdir -m 777 mail")
	s.Write("sendmail", "#!/bin/sh\ncd "+testbed.Quote(s.Path("mail"))+" && cat >new.$$ && mv new.$$ sent.$$\n")
	s.Qmgr("set server sendmail_path = " + s.Path("sendmail"))
	return s.Path("mail/sent.*")
}
