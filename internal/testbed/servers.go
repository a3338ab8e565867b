package testbed

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// Server is one of a cluster's servers.
type Server struct {
	Name  string
	State home.Dir
	c     *Cluster
	// host is its loopback address.
	host   string
	frozen bool
	// cuts are the routing rules that isolate it.
	cuts []string
}

// listing is what `pbsgate servers --json` prints. The package of its types has tests that use this one.
type listing struct {
	Leader  string
	Servers []listed
}

type listed struct {
	Name, State string
	Lag         int
}

// planServers returns the flag for `pbsgate up`.
func (c *Cluster) planServers(count int) string {
	if count <= 1 {
		c.noteServer(Host, c.State)
		return ""
	}
	for i := range count {
		name := fmt.Sprint("s", i+1)
		c.noteServer(name, c.State.LocalServer(name))
	}
	return fmt.Sprint(" --servers ", count)
}

func (c *Cluster) noteServer(name string, state home.Dir) *Server {
	s := &Server{Name: name, State: state, c: c, host: fmt.Sprint("127.0.0.", 11+len(c.servers))}
	c.servers = append(c.servers, s)
	return s
}

// Servers returns every server that the test has had, whether or not it runs.
func (c *Cluster) Servers() []*Server { return slices.Clone(c.servers) }

// AddServer adds a server to a running cluster, and returns when that has a vote.
func (c *Cluster) AddServer(name string) *Server {
	c.T.Helper()
	leader := c.Leader()
	if !home.Exists(leader.State.Seat()) {
		// A single server goes by its machine's name.
		leader.Name = leader.status().Leader
		if !strings.Contains(c.Manage("qmgr -c 'print server'"), " listen = ") {
			c.Qmgr("set server listen = " + leader.host + ":0")
		}
	}
	s := c.noteServer(name, c.State+home.Dir("-"+name))
	s.Rejoin()
	return s
}

// status returns nil unless the server answers soon, by itself or through the leader.
func (s *Server) status() *listing {
	if s.frozen || len(s.cuts) > 0 || s.PID() == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	text, err := s.c.Command(ctx, s.c.Manager, s.Env()+"exec pbsgate servers --json").Output()
	var status listing
	if err != nil || json.Unmarshal(text, &status) != nil {
		return nil
	}
	return &status
}

// awaitStatus returns the leader, once it answers and what it says is as wanted.
func (c *Cluster) awaitStatus(what string, wanted func(*listing) bool) (leader *Server) {
	c.T.Helper()
	Eventually(c.T, what, func() bool {
		for _, s := range c.servers {
			status := s.status()
			if status == nil || (status.Leader != s.Name && len(c.servers) > 1) {
				continue
			}
			leader = s
			return wanted(status) && (!s.State.IsLocalServer() || s.State.HasFront())
		}
		return false
	})
	return leader
}

// Leader waits until a server leads that is neither frozen nor isolated.
func (c *Cluster) Leader() *Server {
	c.T.Helper()
	return c.awaitStatus("a leader", func(*listing) bool { return true })
}

// Standbys returns all servers but the [Cluster.Leader].
func (c *Cluster) Standbys() []*Server {
	c.T.Helper()
	leader := c.Leader()
	return slices.DeleteFunc(c.Servers(), func(s *Server) bool { return s == leader })
}

// AwaitServers waits until each server of the group is reachable, votes and has caught up.
func (c *Cluster) AwaitServers() {
	c.T.Helper()
	c.awaitStatus("all servers to catch up", func(status *listing) bool {
		return !slices.ContainsFunc(status.Servers, func(s listed) bool { return !isReady(s) || s.Lag > 0 })
	})
}

func isReady(s listed) bool { return s.State == "leader" || s.State == "standby" }

// Host returns the server's loopback address.
func (s *Server) Host() string { return s.host }

// Env begins a snippet whose commands go to the server's own socket.
func (s *Server) Env() string {
	return "export " + home.Variable + "=" + shellword.Join(string(s.State)) + "; "
}

// PID returns zero for a server that is not running.
func (s *Server) PID() int { return daemon.Find(s.State.PIDFile()) }

func (s *Server) end(signal syscall.Signal) {
	s.c.T.Helper()
	if pid := s.PID(); pid != 0 {
		s.c.Check(syscall.Kill(pid, signal))
		s.Thaw()
		s.c.AwaitGone(pid)
	}
}

// Kill ends the server with SIGKILL, and returns when it is gone.
func (s *Server) Kill() { s.end(syscall.SIGKILL) }

// Stop ends the server as systemd does, and returns when it is gone.
func (s *Server) Stop() { s.end(syscall.SIGTERM) }

// Freeze returns when the server's process has stopped.
func (s *Server) Freeze() {
	s.c.T.Helper()
	pid := s.c.PID(s.State.PIDFile())
	s.c.Check(syscall.Kill(pid, syscall.SIGSTOP))
	s.frozen = true
	Eventually(s.c.T, s.Name+" to freeze", func() bool { return strings.HasPrefix(ProcessStatus(pid, "State"), "T") })
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() {
	s.frozen = false
	if pid := s.PID(); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGCONT) // It may have just ended.
	}
}

// Start starts a server that is not running, and does not wait for a leader.
func (s *Server) Start() {
	s.c.T.Helper()
	log := shellword.Join(s.State.ServerLog())
	s.c.Manage(s.Env() + "cd /; setsid pbsgate server >>" + log + " 2>&1 </dev/null &")
	Eventually(s.c.T, s.Name+" to start", func() bool { return s.PID() != 0 })
}

// Wipe kills the server and removes its folder, as the loss of its disk would.
func (s *Server) Wipe() {
	s.c.T.Helper()
	s.Kill()
	s.c.Check(os.RemoveAll(string(s.State)))
}

// Rejoin joins a stopped server anew, starts it, and returns when it has a vote.
func (s *Server) Rejoin() {
	s.c.T.Helper()
	if !home.Exists(string(s.State)) {
		s.c.Manager.mkdir(s.c.T, string(s.State))
	}
	token := s.c.Manage(s.c.Leader().Env() + "pbsgate hosts invite --server " + s.Name)
	s.c.Manage(s.Env() + "pbsgate join --listen " + s.host + ":0 " + shellword.Join(token))
	s.Start()
	s.c.awaitStatus(s.Name+" to get a vote", func(status *listing) bool {
		return slices.ContainsFunc(status.Servers, func(o listed) bool { return o.Name == s.Name && isReady(o) })
	})
}

// mendServers undoes what would keep the cluster from ending its jobs.
func (c *Cluster) mendServers() {
	for _, s := range c.servers {
		ShowLog(c.T, s.State.ServerLog())
		s.Thaw()
		s.Heal()
	}
}

// stopAddedServers stops those that `pbsgate down` does not know.
func (c *Cluster) stopAddedServers() {
	for _, s := range c.servers {
		s.Kill()
	}
}
