package backends_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

const superviseArg = "supervise"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == superviseArg {
		if native.Supervise() != nil {
			os.Exit(1)
		}
		return
	}
	testbed.Main(m)
}

// site is two nodes of four cores. Each call of open is a server that has just started.
type site struct {
	user, work string
	open       func(ctx context.Context) backends.Backend
}

func TestNativeKeepsTheContract(t *testing.T) {
	self, err := user.Current()
	if err != nil {
		t.Skipf("this process has no account: %v", err)
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SHELL", "/bin/sh")
	spools := t.TempDir()
	checkContract(t, site{user: self.Username, work: t.TempDir(), open: func(ctx context.Context) backends.Backend {
		b := native.New(zerolog.Nop(), quota.NewLedger())
		b.SetNodes([]backends.Node{{Name: "n1", Cores: 4}, {Name: "n2", Cores: 4}})
		return &withNodes{b, func() {
			for _, name := range []string{"n1", "n2"} {
				go native.RunNode(ctx, native.NodeOptions{ //nolint:errcheck // A node that fails shows as jobs that never start.
					Name:          name,
					Dir:           filepath.Join(spools, name),
					Program:       "pbsgate",
					SuperviseArgs: []string{superviseArg},
					Log:           zerolog.Nop(),
					Dial: func(context.Context) (net.Conn, error) {
						near, far := net.Pipe()
						go b.ServeNode(name, far) //nolint:errcheck // As above.
						return near, nil
					},
				})
			}
		}}
	}})
}

// withNodes connects the nodes only once the open attempts have been added, as the server does.
type withNodes struct {
	*native.Backend
	connect func()
}

func (b *withNodes) Run(ctx context.Context, report func(...backends.Status) error) {
	b.connect()
	b.Backend.Run(ctx, report)
}

func TestSlurmKeepsTheContract(t *testing.T) {
	s := testbed.StartSlurm(t)
	checkContract(t, site{user: s.User.Name, work: s.User.Work, open: func(context.Context) backends.Backend {
		return slurm.New(slurm.Options{Name: "hpc", Instance: "contract", URL: s.URL, JWTKey: s.JWTKey, Log: zerolog.Nop()})
	}})
}

// gateway stands in for the real one: it stores reports, and hands the open attempts to each new backend.
type gateway struct {
	t *testing.T
	site
	backend backends.Backend
	stop    func()

	mu       sync.Mutex
	attempts map[backends.Key]backends.Attempt
	stored   map[backends.Key]backends.Status
	diskFull bool
	refused  int
}

func (g *gateway) start() {
	ctx, cancel := context.WithCancel(context.Background())
	g.backend = g.open(ctx)
	for key, a := range g.attempts {
		if last := g.stored[key]; last.Phase.Open() {
			a.Last = &last
			g.backend.Add(a)
		}
	}
	var running sync.WaitGroup
	running.Go(func() { g.backend.Run(ctx, g.store) })
	g.stop = func() { cancel(); running.Wait() }
}

func (g *gateway) store(statuses ...backends.Status) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.diskFull {
		g.refused++
		return errors.New("the disk is full")
	}
	for _, s := range statuses {
		if g.stored[s.Key].Phase.Open() {
			g.stored[s.Key] = s
		}
	}
	return nil
}

// add starts each script in the work folder.
func (g *gateway) add(hosts, cores int, script string) backends.Attempt {
	owner, err := new(account.Directory).ByName(g.user)
	testbed.Check(g.t, err)
	key := backends.Key{Job: int64(len(g.attempts)), Index: -1, Try: 1}
	id := strconv.FormatInt(key.Job, 10)
	a := backends.Attempt{
		Key: key,
		Spec: &backends.Spec{
			ID:     id,
			Name:   "contract",
			User:   g.user,
			Group:  owner.Groups[0].Name,
			Queue:  "batch",
			Cookie: rand.Text(),
			Order:  key.Job,
			Shells: "/bin/sh",
			Request: translate.Request{
				Groups: []translate.Group{{Count: hosts, Cores: cores, Ranks: cores, Threads: 1, Spread: true}},
			},
			Stdout:    backends.Output{Place: backends.Place{Path: filepath.Join(g.work, id+".out")}},
			Join:      "oe",
			Umask:     0o077,
			KillDelay: time.Second,
		},
		Payload: func() (backends.Payload, error) {
			return backends.Payload{Script: "#!/bin/sh\n" + script, Environment: []string{"PBS_O_INITDIR=" + g.work}}, nil
		},
	}
	g.mu.Lock()
	g.attempts[key], g.stored[key] = a, backends.Status{Key: key, Phase: backends.Waiting}
	g.mu.Unlock()
	g.backend.Add(a)
	return a
}

func (g *gateway) await(a backends.Attempt, phase backends.Phase) (status backends.Status) {
	g.t.Helper()
	testbed.Eventually(g.t, "the phase "+string(phase), func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		status = g.stored[a.Key]
		return status.Phase == phase || !status.Phase.Open()
	})
	if status.Phase != phase {
		g.t.Fatalf("got %+v, want the phase %s", status, phase)
	}
	return status
}

func (g *gateway) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(g.work, name))
	return string(text)
}

func (g *gateway) awaitFile(name string) {
	g.t.Helper()
	testbed.Eventually(g.t, name, func() bool { return g.read(name) != "" })
}

func (g *gateway) expect(what string, want, got any) {
	g.t.Helper()
	testbed.Equal(g.t, what, want, got)
}

func checkContract(t *testing.T, s site) {
	g := &gateway{site: s, attempts: map[backends.Key]backends.Attempt{}, stored: map[backends.Key]backends.Status{}}
	g.start()
	t.Cleanup(func() { g.stop() })
	for _, clause := range []struct {
		name  string
		check func(*gateway)
	}{
		{"an attempt that is added twice runs once, on its slots", runsOnce},
		{"a waiting attempt is withdrawn and a running one is not", withdraws},
		{"orders reach a running attempt", obeys},
		{"nothing starts before its report is stored", waitsForTheDisk},
		{"a new backend adopts what the old one left", adopts},
		{"a request that no nodes can hold is refused", refusesTooMuch},
	} {
		t.Run(clause.name, func(t *testing.T) {
			g.t = t
			clause.check(g)
		})
	}
}

func runsOnce(g *gateway) {
	a := g.add(2, 3, `echo ran >>once; sort "$PBS_NODEFILE" | uniq -c; exit 7`)
	g.backend.Add(a)
	status := g.await(a, backends.Ended)
	cores := map[string]int{}
	for _, slot := range status.Slots {
		cores[slot.Host] = len(slot.Cores)
	}
	g.expect("exit status", 7, status.ExitStatus)
	g.expect("cores", map[string]int{"n1": 3, "n2": 3}, cores)
	g.expect("output", "      3 n1\n      3 n2\n", g.read(a.Spec.ID+".out"))
	g.expect("runs", "ran\n", g.read("once"))
}

func withdraws(g *gateway) {
	wide := g.add(2, 4, "echo >wide.up; sleep 300")
	g.await(wide, backends.Running)
	g.awaitFile("wide.up")
	waiting := g.add(1, 1, "echo >withdrawn.ran")
	testbed.Eventually(g.t, "a reason to wait", func() bool { return g.backend.Explain(waiting.Key) != "" })
	testbed.Eventually(g.t, "an outlook with a reason and offers", func() bool {
		outlook := g.backend.Outlook(waiting.Key)
		return outlook.Reason != "" && len(outlook.Offers) > 0 && !outlook.Blocked
	})
	g.expect("a running attempt's outlook", backends.Outlook{}, g.backend.Outlook(wide.Key))
	g.backend.Withdraw(wide.Key)
	g.backend.Withdraw(waiting.Key)
	g.await(waiting, backends.Withdrawn)
	g.await(wide, backends.Running)
	g.backend.Kill(wide.Key, time.Minute)
	g.expect("exit status", 271, g.await(wide, backends.Ended).ExitStatus)
	g.await(g.add(2, 4, "true"), backends.Ended)
	g.expect("trace of the withdrawn attempt", "", g.read("withdrawn.ran"))
}

func obeys(g *gateway) {
	a := g.add(1, 1, "trap 'echo >got.usr1' USR1; trap '' TERM; echo >obeys.up; while :; do sleep 0.1; done 2>/dev/null")
	g.await(a, backends.Running)
	g.awaitFile("obeys.up")
	for _, order := range []backends.Order{{Message: "a 'note' $HOME", ToStdout: true}, {Signal: "USR1"}} {
		testbed.Check(g.t, g.backend.Control(g.t.Context(), a.Key, order))
	}
	g.awaitFile("got.usr1")
	g.backend.Kill(a.Key, 0)
	g.expect("exit status", 265, g.await(a, backends.Ended).ExitStatus)
	g.expect("output", "a 'note' $HOME\n", g.read(a.Spec.ID+".out"))
}

func waitsForTheDisk(g *gateway) {
	locked := func(f func()) { g.mu.Lock(); defer g.mu.Unlock(); f() }
	locked(func() { g.diskFull = true })
	a := g.add(1, 1, "echo >stored.ran")
	testbed.Eventually(g.t, "several refused reports", func() (enough bool) {
		locked(func() { enough = g.refused >= 3 })
		return enough
	})
	g.expect("trace of the attempt", "", g.read("stored.ran"))
	locked(func() { g.diskFull = false })
	g.expect("exit status", 0, g.await(a, backends.Ended).ExitStatus)
}

func adopts(g *gateway) {
	running := g.add(2, 4, "echo ran >>adopted; until [ -e go ]; do sleep 0.1; done; echo >adopted.done; exit 3")
	g.await(running, backends.Running)
	waiting := g.add(1, 1, "echo ran >>follower")
	g.stop()
	testbed.Check(g.t, os.WriteFile(filepath.Join(g.work, "go"), nil, 0o644))
	g.awaitFile("adopted.done")
	g.start()
	g.expect("exit status", 3, g.await(running, backends.Ended).ExitStatus)
	g.await(waiting, backends.Ended)
	g.expect("runs", "ran\nran\n", g.read("adopted")+g.read("follower"))
}

func refusesTooMuch(g *gateway) {
	spec := &backends.Spec{
		Request: translate.Request{Groups: []translate.Group{{Count: 3, Cores: 1, Ranks: 1, Spread: true}}},
	}
	if _, err := g.backend.Check(spec); !errors.Is(err, backends.ErrNoFit) {
		g.t.Errorf("Check of three hosts on two gave %v, want ErrNoFit", err)
	}
}
