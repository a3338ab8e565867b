// Package hosts tests a cluster of several hosts, each a set of namespaces on a bridge of the test's own.
package hosts

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const rootsPath = "PATH=$PATH:/usr/sbin:/sbin; "

var networks atomic.Int32

// site is a server on the test bed's own machine, and the hosts around it.
type site struct {
	*testbed.Cluster
	dir     string
	network int32
	// local is a folder that no two hosts share. The rest of the user's home is shared.
	local string
}

// host has its own network, name, mounts and PBSGATE_HOME.
type host struct {
	*site
	name, link, state string
	holder, daemon    *exec.Cmd
}

var hostNames = []string{"login", "c1", "c2", "c3"}

func newSite(t *testing.T, qmgr string) *site {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "spare np=1", Qmgr: "set node spare state = offline\n" + qmgr})
	c.NeedOther()
	s := &site{
		Cluster: c, dir: filepath.Dir(string(c.State)), network: networks.Add(1), local: filepath.Join(c.User.Home, "local"),
	}
	names := "127.0.0.1 localhost\n"
	for i, name := range hostNames {
		names += s.address(i+10) + " " + name + "\n"
	}
	s.Check(os.WriteFile(filepath.Join(s.dir, "hosts"), []byte(names), 0o644))
	s.Must("mkdir " + s.local)
	s.root(fmt.Sprintf("ip link add br%[1]d type bridge && ip addr add %[2]s/24 dev br%[1]d && ip link set br%[1]d up",
		s.network, s.address(1)))
	s.Qmgr("set server listen = " + s.address(1) + ":15010")
	return s
}

func (s *site) address(n int) string { return fmt.Sprintf("10.77.%d.%d", s.network, n) }

func (s *site) root(snippet string) string {
	s.T.Helper()
	return s.Manage(rootsPath + snippet)
}

// boot makes the host with the given index in hostNames. It has not joined.
func (s *site) boot(index int) *host {
	h := &host{
		site: s, name: hostNames[index], link: fmt.Sprintf("v%d-%d", s.network, index),
		state: filepath.Join(s.dir, hostNames[index]),
	}
	h.holder = exec.Command("sleep", "infinity")
	h.holder.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNS,
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS,
	}
	s.Check(h.holder.Start())
	s.T.Cleanup(func() {
		h.plug("up")
		h.stop(syscall.SIGUSR1)
		_ = h.holder.Process.Kill()
		_ = h.holder.Wait()
		testbed.ShowLog(s.T, h.state+".log")
	})
	s.root(fmt.Sprintf("ip link add %s type veth peer name eth0 netns %d && ip link set %[1]s master br%[3]d up", h.link,
		h.holder.Process.Pid, s.network))
	const setUp = `hostname %s && ip link set lo up && ip addr add %s/24 dev eth0 && ip link set eth0 up &&
		mount --bind %s/hosts /etc/hosts && mount -t tmpfs -o uid=%d none %s`
	h.root(fmt.Sprintf(setUp, h.name, s.address(index+10), s.dir, s.User.UID, s.local))
	return h
}

// join boots a host, joins it and starts its daemon.
func (s *site) join(index int, flags string) *host {
	h := s.boot(index)
	h.root("pbsgate join " + s.root("pbsgate hosts invite "+h.name+" "+flags))
	h.start()
	return h
}

// enter returns a snippet of the manager's that runs the given one on the host, as the account.
func (h *host) enter(as testbed.Account, snippet string) string {
	words := []string{
		"nsenter", "--target", fmt.Sprint(h.holder.Process.Pid), "--net", "--uts", "--mount", "env",
		"PBSGATE_HOME=" + h.state,
	}
	if as.UID != 0 {
		words = append(words, h.Become(as)...)
	}
	return "exec " + shellword.Join(append(words, "bash", "-c", "cd "+as.Work+"; "+snippet)...)
}

func (h *host) run(as testbed.Account, snippet string) testbed.Result {
	h.T.Helper()
	return h.RunManager(h.enter(as, snippet))
}

func (h *host) root(snippet string) {
	h.T.Helper()
	h.Manage(h.enter(h.Manager, rootsPath+snippet))
}

func (h *host) user(snippet string) string {
	h.T.Helper()
	return h.Manage(h.enter(h.User, snippet))
}

func (h *host) start() {
	h.T.Helper()
	h.daemon = h.Command(context.Background(), h.Manager, h.enter(h.Manager, "exec pbsgate node 2>>"+h.state+".log"))
	h.Check(h.daemon.Start())
	testbed.Eventually(h.T, h.name+" to connect", func() bool {
		return h.run(h.User,
			"pbsgate hosts | grep -q '^"+h.name+" .*connected' && ! pbsnodes -l down | grep -q '^"+h.name+" '").Status == 0
	})
}

func (h *host) stop(signal syscall.Signal) {
	if h.daemon != nil {
		_ = h.daemon.Process.Signal(signal)
		_ = h.daemon.Wait()
		h.daemon = nil
	}
}

// plug sets the host's link up or down.
func (h *host) plug(state string) { h.site.root("ip link set " + h.link + " " + state) }
