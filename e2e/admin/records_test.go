package admin

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// endRecord waits for a job's E record and splits it as XDMoD does. Every line of the log must be a record.
func endRecord(c *testbed.Cluster, id string) map[string]string {
	c.T.Helper()
	record := regexp.MustCompile(`^\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;([A-Z]);(\d+(?:\[\d*\])?\.[^;]+);([^;]*)\n$`)
	fields := map[string]string{}
	for line := range strings.Lines(c.AwaitText(c.State.Accounting()+"/*", ";E;"+id+";")) {
		parts := record.FindStringSubmatch(line)
		if parts == nil {
			c.T.Fatalf("%q is no record", line)
		}
		if parts[1] != "E" || parts[2] != id {
			continue
		}
		for pair := range strings.FieldsSeq(parts[3]) {
			key, value, _ := strings.Cut(pair, "=")
			if _, repeated := fields[key]; repeated || value == "" {
				c.T.Errorf("%q is repeated or has no value in %q", key, line)
			}
			fields[key] = value
		}
	}
	return fields
}

func checkEndRecord(c *testbed.Cluster) {
	array := c.Submit("exit 3", "-t", "7", "-N", "a;b=c", "-A", "x user=root", "-l",
		"nodes=2:ppn=2,mem=400mb,walltime=26:00:00")
	fields := endRecord(c, strings.Replace(array, "[]", "[7]", 1))
	for key, form := range map[string]string{
		"user": c.User.Name, "group": `[\w-]+`, "owner": c.User.Name + "@.+", "account": "x_user=root", "jobname": "a_b=c-7",
		"queue": "batch", "Exit_status": "3", "session": `\d+`, "exec_host": `n1/0-1\+n2/0-1`, "total_execution_slots": "4",
		"unique_node_count": "2", "Resource_List.nodes": "2:ppn=2", "Resource_List.nodect": "2", "Resource_List.mem": "400mb",
		"Resource_List.walltime": "26:00:00", "resources_used.cput": `\d+`, "resources_used.mem": `\d+kb`,
		"resources_used.vmem": `\d+kb`, "resources_used.walltime": `00:\d\d:\d\d`,
	} {
		if !regexp.MustCompile("^" + form + "$").MatchString(fields[key]) {
			c.T.Errorf("%s is %q, want %s", key, fields[key], form)
		}
	}
	var times []int
	for _, key := range []string{"ctime", "qtime", "etime", "start", "end"} {
		seconds, _ := strconv.Atoi(fields[key])
		times = append(times, seconds)
	}
	if times[0] == 0 || !slices.IsSorted(times) {
		c.T.Errorf("ctime, qtime, etime, start and end are %v", times)
	}
	if c.Slurm != nil {
		c.Contains(c.Must("tracejob '0[7]'"), "Became Slurm job ")
	}
}

func TestEndRecordIsWhatXDMoDReadsAlsoOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, checkEndRecord)
}

func TestTracejobTellsTheStoryAfterQstatAndARestart(t *testing.T) {
	c := testbed.StartParallel(t,
		testbed.Options{Qmgr: "create queue other queue_type=execution, enabled=true, started=true, keep_completed=0"})
	id := c.Submit("trap '' USR1; touch \"$PBS_O_WORKDIR/ready\"; "+testbed.WaitsForGo+"; exit 4", "-h", "-o",
		"missing/out")
	c.Must("qalter -l walltime=600 -N renamed " + id + " && qmove other " + id + " && qrls " + id)
	c.AwaitFile("ready")
	c.Await("R", id)
	c.Must("qsig -s WINCH " + id + " && touch go")
	endRecord(c, id)
	testbed.Eventually(t, "the job to leave qstat", func() bool { return c.Run("qstat "+id).Status != 0 })
	c.Restart()
	c.Contains(c.Must("tracejob -n 2 -slm "+id), "queue=batch", "queue=other", "Exit_status=4")
	story, by := c.Must("tracejob -n 2 -a "+id), " at request of "+c.User.Name+"@"
	for _, entry := range []string{
		"Submitted with holds u", "Modified Job_Name, walltime=00:10:00" + by, "Moved to queue other" + by,
		"Holds released: u" + by, "WINCH" + by, "undelivered",
	} {
		_, rest, found := strings.Cut(story, entry)
		if !found {
			t.Fatalf("%q does not come next, in:\n%s", entry, story)
		}
		story = rest
	}
}

func TestARootFolderIsReportedOnce(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Equal("the findings about -D", 1,
		strings.Count(c.Attr(c.Submit("true", "-h", "-D", c.User.Home), "findings"), "PBS_O_ROOTDIR"))
}
