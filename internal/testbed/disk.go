package testbed

import (
	"errors"
	"fmt"
	"os"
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
	mountEmpty(c.T, stage)
	runTool(c.T, "cp", "-a", dir+"/.", stage)
	c.Check(unix.Mount(stage, dir, "", unix.MS_MOVE, ""))
	disk := Disk{c.T, dir}
	c.disks = append(c.disks, disk)
	return disk
}

// NewDisk returns an empty disk on which any user can write, as on /tmp.
func NewDisk(t testing.TB) Disk {
	t.Helper()
	NeedMount(t)
	dir := newDir(t, "d")
	mountEmpty(t, dir)
	t.Cleanup(func() { Check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return Disk{t, dir}
}

func mountEmpty(t testing.TB, dir string) {
	t.Helper()
	Check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, diskSize))
	// A size of zero means no limit, so the disk must never be quite empty.
	Check(t, os.WriteFile(filepath.Join(dir, ".disk"), []byte("\n"), 0o600))
}

// Dir returns where the disk is mounted.
func (d Disk) Dir() string { return d.dir }

// Fill shrinks the disk to what is on it. As on any full disk, what is removed afterwards makes room.
func (d Disk) Fill() {
	d.t.Helper()
	Eventually(d.t, "the disk to fill", func() bool {
		var usage unix.Statfs_t
		Check(d.t, unix.Statfs(d.dir, &usage))
		err := d.resize(fmt.Sprint("nr_blocks=", usage.Blocks-usage.Bfree))
		// The kernel refuses if more has been written meanwhile.
		if !errors.Is(err, unix.EINVAL) {
			Check(d.t, err)
		}
		return err == nil
	})
}

// Free undoes Fill.
func (d Disk) Free() {
	d.t.Helper()
	Check(d.t, d.resize(diskSize))
}

func (d Disk) resize(option string) error { return unix.Mount("", d.dir, "", unix.MS_REMOUNT, option) }

func (c *Cluster) unmountDisks() {
	for _, disk := range slices.Backward(c.disks) {
		c.Check(unix.Unmount(disk.dir, unix.MNT_DETACH))
	}
}

// Hang covers a folder with a file system that never answers, until the test ends.
func Hang(t testing.TB, dir string) {
	t.Helper()
	NeedMount(t)
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	Check(t, err)
	Check(t,
		unix.Mount("hang", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device)))
	t.Cleanup(func() { Check(t, errors.Join(unix.Close(device), unix.Unmount(dir, unix.MNT_DETACH))) })
}
