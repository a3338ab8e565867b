package chaos

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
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
	plan
	queues []string
	server *daemon
	nodes  []*daemon
	// links are by the name that the tally gives them.
	links    map[string]*proxy
	fillable []fillable
	// destination has the folders o and e, for the jobs' streams, and slurmSpool is the user's on Slurm's nodes.
	destination, slurmSpool string
	// lastFault is zero if the test has no deadline.
	lastFault time.Time
	slurmTurn sync.Mutex

	tally tally
	harms harms
	watch watch
	// holds are the comments of the jobs that had to be released.
	holds []string
	stuck bool
}

type disk interface {
	Fill()
	Free()
}

// fillable is a disk, with the harm that it does when full, and where.
type fillable struct {
	disk
	name  string
	harm  harmKind
	place string
}

func newSite(t *testing.T, p plan) *site {
	s := &site{plan: p, queues: []string{nativeQueue}, links: map[string]*proxy{}}
	s.dropImpossibleFaults(t)
	if deadline, limited := t.Deadline(); limited && p.long {
		s.lastFault = deadline.Add(-timeToGather)
	}
	var destination, slurmSpool testbed.Disk
	if testbed.CanMount() {
		// Slurm's nodes see only the disks that are older than they are.
		destination, slurmSpool = testbed.NewDisk(t), testbed.NewDisk(t)
	}
	s.Cluster = testbed.Start(t,
		testbed.Options{Slurm: p.slurm, SlurmSite: p.slurmSite(), NoNodes: true, Qmgr: siteSettings})
	if s.Manager.UID != os.Geteuid() {
		t.Skip("the server would not take root's proxy for a node: run the tests as an ordinary user")
	}
	s.destination = s.User.Work
	if testbed.CanMount() {
		s.destination = destination.Dir()
		s.fillable = append(s.fillable, fillable{destination, "the jobs' output", outputFull, anywhere})
	}
	if p.slurm {
		s.addSlurm(slurmSpool)
	}
	for _, name := range nodeNames {
		s.Qmgr(fmt.Sprintf("create node %s np = %d", name, coresPerNode))
	}
	s.takeOverServer()
	for _, name := range nodeNames {
		s.addNode(name)
	}
	return s
}

// dropImpossibleFaults lets a short round do what it can. A long one fails, since its figures would mislead.
func (s *site) dropImpossibleFaults(t *testing.T) {
	var impossible []family
	if !testbed.CanMount() {
		impossible = []family{fullDisks, hungOutput}
	}
	if !canCutPower(t) {
		impossible = append(impossible, serverPower, nodePower)
	}
	if s.long && slices.ContainsFunc(impossible, s.has) {
		t.Fatalf("the faults %v need root and loop devices; leave them out of FAULTS", impossible)
	}
	s.faults = slices.DeleteFunc(slices.Clone(s.faults), func(f family) bool { return slices.Contains(impossible, f) })
}

func (s *site) addSlurm(spool testbed.Disk) {
	rest := newProxy(s.T, "tcp", "127.0.0.1:0", strings.TrimPrefix(s.Slurm.URL, "http://"))
	s.Qmgr(fmt.Sprintf(`set backend hpc spool_dir = %q, url = "http://%s"`, spool.Dir(),
		rest.listener.Addr().(*net.TCPAddr)))
	s.queues, s.links["slurmrestd"] = append(s.queues, slurmQueue), rest
	s.slurmSpool = filepath.Join(spool.Dir(), s.User.Name)
	s.fillable = append(s.fillable, fillable{spool, "the spool of Slurm's nodes", spoolFull, slurmQueue})
}

func (s *site) takeOverServer() {
	s.Manage("pbsgate down")
	s.server = s.newDaemon("server", "the server", s.State, "server")
	// With two disks, a sync of the database cannot take the log along.
	s.mount(s.server, serverPower, string(s.State), fillable{name: "the database", harm: databaseFull})
	s.mount(s.server, serverPower, s.State.Accounting(), fillable{name: "the accounting log", harm: logFull})
	s.server.run()
}

// addNode gives the node a state folder of its own, in which the server's socket is a proxy's.
func (s *site) addNode(name string) {
	dir := s.State + home.Dir("-"+name)
	s.Check(os.MkdirAll(dir.Node(name), 0o755))
	node := s.newDaemon(name, "a node daemon", dir, "node --name "+name)
	s.mount(node, nodePower, dir.Node(name), fillable{name: "the spool of " + name, harm: spoolFull, place: name})
	if s.has(sickNodes) {
		s.installHealthCheck(dir)
	}
	s.links[name] = newProxy(s.T, "unix", dir.Socket(), s.State.Socket())
	s.nodes = append(s.nodes, node)
	node.run()
}

// mount moves a daemon's folder to a disk of its own, which can lose its power if the round has that fault.
func (s *site) mount(owner *daemon, power family, dir string, f fillable) {
	switch {
	case s.has(power):
		disk := newPowerDisk(s.Cluster, dir)
		owner.disks, f.disk = append(owner.disks, disk), disk
	case s.has(fullDisks):
		f.disk = s.Mount(dir)
	default:
		return
	}
	s.fillable = append(s.fillable, f)
}

func (s *site) daemons() []*daemon {
	if s.server == nil {
		return s.nodes
	}
	return append([]*daemon{s.server}, s.nodes...)
}

func (s *site) spools() (spools []string) {
	for _, node := range s.nodes {
		spools = append(spools, node.home.Node(node.name))
	}
	return spools
}

func (s *site) untilManaged(snippet string) {
	s.T.Helper()
	testbed.Eventually(s.T, snippet, func() bool { return s.RunManager(snippet).Status == 0 })
}
