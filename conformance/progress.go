package conformance

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
)

const clearLine = "\r\x1b[K"

// progress tells of each case as it ends: on a terminal in one line that only failures outlast, elsewhere in a line
// each.
type progress struct {
	out      io.Writer
	terminal bool
	unwatch  func() bool

	mu          sync.Mutex // guards done and the writes to out
	done, total int
}

func startProgress(ctx context.Context, on report.Cluster, total int, quiet bool) *progress {
	p := &progress{out: os.Stderr, terminal: term.IsTerminal(int(os.Stderr.Fd())), total: total}
	if quiet {
		p.out = io.Discard
	}
	fmt.Fprint(p.out, report.Visible(fmt.Sprintf("%d case(s) on %s (%s)\n", total, on.Name, on.System)))
	p.unwatch = context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.clear()
		fmt.Fprintln(p.out, "Interrupted: removing the run's jobs and files")
	})
	return p
}

func (p *progress) add(id, outcome string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	p.clear()
	fmt.Fprintf(p.out, "[%d/%d] %-8s %s", p.done, p.total, outcome, report.Visible(id))
	if !p.terminal || outcome == string(report.Failed) || outcome == string(report.Broken) {
		fmt.Fprintln(p.out)
	}
}

func (p *progress) clear() {
	if p.terminal {
		fmt.Fprint(p.out, clearLine)
	}
}

func (p *progress) stop() {
	p.unwatch()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}
