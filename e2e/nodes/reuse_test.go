package nodes

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestASupervisorPassesNothingOnToItsNextJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=1"})
	first := c.Submit(`echo $PPID >"$PBS_O_WORKDIR/first"; touch "${0%/*}/litter"; setsid sleep 1000 &
		timeout 2 sh -c 'while :; do :; done'; `+hog+"; exit 3 # "+strings.Repeat("long ", 200), "-h", "-v", "SECRET=x")
	second := c.Submit(`cd "${0%/*}"; { echo $PPID "${SECRET-none}" $(pgrep -c -P $PPID)
		grep -ac 'SECRE[T]=\|lon[g] ' script environment; cat $PBS_JOBID
ls -d litter `+first+` 2>/dev/null; } >"$PBS_O_WORKDIR/second"; exit 0`, "-W", "depend=afterany:"+first)
	c.Must("qrls " + first)
	c.Await("C", first, second)
	c.Equal("what the second job saw", c.Must("cat first")+" none 1\nscript:0\nenvironment:0\nn1\n", c.Read("second"))
	c.Equal("its status and CPU time", "0 00:00:00",
		c.Attr(second, "exit_status")+" "+c.Attr(second, "resources_used.cput"))
	if used := c.UsedKiB(second); used == 0 || used > 60000 {
		t.Errorf("it is said to have used %d kb", used)
	}
	testbed.Eventually(t, "the jobs' files to go", func() bool {
		left, _ := filepath.Glob(c.State.Node("n1") + "/supervisors/*/*")
		return len(left) == 1 && filepath.Base(left[0]) == "control"
	})
}

func TestJobsInQuickSuccessionFindThemselvesRunning(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4"})
	const script = `cd "$PBS_O_WORKDIR"
[ $PBS_ARRAYID -le 140 ] || qstat -f $PBS_JOBID | sed -n 's/ *job_state = //p' >>states`
	c.Await("C", c.Submit(script, "-t", "1-150", "-j", "oe", "-o", "/dev/null"))
	c.Equal("the states", strings.Repeat("R\n", 10), c.Read("states"))
	c.Until(`test "$(tracejob '0[7]' | grep -c Exit_status=0)" = 1`)
}
