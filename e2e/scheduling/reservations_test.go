package scheduling

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// reservationsOf returns the id, type, state and size of each reservation that showres lists.
func reservationsOf(c *testbed.Cluster, id string) string {
	return c.Manage(`set -o pipefail; showres ` + id + ` | awk '$2 == "Job" || $2 == "User" {print $1, $2, $3, $7}'`)
}

// awaitBypass shows that a job is kept waiting: a later one, submitted with the options, runs to its end first.
func awaitBypass(c *testbed.Cluster, waiting string, options ...string) {
	c.Await("C", c.Submit("true", options...))
	c.Equal("the state of "+waiting, "Q", c.Attr(waiting, "job_state"))
}

func TestMaintenanceKeepsALongJobWaitingUntilReleased(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Equal("the answer", "reservation created\n\n\nreservation 'SYSTEM.0' created on 2 nodes (2 tasks)\nn1:1\nn2:1\n\n\n",
		c.RunManager("setres -s +1:00:00 -d 4:00:00 ALL").Stdout)
	long := c.Submit("true", "-l", "walltime=2:00:00")
	awaitBypass(c, long, "-l", "walltime=10:00")

	c.KillServer()
	c.Up()
	awaitBypass(c, long, "-l", "walltime=10:00")
	c.Equal("the reservations", "0 Job I 1/1\nSYSTEM.0 User - 2/8", reservationsOf(c, ""))

	c.Equal("the answer", "released User reservation 'SYSTEM.0'", c.Manage("releaseres SYSTEM.0"))
	c.Await("C", long)
	c.Refused(c.RunManager("releaseres SYSTEM.0"), "there is no reservation SYSTEM.0")
	c.Refused(c.Run("showres SYSTEM.0"), "cannot locate reservation 'SYSTEM.0'")
}

func TestAGroupsReservationAdmitsOnlyItsJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	c.Refused(c.Run("setres ALL"), "Unauthorized")
	c.Qmgr("set server operators += " + c.Other.Name + "@" + testbed.Host + ", query_other_jobs = true")
	c.Contains(c.RunOther("setres -g "+c.Must("id -gn")+" -n course ALL").Stdout, "'course.0'")
	outsider := strings.TrimSpace(c.RunOther("echo true | qsub").Stdout)
	awaitBypass(c, outsider)
	c.Refused(c.Run("releaseres course.0"), "Unauthorized")
	c.Equal("the operator's release", 0, c.RunOther("releaseres course.0").Status)
	c.Await("C", outsider)
}

func TestAdvresConfinesAJobToItsReservation(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Manage("setres -a physics -n course -f bigmem -d 1:00:00 TASKS==1")
	inside := c.Submit("true", "-A", "physics", "-l", "advres=course,walltime=10:00")
	c.Await("C", inside)
	c.Equal("the host", "n2/0", c.Attr(inside, "exec_host"))
	awaitBypass(c, c.Submit("true", "-l", "nodes=n2,walltime=10:00"), "-l", "walltime=10:00")
}

func TestSetresAvoidsAndReportsWhatIsInTheWay(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	running := c.Submit(testbed.WaitsForGo, "-l", "nodes=n1:ppn=2,walltime=1:00:00")
	c.Await("R", running)
	c.Contains(c.Manage("setres TASKS==1"), "\nn2:1\n")
	c.Refused(c.RunManager("setres TASKS==2"), "only 1 are in service and not reserved")
	c.Equal("the findings after the job's end", "", c.RunManager("setres -s +2:00:00 n1").Stderr)
	c.Equal("the findings", "setres: SYSTEM.2: it overlaps reservation SYSTEM.0; there a job must be admitted by both\n"+
		"setres: SYSTEM.2: running jobs are not stopped, and these may outlast its start: "+running+"\n",
		c.RunManager("setres -d 60 ALL").Stderr)
	c.Equal("the job's reservation", "0 Job R 1/2", reservationsOf(c, running))
	c.Equal("the nodes", "n1 User\nn2 User", c.Must(`showres -n SYSTEM.2 | awk '/SYSTEM/ {print $1, $2}'`))
}

func TestReservationDoesNotWarnOfAJobWhoseQueueItAdmits(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	running := c.Submit(testbed.WaitsForGo, "-l", "walltime=1:00:00")
	c.Await("R", running)
	reserved := c.RunManager("setres -q batch -d 60 ALL")
	c.Equal("the status", 0, reserved.Status)
	c.Equal("the warnings", "", reserved.Stderr)
}

func TestPolicyAndReservationsPrintAndLoadAgain(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=2 gres=tape:2,fpga:1\nn2", Qmgr: `
		set server wait_weight = 0.5, fairshare_targets = "user:alice:10,group:physics:25", floating_gres = matlab:4
		create reservation fix start = 2131-03-14T08:00Z, end = 2131-03-15T08:00Z, hosts = "n1,n2"
		set reservation fix users = alice, comment = "new disks, at last"`})
	const dump = "qmgr -c 'print server; print node; print reservation'"
	printed := c.Manage(dump)
	c.Contains(printed, "set server fairshare_targets += group:physics:25\n", "set node n1 gres += fpga:1\n")
	if last := "set reservation fix start = 5086915200"; !strings.HasSuffix(printed, last) {
		t.Errorf("%q is not the last line of:\n%s", last, printed)
	}
	second := testbed.Start(t, testbed.Options{Bare: true, Nodes: "spare"})
	second.Write("early", c.Manage("qmgr -c 'print reservation'"))
	second.Refused(second.RunManager("qmgr <early"), "n1 is not a node")
	second.Equal("the reservations that were loaded without their nodes", "", second.Manage("qmgr -c 'list reservation'"))
	second.Qmgr("delete node spare\n" + printed)
	c.Equal("the second cluster's configuration", printed, second.Manage(dump))
}

func TestMsubAndCanceljob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("job.sh",
		"#!/bin/sh\n#PBS -N first -A physics\n#MSUB -N second \\\n  -l walltime=90\n#MSUB -E\n#PBS -h\ntrue\n")
	c.Equal("the answer", testbed.Result{Stdout: "\n0\n"}, c.Run("msub job.sh"))
	got := []string{
		c.Attr("0", "Job_Name"), c.Attr("0", "Account_Name"), c.Attr("0", "Resource_List.walltime"), c.Attr("0", "job_state"),
		c.Attr("0", "node_exclusive"),
	}
	c.Equal("the attributes", []string{"second", "physics", "00:01:30", "H", ""}, got)
	c.Equal("the answer",
		testbed.Result{Stdout: "job '0' cancelled\n", Stderr: "canceljob: nonexistent job id: 99\n", Status: 1},
		c.Run("canceljob 99 0"))
	c.Must("msub job.sh && msub job.sh")
	c.Equal("the answer", "job '1' cancelled\njob '2' cancelled", c.Must("canceljob ALL"))
}

func TestFoundGPUsAreStatusAndNoSetting(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=2"})
	restartWithFourGPUs(c, "")
	testbed.Eventually(t, "the node to report its GPUs",
		func() bool { return strings.Contains(c.Run("pbsnodes n1").Stdout, " gpus = 4\n") })
	c.Equal("the settings", "", c.Manage("qmgr -c 'set node n1 np = 3; print node' | sed -n /gpus/p"))
}
