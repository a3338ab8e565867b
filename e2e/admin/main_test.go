// Package admin tests what an administrator configures and reads, through the real binary.
package admin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// textOf joins the files that match a pattern.
func textOf(t testing.TB, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	testbed.Check(t, err)
	var all []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		testbed.Check(t, err)
		all = append(all, text...)
	}
	return string(all)
}

// await returns the text of the files that match a pattern, once it holds part.
func await(c *testbed.Cluster, pattern, part string) (text string) {
	c.T.Helper()
	testbed.Eventually(c.T, part+" in "+pattern, func() bool {
		text = textOf(c.T, pattern)
		return strings.Contains(text, part)
	})
	return text
}

// catchMail returns the pattern of the files that mail goes to.
func catchMail(c *testbed.Cluster) string {
	c.Must("mkdir -m 777 mail")
	c.Write("sendmail", "#!/bin/sh\ncd "+shellword.Join(c.Path("mail"))+" && cat >new.$$ && mv new.$$ sent.$$\n")
	c.Qmgr("set server sendmail_path = " + c.Path("sendmail"))
	return c.Path("mail/sent.*")
}
