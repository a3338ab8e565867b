package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// storedRows counts the job records in the database, which only a stopped server lets go of.
func storedRows(c *testbed.Cluster) (rows int) {
	c.T.Helper()
	c.KillServer()
	db, err := store.Open(c.State.Database())
	c.Check(err)
	_, _, err = db.Load(func(*pbs.Job) { rows++ })
	c.Check(err)
	c.Check(db.Close())
	c.Up()
	return rows
}

func TestHugeArrayIsOneRowAndTakesEveryCommand(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	array := shellword.Join(c.Submit("true", "-t", "1-100000", "-a", "203701010000"))
	c.Equal("qstat's rows", "1", c.Must("qstat | tail -n +3 | wc -l"))
	// step checks the states of the elements 1, 50000, 99500 and 100000.
	step := func(command, want string) {
		t.Helper()
		c.Must(command + " " + array)
		c.Equal("the states after "+command, want,
			c.Must(`qstat '0[1]' '0[50000]' '0[99500]' '0[100000]' | awk 'NR > 2 { printf $5 }'`))
	}
	step("qhold", "HHHH")
	step("qdel -t 1-30000", "CHHH")
	step("qrls", "CWWW")
	c.Equal("the stored rows", 1, storedRows(c))
	step("qhold -t 99001-100000", "CWHH")
	step("qrls -t 99901-100000", "CWHW")
	c.Equal("the elements in each state", "C=30000 H=900 W=69100",
		c.Must("echo $(qstat -t "+array+` | awk 'NR > 2 { n[$5]++ } END { for (s in n) print s "=" n[s] }' | sort)`))
	step("qdel", "CCCC")
	c.Equal("the stored rows, with one for each element that was held apart", 1001, storedRows(c))
}

func TestHugeArrayRunsAlsoOnSlurm(t *testing.T) { testbed.OnBothBackends(t, runHugeArray) }

// runHugeArray runs the last element of an array that is far above Slurm's MaxArraySize.
func runHugeArray(c *testbed.Cluster) {
	array := c.Submit("echo $PBS_ARRAYID", "-t", "1-100000%2", "-j", "oe", "-o", "out")
	c.Await("C", "0[1]")
	c.Must("qdel -t 2-99999 " + shellword.Join(array))
	c.Await("C", array)
	c.Equal("the first and last outputs", "1\n100000\n", c.Read("out-1")+c.Read("out-100000"))
}

func TestRestartKeepsAnArrayOverANewLimitAndSendsNoMail(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	mail := c.CatchMail()
	// Mail leaves in order, so the mail of a later job shows that none is still on its way.
	countMail := func() int {
		defer c.Must("rm -f " + mail)
		return strings.Count(c.AwaitText(mail, c.Submit("true", "-m", "e")), "\nSubject:") - 1
	}
	c.Await("C", c.Submit("true", "-t", "1-2", "-m", "abe"))
	if countMail() == 0 {
		t.Fatal("the finished array sent no mail")
	}
	queued := c.Submit("true", "-t", "1-5", "-m", "a", "-h")
	c.Qmgr("set server max_job_array_size = 2")
	c.Restart()
	c.Equal("the held elements", "5", c.Must("qselect -s H | wc -l"))
	c.Equal("the mail after the restart", 0, countMail())
	c.Must("qrls " + shellword.Join(queued))
	c.Await("C", queued)
	c.Equal("the last element's exit status", "0", c.Attr(strings.Replace(queued, "[]", "[5]", 1), "exit_status"))
}

func TestOutageNeverLooksLikeAnEmptyQueue(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	id := c.Submit("true", "-h")
	c.KillServer()
	t.Cleanup(c.Up)
	polls := []string{
		"qstat", "qstat " + id, "qstat -f -1", "qstat -x", "qstat -x -f -F json " + id, "qstat -B -f", "qselect -s QW",
	}
	var script strings.Builder
	for i, poll := range polls {
		fmt.Fprintf(&script, "{ %s 2>err%d; echo $?; } >out%[2]d &\n", poll, i)
	}
	c.Must(script.String() + "wait")
	for i, poll := range polls {
		c.Equal("the output and status of "+poll, "188\n", c.Read(fmt.Sprint("out", i)))
		c.Equal("whether "+poll+" calls a job unknown", false, strings.Contains(c.Read(fmt.Sprint("err", i)), "Unknown Job"))
		c.Contains(c.Read(fmt.Sprint("err", i)), "cannot connect to server")
	}
}
