package chaos

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	nativeQueue  = "local"
	slurmQueue   = "batch"
	coresPerNode = 4
)

var nodeNames = []string{"a1", "a2"}

const siteSettings = `create queue local queue_type = Execution, backend = native, enabled = True, started = True
set server keep_completed = 86400
set server mail_domain = never
`

// site is a cluster whose daemons are the test's own children, and whose links all pass through proxies.
type site struct {
	*testbed.Cluster
	queues []string
	server *daemon
	nodes  []*daemon
	// spools are the nodes' folders.
	spools []string
	// links and disks are by the name that the tally gives them.
	links map[string]*proxy
	disks map[string]testbed.Disk
	// destination has the folders o and e, for the jobs' streams, and slurmSpool is the user's on Slurm's nodes.
	destination, slurmSpool string
	// outputFaults has jobs print much, and fills their destination and Slurm's spool too.
	outputFaults bool
	tally        tally
	stuck        bool
}

func newSite(t *testing.T, withSlurm bool) *site {
	outputFaults := testbed.CanMount()
	var destination, slurmSpool testbed.Disk
	if outputFaults {
		// Slurm's nodes see only the disks that are older than they are.
		destination, slurmSpool = testbed.NewDisk(t), testbed.NewDisk(t)
	}
	c := testbed.Start(t, testbed.Options{Slurm: withSlurm, NoNodes: true, Qmgr: siteSettings})
	if c.Manager.UID != os.Geteuid() {
		t.Skip("the server would not take root's proxy for a node: run the tests as an ordinary user")
	}
	s := &site{Cluster: c, queues: []string{nativeQueue}, links: map[string]*proxy{}, disks: map[string]testbed.Disk{}}
	s.destination, s.slurmSpool, s.outputFaults = c.User.Work, filepath.Join(c.User.Home, ".pbsgate"), outputFaults
	if outputFaults {
		s.destination, s.disks["the jobs' output"] = destination.Dir(), destination
	}
	if outputFaults && withSlurm {
		c.Qmgr(fmt.Sprintf("set backend hpc spool_dir = %q", slurmSpool.Dir()))
		s.slurmSpool, s.disks["the spool of Slurm's nodes"] = filepath.Join(slurmSpool.Dir(), c.User.Name), slurmSpool
	}
	for _, name := range nodeNames {
		c.Qmgr(fmt.Sprintf("create node %s np = %d", name, coresPerNode))
	}
	if withSlurm {
		rest := newProxy(t, "tcp", "127.0.0.1:0", strings.TrimPrefix(c.Slurm.URL, "http://"))
		c.Qmgr(fmt.Sprintf(`set backend hpc url = "http://%s"`, rest.listener.Addr().(*net.TCPAddr)))
		s.queues, s.links["slurmrestd"] = append(s.queues, slurmQueue), rest
	}
	c.Manage("pbsgate down")
	s.mount("the database", string(c.State))
	s.mount("the accounting log", c.State.Accounting())
	s.server = s.newDaemon("server", c.State, "server")
	for _, name := range nodeNames {
		// The node has a state folder of its own, in which the server's socket is the proxy's.
		dir := home.Dir(filepath.Join(string(c.State), "home-"+name))
		c.Check(os.MkdirAll(dir.Node(name), 0o755))
		s.mount("the spool of "+name, dir.Node(name))
		s.links[name] = newProxy(t, "unix", dir.Socket(), c.State.Socket())
		s.nodes = append(s.nodes, s.newDaemon(name, dir, "node --name "+name))
		s.spools = append(s.spools, dir.Node(name))
	}
	return s
}

func (s *site) mount(name, dir string) {
	if testbed.CanMount() {
		s.disks[name] = s.Mount(dir)
	}
}

// daemon is the server or a node's daemon. One goroutine uses it at a time.
type daemon struct {
	site               *site
	name, command, log string
	// process is nil while the daemon is down.
	process *exec.Cmd
}

func (s *site) newDaemon(name string, dir home.Dir, arguments string) *daemon {
	d := &daemon{site: s, name: name, log: s.Path(name + ".log")}
	d.command = fmt.Sprintf("%s=%s exec pbsgate %s >>%s 2>&1", home.Variable, shellword.Join(string(dir)), arguments,
		shellword.Join(d.log))
	s.T.Cleanup(func() {
		d.stop(syscall.SIGTERM)
		testbed.ShowLog(s.T, d.log)
	})
	d.start()
	return d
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
