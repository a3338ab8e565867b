package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestJobsSurviveAKilledServer(t *testing.T) {
	s := newSite(t)
	lasting, brief := s.startGated("lasting", 3, "-l", "nodes=1:ppn=4"), s.startGated("brief", 5, "-l", "nodes=1:ppn=4")
	queued, held := s.Submit("exit 7", "-l", "nodes=2"), s.Submit("exit 9", "-h")
	dependent := s.Submit("exit 0", "-W", "depend=afternotok:"+brief)

	s.KillServer()
	s.Must("touch brief.go")
	s.AwaitFile("brief.out")
	outage := s.Run("qstat " + lasting)
	if outage.Status == 0 || !strings.Contains(outage.Stderr, "cannot connect to server") || strings.Contains(outage.Stderr, "Unknown Job") {
		t.Errorf("qstat during the outage: %v", outage)
	}
	s.expect(s.Run("pbsgate status"), 3, "not running")

	s.Up()
	s.awaitExit(brief, "5")
	s.awaitExit(dependent, "0")
	s.Equal("the states", "RQH", s.Attr(lasting, "job_state")+s.Attr(queued, "job_state")+s.Attr(held, "job_state"))
	s.Must("touch lasting.go; qrls " + held)
	s.awaitExit(lasting, "3")
	s.awaitExit(queued, "7")
	s.awaitExit(held, "9")
	s.Equal("output and runs", "before\nafter\nrun\nrun", s.Must("cat lasting.out lasting.runs brief.runs"))
	s.Equal("the next id", "5.head", s.Submit("true", "-h"))
}

func TestEveryJobRunsAndIsAccountedOnceAcrossCrashes(t *testing.T) {
	s := newSite(t)
	const elements = 40
	array := s.Submit(`echo $PBS_ARRAYID >>"$PBS_O_WORKDIR/runs"`, "-t", fmt.Sprint("1-", elements))
	for _, done := range []int{1, 10, 20} {
		testbed.Eventually(t, "more elements to run", func() bool {
			text, _ := os.ReadFile(s.Path("runs"))
			return strings.Count(string(text), "\n") >= done
		})
		s.KillServer()
		s.Up()
	}
	s.Await("C", array)
	s.Equal("the elements that ran", s.Must(fmt.Sprint("seq ", elements)), s.Must("sort -n runs"))
	count := "cat " + testbed.Quote(s.State.Accounting()) + "/* | grep -c ';E;.*Exit_status=0'"
	testbed.Eventually(t, "one E record for each element", func() bool { return s.RunManager(count).Stdout == fmt.Sprintln(elements) })
}

func TestJobsSurviveAKilledNodeDaemon(t *testing.T) {
	s := newSite(t)
	onN1 := []string{"-l", "nodes=n1"}
	lasting, brief, doomed := s.startGated("lasting", 3, onN1...), s.startGated("brief", 5, onN1...), s.startGated("doomed", 0, onN1...)
	s.crash(s.pidIn(s.State.NodePIDFile("n1")))
	testbed.Eventually(t, "n1 to show as down", func() bool { return strings.Contains(s.Must("pbsnodes -l"), "n1") })
	s.Must("touch brief.go; qdel " + doomed)
	s.AwaitFile("brief.out")
	s.expect(s.Run("qstat -f -1 "+lasting), 0, "job_state = R", "n1 does not answer")
	elsewhere := s.Submit("true")
	s.awaitExit(elsewhere, "0")
	s.Equal("the new job's host", "n2/0", s.Attr(elsewhere, "exec_host"))

	s.Up()
	s.awaitExit(brief, "5")
	s.awaitExit(doomed, "271")
	s.Must("touch lasting.go")
	s.awaitExit(lasting, "3")
	s.Equal("runs", "run\n", s.Read("lasting.runs"))
}

func (s site) supervisorOf(pid int) int {
	s.t.Helper()
	for pid > 1 {
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(line), "\x00job-supervisor\x00") {
			return pid
		}
		pid, _ = strconv.Atoi(statusOf(pid, "PPid"))
	}
	s.t.Fatal("the script has no supervisor above it")
	return 0
}

func TestJobOfAKilledSupervisorIsLostAndLeavesNothing(t *testing.T) {
	s := newSite(t)
	id := s.Submit(`touch "$TMPDIR/scratch"; echo "$TMPDIR" >"$PBS_O_WORKDIR/tmpdir"; `+gated("job", 0), "-l", "nodes=n1:ppn=4")
	s.AwaitFile("job.pid")
	next, script := s.Submit("true", "-l", "nodes=n1"), s.pidIn(s.Path("job.pid"))
	s.crash(s.supervisorOf(script))
	s.awaitExit(id, "-4")
	s.awaitGone(script)
	s.awaitExit(next, "0")
	s.expect(s.Run(`ls "$(cat tmpdir)"`), 2, "No such file")
	kept := filepath.Join(s.State.Node("n1"), "undelivered", "0.stdout")
	s.expect(s.Run("qstat -f -1 "+id), 0, "supervisor on n1 was killed", kept)
	s.Equal("the kept output and the runs", "before\nrun", s.Must("cat "+testbed.Quote(kept)+" job.runs"))
}

func TestUnreadableStateIsRefusedAndLeftAlone(t *testing.T) {
	s := newSite(t)
	id := s.Submit("exit 3", "-h")
	stamp := filepath.Join(s.State.Node("n1"), "version")
	for _, tt := range []struct{ path, content, complaint string }{
		{s.State.Database(), strings.Repeat("rubbish ", 9999), "server.db is damaged"},
		{s.State.Layout(), `{"version": 99}`, "cluster.json has format 99"},
		{stamp, "99\n", "n1 has format 99"},
		{stamp, "\x00\x00", "version is damaged"},
	} {
		s.expect(s.RunManager("pbsgate down"), 0)
		sound, err := os.ReadFile(tt.path)
		s.Check(err)
		s.Check(os.WriteFile(tt.path, []byte(tt.content), 0o600))
		s.expect(s.RunManager("pbsgate up"), 1, tt.complaint)
		after, err := os.ReadFile(tt.path)
		s.Check(err)
		s.Equal(tt.path, tt.content, string(after))
		s.Check(os.WriteFile(tt.path, sound, 0o600))
	}
	s.Up()
	s.Must("qrls " + id)
	s.awaitExit(id, "3")
}
