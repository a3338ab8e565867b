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

func confinedSite(t *testing.T, nodes string) site {
	s := newSite(t, testbed.Options{Nodes: nodes})
	if log := s.nodeLog(); !strings.Contains(log, "Jobs are confined by cgroups") {
		s.Contains(log, "limits are enforced by sampling")
		t.Skip("needs cgroups: run the tests as root")
	}
	return s
}

var groupName = regexp.MustCompile(`pbsgate/job\d+-[0-9a-f]+`)

// folders returns those of a gated job's cgroup.
func (s site) folders(name string) []string {
	s.t.Helper()
	group := groupName.FindString(s.Read(name + ".cgroup"))
	if group == "" {
		s.t.Fatalf("the job was in no cgroup of its own:\n%s", s.Read(name+".cgroup"))
	}
	split, _ := filepath.Glob("/sys/fs/cgroup/*/" + group)
	unified, _ := filepath.Glob("/sys/fs/cgroup/" + group)
	return append(split, unified...)
}

func TestKernelEnforcesMemory(t *testing.T) {
	s := confinedSite(t, "n1 np=4\nn2 np=4")
	for _, tt := range []struct{ limits, script, status, comment string }{
		{"mem=40mb", hog + "; exit 0", "-10", "Job killed: mem job total"},
		{"vmem=40mb", hog + "; sleep 600", "-10", "Job killed: vmem "},
		{"nodes=n1+n2,mem=100mb", "pbsdsh -h n2 /bin/sh -c '" + hog + "'", "-10", "exceeded limit 51200 kb on n2"},
		{"nodes=1:ppn=2,pmem=150mb", hog, "0", ""},
	} {
		id := s.Submit(tt.script, "-l", tt.limits)
		s.awaitExit(id, tt.status)
		s.Contains(s.Attr(id, "comment"), tt.comment)
		if used, _ := strconv.Atoi(strings.TrimSuffix(s.Attr(id, "resources_used.mem"), "kb")); used < 30000 {
			t.Errorf("with %s the job is said to have used %d kb", tt.limits, used)
		}
	}
}

func TestJobsGetTheirOwnCPUs(t *testing.T) {
	s := confinedSite(t, "n1 np=2")
	const cpus = `grep Cpus_allowed_list /proc/self/status | cut -f2 >"$PBS_O_WORKDIR/$PBS_JOBNAME"; sleep 600`
	first := s.startGated("first")
	if runtime.NumCPU() < 2 || !strings.Contains(s.Run("cat "+strings.Join(s.folders("first"), "/cpuset.cpus ")+"/cpuset.cpus").Stdout, "\n") {
		t.Skip("needs two CPUs and the cpuset controller")
	}
	s.Submit(cpus, "-N", "b")
	s.Must("qdel " + first)
	s.Submit(cpus, "-N", "a")
	s.until("test -s a -a -s b")
	if a, b := s.Read("a"), s.Read("b"); a == b || strings.ContainsAny(a+b, ",-") {
		t.Errorf("two jobs of one core may use CPUs %q and %q", a, b)
	}
}

func TestJobLeavesTheDaemonsUnit(t *testing.T) {
	s := confinedSite(t, "n1 np=4")
	unit := "/sys/fs/cgroup"
	if _, err := os.Stat(unit + "/systemd"); err == nil {
		unit += "/systemd"
	}
	unit += "/pbsgate-unit" + rand.Text()
	s.Check(os.Mkdir(unit, 0o755))
	t.Cleanup(func() { _ = os.Remove(unit) })
	s.stopDaemon()
	s.manage("echo $$ >" + unit + "/cgroup.procs && pbsgate up")
	id := s.startGated("job")
	s.Equal("the unit's processes", strconv.Itoa(s.daemon())+"\n", s.manage("cat "+unit+"/cgroup.procs"))
	s.stopDaemon()
	s.Up()
	s.Must("touch job.go")
	s.awaitExit(id, "3")
}

func TestCgroupGoesWithItsJob(t *testing.T) {
	s := confinedSite(t, "n1 np=4")
	s.Must(`echo '[ $PBS_JOBNAME = lost ] && env -i setsid flock "$PBS_O_WORKDIR/hidden" sleep 600 &' >>~/.profile`)
	ended, lost := s.startGated("ended"), s.startGated("lost", "-N", "lost")
	s.until("! flock -n hidden true")
	if len(s.folders("ended")) == 0 || len(s.folders("lost")) == 0 {
		t.Fatal("the running jobs' cgroups are not to be found")
	}
	// The shell that reads the script's name is the supervisor's child, and the leader of the job's session.
	supervisor, err := strconv.Atoi(s.Must("cut -d' ' -f4 /proc/" + s.Attr(lost, "session_id") + "/stat"))
	s.Check(err)
	if own := s.Must("cat /proc/" + strconv.Itoa(supervisor) + "/cgroup"); groupName.MatchString(own) {
		t.Errorf("the supervisor is in the job's cgroup:\n%s", own)
	}
	s.Contains(s.Must("cat /proc/"+strconv.Itoa(supervisor)+"/cmdline"), "job-supervisor")
	if t.Failed() {
		return
	}
	s.Check(syscall.Kill(supervisor, syscall.SIGKILL))
	s.Must("touch ended.go")
	s.awaitExit(ended, "3")
	s.awaitExit(lost, "-4")
	s.Must("flock -n hidden true")
	s.Equal("the cgroups that are left", "", strings.Join(append(s.folders("ended"), s.folders("lost")...), " "))
}
