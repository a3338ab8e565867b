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

// site is a cluster whose daemons are the test's own children.
type site struct {
	*testbed.Cluster
	plan
	queues []string
	// A site has either one server, or members.
	server  *daemon
	members []*member
	nodes   []*daemon
	// links are by the name that the tally gives them.
	links    map[string]*proxy
	fillable []fillable
	// destination has the folders o and e, for the jobs' streams, and slurmSpool is the user's on Slurm's nodes.
	destination, slurmSpool string
	// lastFault is zero if the test has no deadline.
	lastFault time.Time
	// slurmTurn is held by the fault that has Slurm, and guards firstSlurmID.
	slurmTurn    sync.Mutex
	firstSlurmID int

	tally     tally
	harms     harms
	watch     watch
	failovers failovers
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
	s := &site{plan: p, queues: []string{nativeQueue}, links: map[string]*proxy{}, failovers: failovers{}}
	if deadline, limited := t.Deadline(); limited && p.long {
		s.lastFault = deadline.Add(-timeToGather)
	}
	var destination, slurmSpool testbed.Disk
	if testbed.CanMount() {
		// Slurm's nodes see only the disks that are older than they are.
		destination, slurmSpool = testbed.NewDisk(t), testbed.NewDisk(t)
	}
	s.Cluster = testbed.Start(t,
		testbed.Options{Servers: p.servers, Slurm: p.slurm, SlurmSite: p.slurmSite(), NoNodes: true, Qmgr: siteSettings})
	if s.Manager.UID != os.Geteuid() {
		t.Skip("the server would not take root's proxy for a node: run the tests as an ordinary user")
	}
	s.dropImpossibleFaults()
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
	s.Manage("pbsgate down")
	if p.servers == 1 {
		s.takeOverServer()
	} else {
		s.takeOverMembers()
	}
	for _, name := range nodeNames {
		s.addNode(name)
	}
	return s
}

// dropImpossibleFaults lets a short round do what it can. A long one fails, since its figures would mislead.
func (s *site) dropImpossibleFaults() {
	var impossible []family
	if !testbed.CanMount() {
		impossible = []family{fullDisks, hungOutput}
	}
	if (s.has(serverPower) || s.has(nodePower)) && !canCutPower(s.T) {
		impossible = append(impossible, serverPower, nodePower)
	}
	if s.servers > 1 && !s.CanIsolate() {
		impossible = append(impossible, partition)
	}
	if s.long && slices.ContainsFunc(impossible, s.has) {
		s.T.Fatalf("the faults %v need root, loop devices and iproute2; leave them out of FAULTS", impossible)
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
	s.server = s.newDaemon("server", "the server", s.State, "server")
	// With two disks, a sync of the database cannot take the log along.
	database := s.mount(s.server, serverPower, string(s.State))
	log := s.mount(s.server, serverPower, s.State.Accounting())
	s.fillable = append(s.fillable,
		fillable{database, "the database", databaseFull, anywhere}, fillable{log, "the accounting log", logFull, anywhere})
	s.server.run()
}

func (s *site) takeOverMembers() {
	for _, server := range s.Servers() {
		m := &member{daemon: s.newDaemon(server.Name, "a server", server.State, "server"), bed: server}
		m.disk = s.mount(m.daemon, serverPower, string(m.home))
		s.members = append(s.members, m)
	}
	for _, m := range s.members {
		m.run()
	}
	s.AwaitServers()
}

// addNode gives the node a state folder of its own. With one server, the socket there is a proxy's. With several, the
// node has to find the leader in one of the two ways that there are: the first by a link, the others as joined hosts.
func (s *site) addNode(name string) {
	dir := s.State + home.Dir("-"+name)
	s.Check(os.MkdirAll(dir.Node(name), 0o755))
	arguments := "node --name " + name
	switch {
	case s.server != nil:
		s.links[name] = newProxy(s.T, "unix", dir.Socket(), s.State.Socket())
	case len(s.nodes) == 0:
		s.Check(os.Symlink(s.State.Socket(), dir.Socket()))
	default:
		s.Manage(fmt.Sprintf(`token=$(pbsgate hosts invite %s) && %s=%s pbsgate join "$token"`, name, home.Variable, dir))
		arguments = "node"
	}
	node := s.newDaemon(name, "a node daemon", dir, arguments)
	spool := s.mount(node, nodePower, dir.Node(name))
	s.fillable = append(s.fillable, fillable{spool, "the spool of " + name, spoolFull, name})
	if s.has(sickNodes) {
		s.installHealthCheck(dir)
	}
	s.nodes = append(s.nodes, node)
	node.run()
}

// mount moves a daemon's folder to a disk of its own, which can lose its power if the round has that fault. It returns
// nil if the round has no use for one.
func (s *site) mount(owner *daemon, power family, dir string) disk {
	switch {
	case s.has(power):
		disk := newPowerDisk(s.Cluster, dir)
		owner.disks = append(owner.disks, disk)
		return disk
	case s.has(fullDisks):
		return s.Mount(dir)
	}
	return nil
}

func (s *site) serverDaemons() (servers []*daemon) {
	if s.server != nil {
		return []*daemon{s.server}
	}
	for _, m := range s.members {
		servers = append(servers, m.daemon)
	}
	return servers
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
