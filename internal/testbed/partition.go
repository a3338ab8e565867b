package testbed

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
)

const ipProgram = "/sbin/ip"

// canRoute moves the private machine's rule for its own addresses back, so that other rules can come before it.
var canRoute = sync.OnceValue(func() bool {
	return bed.private && route("rule add pref 100 lookup local", "rule del pref 0") == nil
})

func route(commands ...string) error {
	cmd := exec.Command(ipProgram, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", ipProgram, err, said)
	}
	return nil
}

// CanIsolate reports whether [Server.Isolate] works here. It needs the private machine, and iproute2.
func (c *Cluster) CanIsolate() bool { return canRoute() }

// Isolate drops the packets between this server and the others, or else skips the test. Commands, nodes and Slurm
// still reach it.
func (s *Server) Isolate() {
	s.c.T.Helper()
	if !s.c.CanIsolate() {
		s.c.T.Skip("needs a network of its own: run the tests as root, with iproute2")
	}
	for _, other := range s.c.servers {
		if other != s {
			s.cut(s, other)
			s.cut(other, s)
		}
	}
}

// cut drops both directions of the connections that one server makes to another. A port is one cluster's alone.
func (s *Server) cut(from, to *Server) {
	s.c.T.Helper()
	text, err := os.ReadFile(to.State.Seat())
	if os.IsNotExist(err) {
		return
	}
	var seat struct{ Address string }
	s.c.Check(json.Unmarshal(text, &seat))
	host, port, err := net.SplitHostPort(seat.Address)
	s.c.Check(err)
	for _, rule := range []string{
		fmt.Sprintf("pref 10 from %s to %s ipproto tcp dport %s blackhole", from.host, host, port),
		fmt.Sprintf("pref 10 from %s to %s ipproto tcp sport %s blackhole", host, from.host, port),
	} {
		s.c.Check(route("rule add " + rule))
		s.cuts = append(s.cuts, rule)
	}
}

// Heal undoes [Server.Isolate].
func (s *Server) Heal() {
	s.c.T.Helper()
	for _, rule := range s.cuts {
		s.c.Check(route("rule del " + rule))
	}
	s.cuts = nil
}
