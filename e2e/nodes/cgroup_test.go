package nodes

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// hog takes 80 MB, since tail keeps the whole of a line that has not ended.
const hog = "head -c 80000000 /dev/zero | tail -n 1 >/dev/null"

func confinedSite(t *testing.T, nodes string) *testbed.Cluster {
	c := testbed.StartParallel(t, testbed.Options{Nodes: nodes})
	if log := nodeLog(c); !strings.Contains(log, "Jobs are confined by cgroups") {
		c.Contains(log, "limits are enforced by sampling")
		t.Skip("needs cgroups: run the tests as root")
	}
	return c
}

var groupName = regexp.MustCompile(`pbsgate/job\d+-[0-9a-f]+`)

// folders returns those of a gated job's cgroup.
func folders(c *testbed.Cluster, name string) []string {
	c.T.Helper()
	group := groupName.FindString(c.Read(name + ".cgroup"))
	if group == "" {
		c.T.Fatalf("the job was in no cgroup of its own:\n%s", c.Read(name+".cgroup"))
	}
	split, _ := filepath.Glob("/sys/fs/cgroup/*/" + group)
	unified, _ := filepath.Glob("/sys/fs/cgroup/" + group)
	return append(split, unified...)
}

func TestKernelEnforcesMemory(t *testing.T) {
	c := confinedSite(t, "n1 np=4\nn2 np=4")
	for _, tt := range []struct{ limits, script, status, comment string }{
		{"mem=40mb", hog + "; exit 0", "-10", "Job killed: mem job total"},
		{"vmem=40mb", hog + "; sleep 600", "-10", "Job killed: vmem "},
		{"nodes=n1+n2,mem=100mb", "pbsdsh -h n2 /bin/sh -c '" + hog + "'", "-10", "exceeded limit 51200 kb on n2"},
		{"nodes=1:ppn=2,pmem=150mb", hog, "0", ""},
	} {
		id := c.Submit(tt.script, "-l", tt.limits)
		c.AwaitExit(id, tt.status)
		c.Contains(c.Attr(id, "comment"), tt.comment)
		if used := c.UsedKiB(id); used < 30000 {
			t.Errorf("with %s the job is said to have used %d kb", tt.limits, used)
		}
	}
}

func TestMemoryThatIsOnlyReservedIsLimitedByTheSite(t *testing.T) {
	c := confinedSite(t, "n1 np=4")
	for _, tt := range []struct{ site, memFree, status, comment string }{
		{"set server resources_default.mem = 300mb", "20M", "0", ""},
		{"set queue batch resources_default.mem = 40mb", "20M", "-10", "exceeded limit 40960 kb"},
		{"set queue batch resources_default.mem = 30mb", "50M", "-10", "exceeded limit 51200 kb"},
		{"set server resources_max.mem = 300mb", "20M", "0", ""},
		{"set queue batch resources_max.pmem = 30mb", "20M", "-10", "exceeded limit 61440 kb"},
	} {
		c.Qmgr(tt.site)
		id := c.Must("echo '" + hog + "' | PBSGATE_DIALECT=gridengine qsub -terse -cwd -pe smp 2 -l mem_free=" + tt.memFree)
		c.AwaitExit(id, tt.status)
		c.Contains(c.Attr(id, "comment"), tt.comment)
	}
}

func TestJobsGetTheirOwnCPUs(t *testing.T) {
	c := confinedSite(t, "n1 np=2")
	const cpus = `grep Cpus_allowed_list /proc/self/status | cut -f2 >"$PBS_O_WORKDIR/$PBS_JOBNAME"; sleep 600`
	first := startGated(c, "first")
	if runtime.NumCPU() < 2 ||
		!strings.Contains(c.Run("cat "+strings.Join(folders(c, "first"), "/cpuset.cpus ")+"/cpuset.cpus").Stdout, "\n") {
		t.Skip("needs two CPUs and the cpuset controller")
	}
	c.Submit(cpus, "-N", "b")
	c.Must("qdel " + first)
	c.Submit(cpus, "-N", "a")
	c.Until("test -s a -a -s b")
	if a, b := c.Read("a"), c.Read("b"); a == b || strings.ContainsAny(a+b, ",-") {
		t.Errorf("two jobs of one core may use CPUs %q and %q", a, b)
	}
}

func TestJobLeavesTheDaemonsUnit(t *testing.T) {
	c := confinedSite(t, "n1 np=4")
	unit := "/sys/fs/cgroup"
	if _, err := os.Stat(unit + "/systemd"); err == nil {
		unit += "/systemd"
	}
	unit += "/pbsgate-unit" + rand.Text()
	c.Check(os.Mkdir(unit, 0o755))
	t.Cleanup(func() { _ = os.Remove(unit) })
	stopDaemon(c)
	c.Manage("echo $$ >" + unit + "/cgroup.procs && pbsgate up")
	id := startGated(c, "job")
	c.Equal("the unit's processes", strconv.Itoa(daemon(c)), c.Manage("cat "+unit+"/cgroup.procs"))
	stopDaemon(c)
	c.Up()
	c.Must("touch job.go")
	c.AwaitExit(id, "3")
}

func TestCgroupGoesWithItsJob(t *testing.T) {
	c := confinedSite(t, "n1 np=4")
	c.Must(`echo '[ $PBS_JOBNAME = lost ] && env -i setsid flock "$PBS_O_WORKDIR/hidden" sleep 600 &' >>~/.profile`)
	ended, lost := startGated(c, "ended"), startGated(c, "lost", "-N", "lost")
	c.Until("! flock -n hidden true")
	if len(folders(c, "ended")) == 0 || len(folders(c, "lost")) == 0 {
		t.Fatal("the running jobs' cgroups are not to be found")
	}
	// The shell that reads the script's name is the supervisor's child, and the leader of the job's session.
	supervisor, err := strconv.Atoi(c.Must("cut -d' ' -f4 /proc/" + c.Attr(lost, "session_id") + "/stat"))
	c.Check(err)
	if own := c.Must("cat /proc/" + strconv.Itoa(supervisor) + "/cgroup"); groupName.MatchString(own) {
		t.Errorf("the supervisor is in the job's cgroup:\n%s", own)
	}
	c.Contains(c.Must("cat /proc/"+strconv.Itoa(supervisor)+"/cmdline"), "job-supervisor")
	if t.Failed() {
		return
	}
	c.Check(syscall.Kill(supervisor, syscall.SIGKILL))
	c.Must("touch ended.go")
	c.AwaitExit(ended, "3")
	c.AwaitExit(lost, "-4")
	c.Must("flock -n hidden true")
	c.Equal("what is left of the lost job's cgroup", "", strings.Join(folders(c, "lost"), " "))
	testbed.Eventually(t, "the other's cgroup to go", func() bool { return len(folders(c, "ended")) == 0 })
}
