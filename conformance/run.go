package conformance

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the shell files
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

var (
	//go:embed prelude.sh
	prelude string
	//go:embed scripts.sh
	scriptHelpers string
	//go:embed qsub.sh
	qsubScript string
	//go:embed cleanup.sh
	cleanup string
)

const (
	// grace is how long a stopped case gets to note the id of a job that it was submitting.
	grace = 10 * time.Second
	// askLimit is the time for a question to the cluster, and for removing a case's jobs.
	askLimit = 3 * time.Minute
	// outputLimit is the most that is kept of what a case prints.
	outputLimit = 1 << 20

	interrupted = "the run was interrupted"
)

// observation is what a cluster did with a case, in words that do not depend on its names and numbers.
type observation struct {
	Outputs []string `json:"outputs,omitempty"` // of each step that was reached
	Stalled bool     `json:"stalled,omitempty"` // the case ran out of time
	Skipped string   `json:"skipped,omitempty"` // why it was not run
	Error   string   `json:"error,omitempty"`   // why it cannot be judged, or which jobs may remain
	Seconds float64  `json:"seconds"`
}

// observe runs one case and removes its jobs and files, also after ctx is done. Several goroutines may call it.
func (s *site) observe(ctx context.Context, c *testCase) (seen observation) {
	lack := cmp.Or(s.lacksDialect(c), s.lacks(ctx, c.needs))
	switch {
	case ctx.Err() != nil:
		return observation{Skipped: interrupted}
	case lack != "":
		return observation{Skipped: "needs " + lack}
	}
	lasting, began := context.WithoutCancel(ctx), time.Now()
	dir, err := s.ask(lasting, "cd "+shellword.Quote(s.scratch)+` && mktemp -d "$(pwd -P)/pbsgate-case.XXXXXX"`)
	if err != nil {
		return observation{Error: "cannot make a scratch folder: " + err.Error()}
	}
	dir = strings.TrimSuffix(dir, "\n")
	setting := "_dir=" + shellword.Quote(dir) + "\n" + s.variables(c.needs)
	seen = s.play(ctx, c, dir, setting)
	if c.Local || seen.Stalled || ctx.Err() != nil {
		setting += "_search=1\n"
	}
	if _, err := s.ask(lasting, "_search=\n"+setting+c.harness().cleanup); err != nil {
		seen.Error = fmt.Sprintf("cannot remove the case's jobs and %s: %v", dir, err)
	}
	seen.Seconds = time.Since(began).Round(10 * time.Millisecond).Seconds()
	return seen
}

func (s *site) play(ctx context.Context, c *testCase, dir, setting string) observation {
	script := setting + "_qsub=" + shellword.Quote(s.qsubWrapper(dir, c)) + "\n" + prelude + c.harness().helpers
	if c.Script != nil {
		script += "cat >" + shellword.Quote(path.Base(c.ID)) + "; exec </dev/null\n"
	}
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	cmd := s.detached(limited, script+c.script())
	if c.Script != nil {
		cmd.Stdin = bytes.NewReader(c.Script)
	}
	var output boundedText
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Run()
	if cmd.Process != nil && (limited.Err() != nil || errors.Is(err, exec.ErrWaitDelay)) {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if SIGTERM was enough
	}
	// Either file is missing if nothing was written to it.
	ids, _ := os.ReadFile(filepath.Join(dir, "jobs"))
	skip, _ := os.ReadFile(filepath.Join(dir, "skip"))
	printed := output.text.String()
	switch {
	case ctx.Err() != nil:
		return observation{Skipped: interrupted}
	case cmd.Process == nil:
		return observation{Error: "cannot start bash: " + err.Error()}
	case len(skip) > 0:
		return observation{Skipped: strings.TrimSpace(string(skip))}
	case s.limitMet(c, printed) != "":
		return observation{Skipped: "has a job outside the limit " + s.limitMet(c, printed)}
	case output.overflowed:
		return observation{Error: fmt.Sprintf("the case printed more than %d KiB", outputLimit>>10)}
	case limited.Err() != nil:
		printed += fmt.Sprintf("stopped after %v\n", s.timeout)
	}
	return observation{
		Outputs: c.read(printed, s.masker(dir, string(ids))),
		Stalled: limited.Err() != nil || home.Exists(filepath.Join(dir, "stalled")),
	}
}

// boundedText drops what is written past outputLimit.
type boundedText struct {
	text       strings.Builder
	overflowed bool
}

func (b *boundedText) Write(p []byte) (int, error) {
	b.overflowed = b.overflowed || b.text.Len()+len(p) > outputLimit
	if b.overflowed {
		return len(p), nil
	}
	return b.text.Write(p)
}
