package conformance

import (
	"context"
	"os/exec"
	"sync"
	"testing"
	"time"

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
	if err != nil {
		t.Fatal(err)
	}
	shared := startSite(t, options, timeout, false)
	slots := make(chan struct{}, casesAtOnce)
	var running sync.WaitGroup
	for _, c := range cases {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(c.id(), func(t *testing.T) {
				s := shared
				if c.needs.has(throwaway) {
					skipIfFreshClusterLacks(t, *shared, c)
					s = startSite(t, options, timeout, true)
				}
				report(t, s, c)
			})
		})
	}
	running.Wait()
}

// skipIfFreshClusterLacks saves starting a cluster only to learn that it is like the shared one.
func skipIfFreshClusterLacks(t *testing.T, like site, c *testCase) {
	t.Helper()
	like.throwaway = "yet to start"
	if lack := like.lacks(t.Context(), c.needs); lack != "" {
		t.Skip("needs " + lack)
	}
}

func report(t *testing.T, s *site, c *testCase) {
	t.Helper()
	r, err := s.run(t.Context(), c)
	if err != nil {
		t.Error(err)
	}
	switch r.verdict {
	case skipped:
		t.Skip(r.detail)
	case failed:
		t.Errorf("%s (%s)\ncases/%s.txtar, %s", c.shows, c.authority, c.area, r.detail)
	case passed:
	}
}

func startSite(t *testing.T, options testbed.Options, timeout time.Duration, forOneCase bool) *site {
	t.Helper()
	cluster := testbed.Start(t, options)
	reach := targetOf(cluster, timeout)
	if forOneCase {
		reach.throwaway = string(cluster.State)
	}
	return mustSurvey(t, reach)
}

func targetOf(cluster *testbed.Cluster, timeout time.Duration) target {
	reach := target{
		shell: func(ctx context.Context, script string) *exec.Cmd {
			cmd := cluster.Command(ctx, cluster.User, script)
			cluster.AllowBecome(cmd)
			return cmd
		},
		scratch:   cluster.User.Work,
		asManager: cluster.Become(cluster.Manager),
		native:    cluster.Slurm == nil,
		poll:      50 * time.Millisecond,
		timeout:   timeout,
	}
	if !reach.native {
		reach.poll = 250 * time.Millisecond
	}
	if !cluster.Personal() {
		reach.asOther = cluster.Become(cluster.Other)
	}
	return reach
}

func mustSurvey(t *testing.T, reach target) *site {
	t.Helper()
	s, err := survey(t.Context(), reach)
	if err != nil {
		t.Fatal(err)
	}
	// Without this, a broken pbsnodes would skip cases rather than fail them.
	if len(s.nodes) != 2 {
		t.Fatalf("pbsnodes shows %d nodes in service, not 2", len(s.nodes))
	}
	return s
}
