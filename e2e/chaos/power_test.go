package chaos

import (
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// halt returns when a process can no longer act on what happens around it.
func (s *site) halt(pid int) {
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	testbed.Eventually(s.T, "a process to stop", func() bool {
		state := testbed.ProcessStatus(pid, "State")
		// One that waits in the kernel stops before it runs on.
		return state == "" || strings.ContainsAny(state[:1], "TZD") || syscall.Kill(pid, syscall.SIGSTOP) != nil
	})
}

func (s *site) countPowerCut(dropped bool) {
	if !dropped {
		s.tally.add("of the power cuts came just after the kernel had written all out")
	}
}

func (s *site) cutServerPower(dice) {
	s.server.turn.Lock()
	defer s.server.turn.Unlock()
	s.tally.add("power cuts of the server")
	s.cutPowerOfServers(s.server)
	s.server.start()
}

// cutPowerOfServers leaves them down.
func (s *site) cutPowerOfServers(servers ...*daemon) {
	var disks []*powerDisk
	for _, server := range servers {
		s.halt(server.process.Process.Pid)
		disks = append(disks, server.disks...)
	}
	s.countPowerCut(cutPower(disks, func() {
		for _, server := range servers {
			server.stop(syscall.SIGKILL)
		}
	}))
}

func (s *site) cutNodePower(d dice) { s.cutPowerOf(pick(d, s.nodes)) }

func (s *site) cutPowerOf(node *daemon) {
	node.turn.Lock()
	defer node.turn.Unlock()
	defer s.harms.begin(powerCut, node.name)()
	s.losePower(node)
	node.start()
}

// losePower leaves the node down.
func (s *site) losePower(node *daemon) {
	s.halt(node.process.Process.Pid)
	// All stop before any dies, so that none sees the end of another.
	var halted []int
	testbed.Eventually(s.T, "the node to stand still", func() bool {
		running := s.processes(func(p process) bool { return node.hosts(p) && !slices.Contains(halted, p.pid) })
		for _, p := range running {
			s.halt(p.pid)
			halted = append(halted, p.pid)
		}
		return len(running) == 0
	})
	s.tally.add("power cuts of a node")
	s.countPowerCut(cutPower(node.disks, func() {
		node.stop(syscall.SIGKILL)
		testbed.Eventually(s.T, "the end of the node's processes", func() bool {
			left := s.processes(node.hosts)
			signalAll(left, syscall.SIGKILL)
			return len(left) == 0
		})
	}))
}

func newPoweredSite(t *testing.T) *site {
	testbed.NeedMount(t)
	s := newSite(t, plan{servers: 1, faults: []family{serverPower, nodePower}})
	if !s.has(serverPower) {
		t.Skip("needs root and loop devices")
	}
	s.Until("qstat -B")
	return s
}

// survivesPowerCut cuts the server's power as soon as a job has been acknowledged.
func (s *site) survivesPowerCut() bool {
	id := s.Submit("true", "-h")
	s.cutServerPower(dice{})
	s.Until("qstat -B")
	return s.Run("qstat "+id).Status == 0
}

func TestAcknowledgedJobSurvivesAPowerCutOnlyByItsSync(t *testing.T) {
	const cuts = 3
	s := newPoweredSite(t)
	for range cuts {
		s.Equal("whether the job survived", true, s.survivesPowerCut())
	}
	// The kernel may write the job out by itself, but not each time.
	testbed.Eventually(t, "a server that does not sync to lose a job", func() bool {
		s.server.stop(syscall.SIGKILL)
		s.Check(withoutSyncs(s.server.start))
		s.Until("qstat -B")
		return !s.survivesPowerCut()
	})
}

// withoutSyncs calls start on a thread whose children find that every sync succeeds, and does nothing.
func withoutSyncs(start func()) error {
	const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the system call
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO}, // with the error 0
	}
	result := make(chan error, 1)
	go func() {
		defer close(result)
		// The thread is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
		if errno != 0 {
			result <- errno
			return
		}
		start()
	}()
	return <-result
}

func TestJobIsLostAndNotRunAgainAfterItsNodesPowerCut(t *testing.T) {
	s := newPoweredSite(t)
	id := s.Submit(testbed.Gated("gated", 0), "-l", "nodes=a1")
	s.AwaitFile("gated.pid")
	s.losePower(s.nodes[0])
	// A node that has to write anything anew cannot start like this.
	s.nodes[0].disks[0].Fill()
	s.nodes[0].start()
	s.AwaitExit(id, "-4")
	s.Equal("the runs", "run\n", s.Read("gated.runs"))
}

func TestKeptOutputSurvivesItsNodesPowerCut(t *testing.T) {
	s := newPoweredSite(t)
	s.Must("mkdir -m 555 closed")
	id := s.Submit("echo whole", "-l", "nodes=a1", "-j", "oe", "-o", "closed/out")
	s.AwaitExit(id, "0")
	s.cutPowerOf(s.nodes[0])
	s.Must("chmod 755 closed")
	s.AwaitFile("closed/out")
	s.Equal("the output", "whole\n", s.Read("closed/out"))
}
