package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// suite is the flags that say how cases are run.
type suite struct {
	Selection selection `embed:""`

	Parallel   int           `short:"j" default:"4" help:"Cases at once. Each has a few small jobs."`
	Timeout    time.Duration `default:"5m" help:"The most that a case may take, with its wait in the queue."`
	Walltime   time.Duration `default:"5m" help:"The walltime of jobs that set none. 0 leaves them the queue's default."`
	Poll       time.Duration `default:"500ms" help:"The pause between two looks at a job."`
	Scratch    string        `placeholder:"DIR" help:"${scratch}"`
	Manager    string        `placeholder:"COMMAND" help:"${manager}"`
	SecondUser string        `placeholder:"COMMAND" help:"${seconduser}"`
	Throwaway  string        `placeholder:"COMMAND" help:"${throwaway}"`
	AllowRoot  bool          `help:"Run even as root."`
	Quiet      bool          `help:"Show no progress."`
}

// target checks the flags, and says how to reach a queue with them.
func (s *suite) target(queue string) (target, error) {
	t := target{
		shell: func(ctx context.Context, script string) *exec.Cmd {
			return exec.CommandContext(ctx, "bash", "-c", script)
		},
		scratch: cmp.Or(s.Scratch, os.Getenv("HOME")), chosenQueue: queue, runScripts: s.Selection.RunScripts,
		asManager: prefix(s.Manager), asOther: prefix(s.SecondUser),
		walltime: s.Walltime, poll: s.Poll, timeout: s.Timeout,
	}
	switch {
	case os.Geteuid() == 0 && !s.AllowRoot:
		return t, errors.New(
			"the cases are meant for an ordinary user, and most servers refuse root's jobs; become one, or add --allow-root")
	case s.Parallel < 1 || s.Timeout <= 0 || s.Poll <= 0:
		return t, errors.New("--parallel, --timeout and --poll must be above zero")
	case s.Walltime != 0 && s.Walltime < time.Second:
		return t, errors.New("--walltime must be 0, or a second or more")
	}
	return t, nil
}

// prefix turns a shell command into words that can stand before a program. sudo and its like choose their own PATH.
func prefix(command string) []string {
	if command == "" {
		return nil
	}
	return []string{"bash", "-c", command + ` env PATH="$PATH" "$@"`, "bash"}
}

// open surveys a queue.
func (s *suite) open(ctx context.Context, queue string) (*site, error) {
	t, err := s.target(queue)
	if err != nil {
		return nil, err
	}
	for flag, words := range map[string][]string{"--manager": t.asManager, "--second-user": t.asOther} {
		if _, err := t.ask(ctx, shellword.Join(words...)+" true"); words != nil && err != nil {
			return nil, fmt.Errorf("%s cannot run a program, and may not ask for a password: %w", flag, err)
		}
	}
	at, err := survey(ctx, t)
	if err != nil {
		return nil, err
	}
	return at, at.learnHistory(ctx)
}

// record runs the cases on a site, except those for which skip gives a reason.
// Those that need a throwaway cluster come last, one at a time.
func (s *suite) record(
	ctx context.Context, at *site, cases []*testCase, skip func(*testCase) string,
	outcome func(*testCase, observation) string,
) *recording {
	r := &recording{cases: cases, Entries: make([]entry, len(cases)), Cluster: report.Cluster{
		Name: cmp.Or(at.queue, "default queue"), System: at.system, Server: at.server, Queue: at.queue,
		Time: time.Now().UTC().Truncate(time.Second),
	}}
	shown := startProgress(ctx, r.Cluster, len(cases), s.Quiet)
	defer shown.stop()
	note := func(i int, seen observation) {
		r.Entries[i] = entry{cases[i].source, seen}
		shown.add(cases[i].ID, outcome(cases[i], seen))
	}
	var last []int
	var running sync.WaitGroup
	slots := make(chan struct{}, s.Parallel)
	for i, c := range cases {
		switch reason := skip(c); {
		case reason != "":
			note(i, observation{Skipped: reason})
		case c.needs.has(throwaway) && s.Throwaway != "":
			last = append(last, i)
		default:
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots }()
				note(i, at.observe(ctx, c))
			})
		}
	}
	running.Wait()
	for _, i := range last {
		note(i, s.observeAfresh(ctx, at, cases[i]))
	}
	return r
}

// observeAfresh resets the cluster for one case, unless the case would be skipped on one like it.
func (s *suite) observeAfresh(ctx context.Context, like *site, c *testCase) observation {
	if lack := like.lacksAfresh(ctx, c.needs); lack != "" && ctx.Err() == nil {
		return observation{Skipped: "needs " + lack}
	}
	fresh, err := s.reset(ctx, like.target)
	switch {
	case ctx.Err() != nil:
		return observation{Skipped: interrupted}
	case err != nil:
		return observation{Error: "--throwaway: " + err.Error()}
	}
	return fresh.observe(ctx, c)
}

func (s *suite) reset(ctx context.Context, t target) (*site, error) {
	printed, err := t.ask(ctx, s.Throwaway)
	if err != nil {
		return nil, err
	}
	printed = strings.TrimSpace(printed)
	t.throwaway = printed[strings.LastIndexByte(printed, '\n')+1:]
	if !strings.HasPrefix(t.throwaway, "/") {
		return nil, fmt.Errorf("the command must print the path of the server's home last, not %q", t.throwaway)
	}
	fresh, err := survey(ctx, t)
	if err != nil {
		return nil, err
	}
	// The last guard against a command that reset some other cluster, or none.
	if jobs, err := t.ask(ctx, shellword.Join(t.asManager...)+" qstat"); err != nil || jobs != "" ||
		len(fresh.queues) > 1 {
		return nil, errors.Join(errors.New("the cluster is not an empty one with one queue, so the case was not run"), err)
	}
	return fresh, nil
}
