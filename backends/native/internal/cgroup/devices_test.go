package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// This needs no controller, so it also runs where those are in version 1.
func TestRealVersion2GroupWithholdsDevices(t *testing.T) {
	table, err := mountinfo.GetMounts(nil)
	testbed.Check(t, err)
	root := hierarchies(table)[""]
	dir := filepath.Join(root, "pbsgate-devices"+strconv.Itoa(os.Getpid()))
	if root == "" || os.Mkdir(dir, passable) != nil {
		t.Skip("needs root and a version 2 hierarchy")
	}
	h := &Host{parent: Group{Unified: true, Memory: root, CPUTime: root}}
	g := h.Group(filepath.Base(dir), nil, 1)
	t.Cleanup(func() { testbed.Check(t, g.Destroy()) })
	err = h.ConfinesDevices()
	if errors.Is(err, fs.ErrPermission) {
		t.Skip("needs the right to load BPF programs")
	}
	testbed.Check(t, err)
	full, random := unix.Mkdev(1, 7), unix.Mkdev(1, 8)
	h.Withhold(g, []uint64{full, random})
	testbed.Check(t, g.Create(Limits{}, nil))

	// The program in the group outlives the descriptors that made it, and so a supervisor that is killed.
	opens := func(path string) bool {
		pid, err := g.Start("/bin/sh", []string{"sh", "-c", `exec 3<"$0"`, path},
			&syscall.ProcAttr{Sys: &syscall.SysProcAttr{}})
		testbed.Check(t, err)
		var status syscall.WaitStatus
		_, err = syscall.Wait4(pid, &status, 0, nil)
		testbed.Check(t, err)
		return status.ExitStatus() == 0
	}
	testbed.Equal(t, "whether zero, full and random open", []bool{true, false, false},
		[]bool{opens("/dev/zero"), opens("/dev/full"), opens("/dev/random")})

	guest := exec.Command("/bin/sh", "-c", "read go; exec 3</dev/full")
	gate, err := guest.StdinPipe()
	testbed.Check(t, err)
	testbed.Check(t, guest.Start())
	testbed.Check(t, g.Adopt(guest.Process.Pid))
	testbed.Equal(t, "the members", []int{guest.Process.Pid}, g.Members())
	testbed.Check(t, gate.Close())
	if guest.Wait() == nil {
		t.Error("an adopted process can open a device that is withheld")
	}
}
