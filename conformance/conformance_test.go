package conformance

import (
	"context"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Cases mostly wait, so more of them run at once than the machine has cores.
const casesAtOnce = 6

func TestNative(t *testing.T) { runAll(t, testbed.Options{}, 40*time.Second) }

func TestSlurm(t *testing.T) {
	testbed.NeedSlurm(t)
	runAll(t, testbed.Options{Slurm: true}, 2*time.Minute)
}

func runAll(t *testing.T, options testbed.Options, timeout time.Duration) {
	cases, err := builtinCases()
	testbed.Check(t, err)
	shared := startSite(t, options, timeout, false)
	if !shared.pbsgate || shared.slurm != options.Slurm {
		t.Fatalf("the cluster was taken for %s", shared.system)
	}
	slots := make(chan struct{}, casesAtOnce)
	var running sync.WaitGroup
	for _, c := range cases {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(c.ID, func(t *testing.T) {
				s := shared
				if c.needs.has(throwaway) {
					if lack := s.lacksAfresh(t.Context(), c.needs); lack != "" {
						t.Skip("needs " + lack)
					}
					s = startSite(t, options, timeout, true)
				}
				check(t, s, c)
			})
		})
	}
	running.Wait()
}

func (s *site) run(ctx context.Context, c *testCase) report.Result {
	return c.judge(c.ownExpectation(), s.observe(ctx, c))
}

func check(t *testing.T, s *site, c *testCase) {
	t.Helper()
	switch r := s.run(t.Context(), c); r.Verdict {
	case report.Skipped:
		t.Skip(r.Reason)
	case report.Failed, report.Broken:
		t.Errorf("cases/%s.txtar: %s", r.Area(), r.Explain())
	case report.Passed:
	}
}

func startSite(t *testing.T, options testbed.Options, timeout time.Duration, forOneCase bool) *site {
	t.Helper()
	cluster := testbed.Start(t, options)
	reach := target{
		shell: func(ctx context.Context, script string) *exec.Cmd {
			cmd := cluster.Command(ctx, cluster.User, script)
			cluster.AllowBecome(cmd)
			return cmd
		},
		scratch:   cluster.User.Work,
		asManager: cluster.Become(cluster.Manager),
		walltime:  5 * time.Minute,
		poll:      50 * time.Millisecond,
		timeout:   timeout,
	}
	if cluster.Slurm != nil {
		reach.poll = 250 * time.Millisecond
	}
	if !cluster.Personal() {
		reach.asOther = cluster.Become(cluster.Other)
	}
	if forOneCase {
		reach.throwaway = string(cluster.State)
	}
	s, err := survey(t.Context(), reach)
	testbed.Check(t, err)
	// Without this, a broken pbsnodes would skip cases rather than fail them.
	if len(s.nodes) != 2 {
		t.Fatalf("pbsnodes shows %d nodes in service, not 2", len(s.nodes))
	}
	return s
}
