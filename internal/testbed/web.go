package testbed

import (
	"bufio"
	"context"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
)

// Web is a running `pbsgate web`.
type Web struct {
	// URL is the one that it printed, and Tunnel its line for ssh.
	URL, Tunnel    string
	Origin, Secret string
	// Stop ends it before the test does.
	Stop func()
}

// StartWeb runs a snippet that serves the page, such as "exec pbsgate web", until the test ends.
func (c *Cluster) StartWeb(as Account, snippet string) *Web {
	c.T.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	cmd := c.Command(ctx, as, snippet)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	c.Check(err)
	w := &Web{Stop: sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait()
	})}
	c.T.Cleanup(w.Stop)
	c.Check(cmd.Start())
	for lines := bufio.NewScanner(stdout); w.Tunnel == "" && lines.Scan(); {
		switch line := strings.TrimSpace(lines.Text()); {
		case strings.HasPrefix(line, "http://"):
			w.URL = line
		case strings.HasPrefix(line, "ssh "):
			w.Tunnel = line
		}
	}
	address, err := url.ParseRequestURI(w.URL)
	c.Check(err)
	w.Origin, w.Secret = "http://"+address.Host, address.Query().Get("token")
	return w
}

// Path returns the URL of one of the page's own requests, such as "v1/overview".
func (w *Web) Path(path string) string { return w.Origin + "/" + w.Secret + "/" + path }
