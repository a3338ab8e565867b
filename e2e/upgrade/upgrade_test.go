// Package upgrade moves a busy cluster of the last release to this one, in the order that the docs give: the server
// first, then the nodes. PBSGATE_TEST_RELEASE names a folder with that release's two programs.
package upgrade

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	heldScript    = `echo "$WORD $PBS_WALLTIME"`
	elementScript = `echo "element $PBS_ARRAYID"`
)

func TestMain(m *testing.M) { testbed.Main(m) }

func startLastRelease(t *testing.T, options testbed.Options) *testbed.Cluster {
	options.Programs = os.Getenv("PBSGATE_TEST_RELEASE")
	if options.Programs == "" {
		t.Skip("needs the last release: run make test-upgrade")
	}
	return testbed.StartParallel(t, options)
}

// workload has a job in each state that an upgrade must carry over. Its two running jobs fill the cluster.
type workload struct {
	finished, running, doomed, waiting, dependent, held, array string
}

func submitWorkload(c *testbed.Cluster) workload {
	var w workload
	w.finished = c.Submit("exit 5")
	c.AwaitExit(w.finished, "5")
	w.running = c.Submit(testbed.Gated("running", 3), "-l", "nodes=1:ppn=4", "-o", "running.out")
	w.doomed = c.Submit(testbed.Gated("doomed", 0), "-l", "nodes=1:ppn=4", "-o", "doomed.out")
	c.AwaitFile("running.pid")
	c.AwaitFile("doomed.pid")
	w.waiting = c.Submit("echo waited", "-o", "waiting.out")
	w.dependent = c.Submit("echo followed", "-W", "depend=afternotok:"+w.running, "-o", "dependent.out")
	w.held = c.Submit(heldScript, "-h", "-v", "WORD=kept", "-o", "held.out")
	w.array = c.Submit(elementScript, "-t", "1-3%2", "-o", "array.out")
	return w
}

// finish acts on the jobs, lets them end, and checks that each ran once and whole.
func (w workload) finish(c *testbed.Cluster) {
	c.Equal("the finished job's status", "5", c.Attr(w.finished, "exit_status"))
	c.Await("R", w.running, w.doomed)
	c.Await("H", w.held, w.dependent)
	c.Must("qalter -l walltime=77 " + w.held + " && qrls " + w.held + " && qdel " + w.doomed)
	c.Await("C", w.doomed)
	c.Write("running.go", "")
	c.AwaitExit(w.running, "3")
	c.Await("C", w.waiting, w.dependent, w.held, w.array)
	for file, want := range map[string]string{
		"running.runs": "run\n", "doomed.runs": "run\n", "running.out": "before\nafter\n", "doomed.out": "before\n",
		"waiting.out": "waited\n", "dependent.out": "followed\n", "held.out": "kept 77\n",
		"array.out-1": "element 1\n", "array.out-2": "element 2\n", "array.out-3": "element 3\n",
	} {
		c.Equal(file, want, c.Read(file))
	}
	ends := c.Manage(`cat "$PBSGATE_HOME"/server_priv/accounting/*`)
	c.Equal("the running job's end records", 1, strings.Count(ends, ";E;"+w.running+";"))
	c.Until("! pbsgate status | grep ^history")
	c.Expect(c.Run("qhist "+w.finished+" "+w.running+" | awk '{ print $10 }' | xargs"), 0, "EXIT 5 3\n")
}

func upgradeServer(c *testbed.Cluster) {
	c.Kill(c.PID(c.State.PIDFile()), syscall.SIGTERM)
	c.Install(testbed.Bin())
	c.Up()
}

func upgradeNodes(c *testbed.Cluster) {
	for _, node := range []string{"n1", "n2"} {
		c.Kill(c.PID(c.State.NodePIDFile(node)), syscall.SIGTERM)
	}
	c.Up()
}

func runJobOnBothNodes(c *testbed.Cluster) {
	id := c.Submit("pbsdsh -u echo task; exit 4", "-l", "nodes=2:ppn=4", "-o", "both.out")
	c.AwaitExit(id, "4")
	c.Equal("the tasks' output", "task\ntask\n", c.Read("both.out"))
}

func TestOldNodesWorkWithTheNewServer(t *testing.T) {
	c := startLastRelease(t, testbed.Options{})
	w := submitWorkload(c)
	oldNode := c.PID(c.State.NodePIDFile("n1"))
	upgradeServer(c)
	w.finish(c)
	runJobOnBothNodes(c)
	c.Equal("the node's daemon", oldNode, c.PID(c.State.NodePIDFile("n1")))
}

func TestOldNodesGetNoJobThatStartsDirectly(t *testing.T) {
	c := startLastRelease(t, testbed.Options{})
	upgradeServer(c)
	id := c.Submit("echo $HOST", "-W", "launch=direct,start_variables=HOST=%{host},Output_Path="+c.Path("direct.out"))
	c.Until("qstat -f -1 " + id + " | grep -q 'need a newer release'")
	c.Kill(c.PID(c.State.NodePIDFile("n2")), syscall.SIGTERM)
	c.Up()
	c.AwaitExit(id, "0")
	c.Equal("the job's node", "n2\n", c.Read("direct.out"))
}

func TestNewNodesAdoptTheOldOnesJobs(t *testing.T) {
	c := startLastRelease(t, testbed.Options{})
	w := submitWorkload(c)
	upgradeServer(c)
	upgradeNodes(c)
	w.finish(c)
	runJobOnBothNodes(c)
}

func TestJobsInSlurmOutliveAnUpgrade(t *testing.T) {
	c := startLastRelease(t, testbed.Options{Slurm: true})
	w := submitWorkload(c)
	testbed.Eventually(t, "the waiting job to reach Slurm", func() bool { return c.Attr(w.waiting, "slurm_job_id") != "" })
	inSlurm := c.Attr(w.waiting, "slurm_job_id")
	upgradeServer(c)
	w.finish(c)
	c.Equal("the waiting job's id in Slurm", inSlurm, c.Attr(w.waiting, "slurm_job_id"))
}

func TestUpgradedClusterGrowsAndLosesItsLeaderNativelyAndOnSlurm(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]testbed.Options{"Native": {}, "Slurm": {Slurm: true}} {
		t.Run(name, func(t *testing.T) {
			c := startLastRelease(t, options)
			w := submitWorkload(c)
			upgradeServer(c)
			if !options.Slurm {
				upgradeNodes(c)
			}
			first := c.Leader()
			c.AddServer("second")
			c.AddServer("third")
			first.Kill()
			if c.Leader() == first {
				t.Fatal("the first server still leads")
			}
			// The nodes and the commands are on its machine, and reach the new leader through it.
			first.Start()
			c.AwaitServers()
			w.finish(c)
			for _, server := range c.Servers() {
				for _, id := range []string{w.finished, w.running, w.doomed, w.waiting, w.dependent, w.held} {
					end := ";E;" + id + ";"
					log := c.AwaitText(server.State.Accounting()+"/*", end)
					c.Equal("the end records of "+id+" on "+server.Name, 1, strings.Count(log, end))
				}
			}
		})
	}
}
