package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// diskSize is a bound: a disk costs only the memory of what is on it.
const diskSize = "size=1g"

// Disk is a small file system that exists only on the private machine.
type Disk struct {
	t   testing.TB
	dir string
}

// CanMount reports whether [Cluster.Mount] works here.
func CanMount() bool { return bed.private }

// NeedMount skips the test unless [CanMount].
func NeedMount(t testing.TB) {
	t.Helper()
	if !CanMount() {
		t.Skip("needs a disk of its own: run the tests as root")
	}
}

// Mount moves a folder of the cluster, which must be down, onto a disk of its own. Mount outer folders first.
func (c *Cluster) Mount(dir string) Disk {
	c.T.Helper()
	NeedMount(c.T)
	stage := newDir(c.T, "d")
	c.Check(unix.Mount("tmpfs", stage, "tmpfs", 0, diskSize))
	if output, err := exec.Command("cp", "-a", dir+"/.", stage).CombinedOutput(); err != nil {
		c.T.Fatalf("copying %s: %v: %s", dir, err, output)
	}
	// A size of zero means no limit, so the disk must never be empty.
	c.Check(os.WriteFile(filepath.Join(stage, ".disk"), []byte("\n"), 0o600))
	c.Check(unix.Mount(stage, dir, "", unix.MS_MOVE, ""))
	disk := Disk{c.T, dir}
	c.disks = append(c.disks, disk)
	return disk
}

// Fill shrinks the disk to what is on it. As on any full disk, what is removed afterwards makes room.
func (d Disk) Fill() {
	d.t.Helper()
	Eventually(d.t, "the disk to fill", func() bool {
		var usage unix.Statfs_t
		check(d.t, unix.Statfs(d.dir, &usage))
		err := d.resize(fmt.Sprint("nr_blocks=", usage.Blocks-usage.Bfree))
		// The kernel refuses if more has been written meanwhile.
		if !errors.Is(err, unix.EINVAL) {
			check(d.t, err)
		}
		return err == nil
	})
}

// Free undoes Fill.
func (d Disk) Free() {
	d.t.Helper()
	check(d.t, d.resize(diskSize))
}

func (d Disk) resize(option string) error { return unix.Mount("", d.dir, "", unix.MS_REMOUNT, option) }

func (c *Cluster) unmountDisks() {
	for _, disk := range slices.Backward(c.disks) {
		c.Check(unix.Unmount(disk.dir, unix.MNT_DETACH))
	}
}
