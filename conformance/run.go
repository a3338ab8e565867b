package conformance

import (
	"context"
	_ "embed" // for the shell files
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	//go:embed prelude.sh
	prelude string
	//go:embed cleanup.sh
	cleanup string
)

const (
	// grace is how long a stopped case gets to note the id of a job that it was submitting.
	grace = 5 * time.Second
	// cleanupLimit is the time for removing a case's jobs, which goes on after the run has been cancelled.
	cleanupLimit = 90 * time.Second
)

type verdict string

const (
	passed  verdict = "passed"
	failed  verdict = "failed"
	skipped verdict = "skipped"
)

// result is the outcome of one case. The detail is the reason for a skip, or the differences behind a failure.
type result struct {
	verdict verdict
	detail  string
}

// run runs one case, and is safe to call from several goroutines. An error means that the case could not be judged,
// or that its jobs or files may remain.
func (s *site) run(ctx context.Context, c *testCase) (r result, err error) {
	if lack := s.lacks(ctx, c.needs); lack != "" {
		return result{skipped, "needs " + lack}, ctx.Err()
	}
	dir, err := s.ask(ctx, "cd "+quote(s.scratch)+` && mktemp -d "$(pwd -P)/case.XXXXXX"`)
	if err != nil {
		return result{}, fmt.Errorf("cannot make a scratch folder: %w", err)
	}
	setting := "_dir=" + quote(strings.TrimSuffix(dir, "\n")) + "\n" + s.variables(c.needs)
	defer func() { err = errors.Join(err, s.clean(ctx, setting)) }()

	printed, err := s.play(ctx, setting+prelude+c.script())
	if err != nil {
		return result{}, err
	}
	if differences := compare(c.read(printed)); differences != "" {
		return result{failed, differences}, nil
	}
	return result{verdict: passed}, nil
}

// play returns all that script prints, on either stream.
func (s *site) play(ctx context.Context, script string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	cmd := s.shell(limited, script)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = grace
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		return "", err
	}
	if limited.Err() != nil || errors.Is(err, exec.ErrWaitDelay) {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if SIGTERM was enough
	}
	if limited.Err() != nil {
		output = fmt.Appendf(output, "stopped after %v\n", s.timeout)
	}
	return string(output), ctx.Err()
}

func (s *site) clean(ctx context.Context, setting string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	if _, err := s.ask(ctx, setting+cleanup); err != nil {
		return fmt.Errorf("cannot remove the case's jobs and files: %w", err)
	}
	return nil
}

// compare describes each step whose output differs.
func compare(want, got []step) string {
	var report strings.Builder
	for i, step := range got {
		if diff := cmp.Diff(strings.Split(want[i].Output, "\n"), strings.Split(step.Output, "\n")); diff != "" {
			fmt.Fprintf(&report, "line %d:\n%s(-want +got):\n%s", step.Line, step.Commands, diff)
		}
	}
	return report.String()
}
