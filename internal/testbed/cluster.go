package testbed

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// Options shape a cluster. The zero value gives two native nodes and the default queue "batch".
type Options struct {
	// Nodes is a nodes file. The default is "n1 np=4 fast" and "n2 np=4 bigmem".
	Nodes string
	// NoNodes starts no native node.
	NoNodes bool
	// Bare leaves out the queue and the server's settings.
	Bare bool
	// Slurm starts a real Slurm, as [StartSlurm] does, and makes it the default backend, "hpc", on partition "long".
	// The cluster then has native nodes only if Nodes names some.
	Slurm bool
	// SlurmSite goes with Slurm.
	SlurmSite SlurmSite
	// Servers, if set, is the number of servers on this machine. See [Cluster.Servers].
	Servers int
	// ServerName is the name in job ids, by default [Host].
	ServerName string
	// Qmgr holds directives to apply last.
	Qmgr string
	// Programs is a folder with another release's programs, which the cluster runs until [Cluster.Install].
	Programs string
}

const defaultNodes = "n1 np=4 fast\nn2 np=4 bigmem\n"

const defaultSite = `create queue batch
set queue batch queue_type = Execution
set queue batch resources_default.nodes = 1
set queue batch resources_default.walltime = 01:00:00
set queue batch enabled = True
set queue batch started = True
set server default_queue = batch
set server keep_completed = 300
set server query_other_jobs = True
set server scheduling = True
`

const slurmBinding = `create backend hpc type = slurm, url = "%s", jwt_key = "%s", partition = long
set server default_backend = hpc
`

// Cluster is a running cluster. Its methods fail the test that started it.
type Cluster struct {
	User    Account
	Other   Account  // a second ordinary user; zero on a personal cluster
	Manager Account  // root, working in User's folder; on a personal cluster, User
	State   home.Dir // $PBSGATE_HOME
	Slurm   *Slurm   // nil without Options.Slurm
	T       testing.TB
	disks   []Disk
	servers []*Server
	bin     string
}

// Start starts a fresh cluster and stops it, with its jobs, when the test ends.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	dir := newDir(t, "c")
	c := &Cluster{T: t, State: home.Dir(filepath.Join(dir, "state")), bin: Bin()}
	switch {
	case o.Slurm:
		c.Slurm = startSlurm(t, o.SlurmSite)
		c.User, c.Other = c.Slurm.User, c.Slurm.Other
	case bed.private:
		c.User, c.Other = newAccounts(t, dir)
	default:
		c.User = personalAccount(t, dir)
	}
	c.Manager = c.User
	if !c.Personal() {
		c.Manager = Account{Name: "root", Home: dir, Work: c.User.Work}
	}
	Check(t, os.Chown(dir, c.Manager.UID, c.Manager.GID))
	c.Manager.mkdir(t, string(c.State))
	if o.Programs != "" {
		c.bin = filepath.Join(dir, "bin")
		c.Install(o.Programs)
	}
	t.Cleanup(c.stop)

	nodes := "--nodes 0"
	if !o.NoNodes && (o.Nodes != "" || !o.Slurm) {
		file := filepath.Join(dir, "nodes")
		Check(t, writeFile(file, cmp.Or(o.Nodes, defaultNodes), 0o644))
		nodes = "--nodes-file " + shellword.Join(file)
	}
	c.Manage("pbsgate up --bare --server-name " + cmp.Or(o.ServerName, Host) + " " + nodes + c.planServers(o.Servers))
	if !o.Bare {
		c.Qmgr(defaultSite)
	}
	if o.Slurm {
		c.Qmgr(fmt.Sprintf(slurmBinding, c.Slurm.URL, c.Slurm.JWTKey))
		Eventually(t, "pbsnodes to show Slurm's nodes", func() bool { return c.Run("pbsnodes n2").Status == 0 })
	}
	if o.Qmgr != "" {
		c.Qmgr(o.Qmgr)
	}
	return c
}

// StartParallel is [Start] for a test that runs beside the others.
func StartParallel(t *testing.T, o Options) *Cluster {
	t.Helper()
	t.Parallel()
	return Start(t, o)
}

// OnBothBackends runs a test beside the others, in the subtests "Native" and "Slurm", each with a cluster of its own.
// The test needs "Slurm" in its own name too, or `make test-slurm` passes it over.
func OnBothBackends(t *testing.T, test func(*Cluster)) { OnBothBackendsWith(t, Options{}, test) }

// OnBothBackendsWith is [OnBothBackends] for clusters of a given shape.
func OnBothBackendsWith(t *testing.T, native Options, test func(*Cluster)) {
	t.Parallel()
	slurm := native
	slurm.Slurm = true
	t.Run("Native", func(t *testing.T) { test(StartParallel(t, native)) })
	t.Run("Slurm", func(t *testing.T) { test(StartParallel(t, slurm)) })
}

// Install replaces the programs of a cluster with [Options.Programs] by those in a folder, as a package would.
// Daemons that are running keep the old ones.
func (c *Cluster) Install(from string) {
	c.T.Helper()
	const script = `umask 022 && install -D -t "$2" "$1/pbsgate" "$1/pbsgate-commands" && "$2/pbsgate" shims install "$2"`
	runTool(c.T, "/bin/sh", "-c", script, "install", from, c.bin)
}

// Personal reports whether the cluster serves one user alone, who is also its manager.
func (c *Cluster) Personal() bool { return c.Other.Name == "" }

// NeedOther skips the test unless the cluster has a second user, and a manager apart from its users.
func (c *Cluster) NeedOther() {
	c.T.Helper()
	if c.Personal() {
		c.T.Skip("needs a second user: run the tests as root")
	}
}

// Up resumes the cluster after KillServer or `pbsgate down`.
func (c *Cluster) Up() {
	c.T.Helper()
	c.Manage("pbsgate up")
}

func (c *Cluster) stop() {
	c.mendServers()
	if c.Slurm == nil {
		c.endJobs()
	}
	if r := c.RunManager("pbsgate down"); r.Status != 0 {
		c.T.Errorf("pbsgate down: %v", r)
	}
	c.stopAddedServers()
	c.unmountDisks()
}

// endJobs is needed because jobs outlive the daemons.
func (c *Cluster) endJobs() {
	const list = "qselect -s RES"
	running := c.RunManager(list)
	if running.Status != 0 {
		running = c.RunManager("pbsgate up >&2 && " + list)
	}
	if running.Stdout == "" {
		return
	}
	c.RunManager("set -f; qmgr -c 'set server scheduling = false'; qdel -W 1 $(" + list + ")")
	within(15*time.Second, func() bool { return c.RunManager(list).Stdout == "" })
}
