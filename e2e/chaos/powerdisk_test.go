package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The request that stops an ext4 at once, and its flag to write neither data nor the journal first.
const (
	ext4Shutdown = 0x8004587d
	noLogFlush   = 2
)

// mountOptions keep ext4 from writing out by itself what a careless program has not synced.
const mountOptions = "loop,noauto_da_alloc,commit=3600,noinit_itable"

const (
	fillerName = ".filler"
	canaryName = ".canary"
)

// powerDisk is an ext4 on a loop device, which can lose all that has not been synced.
type powerDisk struct {
	c          *testbed.Cluster
	dir, image string
	// mu is held while the disk is filled, or has no power.
	mu sync.Mutex
}

func makeImage(t testing.TB) (image string, err error) {
	image = filepath.Join(testbed.NewDisk(t).Dir(), "image")
	err = exec.Command("/sbin/mkfs.ext4", "-q", "-m0", "-b4096", "-Elazy_itable_init,lazy_journal_init", image,
		"900M").Run()
	return image, err
}

func canCutPower(t testing.TB) bool {
	if !testbed.CanMount() {
		return false
	}
	image, err := makeImage(t)
	trial := &powerDisk{dir: t.TempDir(), image: image}
	if err != nil || exec.Command("mount", "-o", mountOptions, image, trial.dir).Run() != nil {
		return false
	}
	defer func() { testbed.Check(t, unix.Unmount(trial.dir, unix.MNT_DETACH)) }()
	root, err := trial.open(".", os.O_RDONLY)
	return err == nil && root.Close() == nil
}

// newPowerDisk moves a folder, which nothing may be using, to a new disk. Move outer folders first.
func newPowerDisk(c *testbed.Cluster, dir string) *powerDisk {
	image, err := makeImage(c.T)
	c.Check(err)
	p := &powerDisk{c: c, dir: dir, image: image}
	c.Manage(fmt.Sprintf("mv %s %[1]s.old && mkdir %[1]s", dir))
	p.mount()
	c.T.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	c.Manage(fmt.Sprintf("rmdir %s/lost+found && cp -a %[1]s.old/. %[1]s && rm -r %[1]s.old && sync -f %[1]s", dir))
	return p
}

func (p *powerDisk) mount() { p.c.Manage("mount -o " + mountOptions + " " + p.image + " " + p.dir) }

// unmount waits for the commands that have a file open.
func (p *powerDisk) unmount() {
	testbed.Eventually(p.c.T, "the last user of "+p.dir, func() bool { return unix.Unmount(p.dir, 0) == nil })
}

var errForeignDisk = errors.New("not on the test's own loop device")

// open returns a file only if the open descriptor is on the loop device of this disk's image. Where a mount has failed,
// the same path leads to the machine's own disk, which may be an ext4 too, and must never be stopped or filled.
func (p *powerDisk) open(name string, flags int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(p.dir, name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := p.checkOwn(file); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is %w: %w", file.Name(), errForeignDisk, err), file.Close())
	}
	return file, nil
}

func (p *powerDisk) checkOwn(file *os.File) error {
	var status unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &status); err != nil {
		return err
	}
	// Only a loop device has this file.
	text, err := os.ReadFile(
		fmt.Sprintf("/sys/dev/block/%d:%d/loop/backing_file", unix.Major(status.Dev), unix.Minor(status.Dev)))
	if err != nil {
		return err
	}
	if backing := strings.TrimSuffix(string(text), "\n"); backing != p.image {
		return fmt.Errorf("its image is %s, not %s", backing, p.image)
	}
	return nil
}

func (p *powerDisk) Fill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	filler, err := p.open(fillerName, os.O_WRONLY|os.O_CREATE)
	p.c.Check(err)
	defer filler.Close()
	// A request that is too large keeps the blocks that it got.
	if err := unix.Fallocate(int(filler.Fd()), 0, 0, 1<<30); !errors.Is(err, unix.ENOSPC) {
		p.c.T.Fatalf("%s did not fill: %v", p.dir, err)
	}
}

func (p *powerDisk) Free() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeFiller()
}

func (p *powerDisk) removeFiller() { p.c.Check(os.RemoveAll(filepath.Join(p.dir, fillerName))) }

// cutPower stops the disks, lets kill end their users, and brings them back with only what had reached them. It reports
// whether a last write to each, which was not synced, is gone. The kernel may have written that out by itself.
func cutPower(disks []*powerDisk, kill func()) (dropped bool) {
	for _, p := range disks {
		p.mu.Lock()
		defer p.mu.Unlock()
	}
	for _, p := range disks {
		p.stop()
	}
	kill()
	for _, p := range slices.Backward(disks) {
		p.unmount()
	}
	dropped = true
	for _, p := range disks {
		p.mount()
		p.removeFiller()
		canary := filepath.Join(p.dir, canaryName)
		text, _ := os.ReadFile(canary)
		dropped = dropped && string(text) != canaryName
		p.c.Check(os.RemoveAll(canary))
	}
	return dropped
}

func (p *powerDisk) stop() {
	root, err := p.open(".", os.O_RDONLY)
	p.c.Check(err)
	defer root.Close()
	// A full disk takes no canary.
	_ = os.WriteFile(filepath.Join(p.dir, canaryName), []byte(canaryName), 0o600)
	p.c.Check(unix.IoctlSetPointerInt(int(root.Fd()), ext4Shutdown, noLogFlush))
}

func TestPowerDiskOpensOnlyItsOwnDevice(t *testing.T) {
	if !canCutPower(t) {
		t.Skip("needs root and loop devices")
	}
	c := testbed.Start(t, testbed.Options{NoNodes: true, Bare: true})
	newDisk := func() *powerDisk {
		dir := filepath.Join(testbed.NewDisk(t).Dir(), "disk")
		c.Check(os.Mkdir(dir, 0o755))
		return newPowerDisk(c, dir)
	}
	own, other := newDisk(), newDisk()
	root, err := own.open(".", os.O_RDONLY)
	c.Check(err)
	c.Check(root.Close())

	_, err = (&powerDisk{dir: other.dir, image: own.image}).open(".", os.O_RDONLY)
	c.Equal("whether another image is refused", true, errors.Is(err, errForeignDisk))
	own.unmount()
	_, err = own.open(".", os.O_RDONLY)
	c.Equal("whether the bare folder is refused", true, errors.Is(err, errForeignDisk))
}
