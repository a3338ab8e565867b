package chaos

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// daemon is a single server or a node's daemon.
type daemon struct {
	site *site
	// role is what the tally calls it.
	name, role   string
	home         home.Dir
	command, log string
	// disks are those that a power cut reaches, outer ones first.
	disks []*powerDisk

	// turn is held by the fault that has the daemon, and guards process, which is nil while the daemon is down.
	turn    sync.Mutex
	process *exec.Cmd
}

func (s *site) newDaemon(name, role string, dir home.Dir, arguments string) *daemon {
	d := &daemon{site: s, name: name, role: role, home: dir, log: s.Path(name + ".log")}
	d.command = fmt.Sprintf("%s=%s exec pbsgate %s >>%s 2>&1", home.Variable, shellword.Join(string(dir)), arguments,
		shellword.Join(d.log))
	return d
}

// run starts the daemon, and stops it when the test ends.
func (d *daemon) run() {
	d.site.T.Cleanup(func() {
		d.stop(syscall.SIGTERM)
		testbed.ShowLog(d.site.T, d.log)
	})
	d.start()
}

func (d *daemon) start() {
	process := d.site.Command(context.Background(), d.site.Manager, d.command)
	d.site.Check(process.Start())
	d.process = process
}

// stop fails the test if the daemon had died by itself.
func (d *daemon) stop(signal syscall.Signal) {
	if d.process == nil {
		return
	}
	process := d.process
	d.process = nil
	d.site.Check(process.Process.Signal(signal))
	stuck := time.AfterFunc(time.Minute, func() { _ = process.Process.Signal(syscall.SIGQUIT) })
	defer stuck.Stop()
	if err := process.Wait(); err != nil && process.ProcessState.Sys().(syscall.WaitStatus).Signal() != signal {
		d.site.T.Errorf("%s ended by itself: %v", d.name, err)
		testbed.ShowLog(d.site.T, d.log)
	}
}
