package scheduling

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// listed returns "section id state" for each job of showq --xml.
func listed(c *testbed.Cluster, document string) (rows []string) {
	var data struct {
		Queues []struct {
			Option string `xml:"option,attr"`
			Jobs   []struct {
				ID    string `xml:"JobID,attr"`
				State string `xml:"State,attr"`
			} `xml:"job"`
		} `xml:"queue"`
	}
	c.Check(xml.Unmarshal([]byte(document), &data))
	for _, queue := range data.Queues {
		for _, job := range queue.Jobs {
			rows = append(rows, queue.Option+" "+job.ID+" "+job.State)
		}
	}
	return rows
}

func TestAnswersOnABusyCluster(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Await("C", c.Submit("exit 3"))
	c.Await("R", c.Submit(testbed.WaitsForGo, "-l", "nodes=n1:ppn=4,walltime=2:00:00"))
	c.Submit("true", "-l", "nodes=2:ppn=4,walltime=1:00:00")
	c.Submit("true", "-l", "nodes=2:ppn=4,walltime=1:00:00", "-p", "500", "-A", `a<b>&"c`)
	c.Submit("true", "-h")
	c.Submit("true", "-W", "depend=afterok:2")

	c.Equal("the line",
		[]string{"active 1 Running", "eligible 3 Idle", "eligible 2 Idle", "blocked 4 UserHold", "blocked 5 Hold"},
		listed(c, c.Must("showq --xml")))
	c.Equal("one account", []string{"eligible 3 Idle"},
		listed(c, c.Must(`showq --xml -w 'acct=a<b>&"c' -w class=batch -u `+c.User.Name)))
	c.Equal("ended jobs", []string{"completed 0 Completed"}, listed(c, c.Must("showq -c --xml")))
	c.Contains(c.Must("showq"), "4 of    8 Processors Active (50.00%)",
		"Total Jobs: 5   Active Jobs: 1   Idle Jobs: 2   Blocked Jobs: 2")
	c.Contains(c.Must("showq -i"), " 3*", "Total Backlog:  16.00 ProcHours  (2.00 Hours)")
	c.Contains(c.Must("checkjob 0"), "State: Completed", "Completion Code: 3")
	c.Contains(c.Must("checkjob 1"), "State: Running", "Allocated Nodes:\n[n1:4]")
	c.Contains(c.Must("checkjob 3"), "job 500.0", "Reservation '3' (", "Reserved Nodes: n1,n2",
		"job cannot run in partition native", "Node Availability:", "What would help:")
	c.Contains(c.Must("showstart 2"), "job 2 requires 8 procs for 1:00:00", "Best Partition: native")
	c.Refused(c.Run("showstart 4"), "the job has a user hold")
	c.Contains(c.Must("showbf -d 1:00:00"), "  4 procs available for ")
	for _, options := range []string{"-d 3:00:00", "-r 5", "-n 2", "-f fast", "-m 4000tb"} {
		c.Contains(c.Must("showbf "+options), "no procs available")
	}
	c.Equal("priorities", "3 2", c.Must(`echo $(diagnose -p | grep -o '^[0-9]\+')`))
	c.Contains(c.Must("diagnose -f"), "USER\n-------------\n"+c.User.Name, " 100.00 ")
}

func TestAnswersGiveTheGatewaysOwnReasons(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Submit(testbed.WaitsForGo, "-t", "1-1000%2")
	c.Await("R", "0[1]", "0[2]")
	c.Submit("true", "-a", "203001010000")
	c.Submit("true", "-h", "-W", "depend=afterany:1")
	c.Equal("the line",
		[]string{"active 0[1] Running", "active 0[2] Running", "blocked 1 Idle", "blocked 2 UserHold", "blocked 0(998) Idle"},
		listed(c, c.Must("showq --xml")))
	c.Contains(c.Must("checkjob 0"), "Sub-jobs: 1000  Active: 2  Waiting: 998", "slot limit of 2")
	c.Contains(c.Must("checkjob '0[77]'"), "slot limit of 2")
	c.Contains(c.Must("showstart 1"), "on Tue Jan  1 00:00:00")
	c.Qmgr("set queue batch started = False\nset server scheduling = False")
	c.Contains(c.Must("checkjob 2"), "a user hold", "qrls 2", "depends on afterany:1", "queue batch is stopped",
		"scheduling is turned off")

	for command, cause := range map[string]string{
		"showq -p x": "invalid option", "showq -w color=red": "illegal constraint", "showq -u ''": "illegal constraint",
		"showq -w class=none": "Unknown queue", "checkjob": "at least one job", "checkjob 99": "Unknown Job Id",
		"showbf -d soon": "illegal -d", "showbf -m '<4'": "illegal -m", "diagnose -z": "invalid option",
	} {
		c.Refused(c.Run(command), cause)
	}
}

func TestAnswersKeepOthersJobsPrivate(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server query_other_jobs = False"})
	c.NeedOther()
	c.Await("R", c.Submit(testbed.WaitsForGo, "-l", "nodes=2:ppn=4,walltime=1:00:00", "-N", "secret", "-A", "secret"))
	c.Submit("true", "-l", "nodes=2:ppn=4,walltime=1:00:00", "-N", "secret", "-p", "1000")
	const ask = "showq -v; showq -n -ribc; showq --xml; diagnose -f; diagnose -p; checkjob -v 2; showstart 2; showbf -v"
	r := c.RunOther("set -e; echo true | qsub -l walltime=60; " + ask)
	c.Contains(r.Stdout, "Total Jobs: 1 ", "checking job 2", "backfill window")
	for _, secret := range []string{"secret", c.User.Name, "0.head", "1.head"} {
		if strings.Contains(r.Stdout, secret) {
			t.Errorf("another user is told of %q:\n%s", secret, r.Stdout)
		}
	}
	c.Refused(c.RunOther("checkjob 1"), "Unauthorized Request")
	c.Refused(c.RunOther("showstart 1"), "Unauthorized Request")
	c.Qmgr("set server query_other_jobs = True")
	c.Contains(c.RunOther(ask).Stdout, "Total Jobs: 3 ", "secret", "USER\n", "\n"+c.User.Name)
}

func TestAnswersCoverJobsOnSlurm(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Await("R", c.Submit(testbed.WaitsForGo, "-l", "nodes=2:ppn=4,walltime=2:00:00"))
	waiting := c.Submit("true", "-l", "nodes=2:ppn=4,walltime=1:00:00")
	testbed.Eventually(t, "Slurm's reason and estimate",
		func() bool { return strings.Contains(c.Run("showstart 1").Stdout, "Resources") })
	c.Contains(c.Must("showstart 1"), "job 1 requires 8 procs for 1:00:00", "Best Partition: hpc")
	c.Contains(c.Must("checkjob 1"), "SlurmJobID: "+c.Attr(waiting, "slurm_job_id"), "Estimated start in",
		"for the reason Resources", "Node Availability:")
	c.Contains(c.Must("showq -v"), "8 of    8 Processors Active", "for the reason Resources, and expected to start at")
	c.Equal("the line", []string{"active 0 Running", "eligible 1 Idle"}, listed(c, c.Must("showq --xml")))
	c.Contains(c.Must("showbf"), "no procs available")

	c.Equal("scontrol's status", 0, c.Slurm.Run("scontrol hold "+c.Attr(waiting, "slurm_job_id")).Status)
	testbed.Eventually(t, "the hold in Slurm", func() bool { return strings.Contains(c.Must("showq -b"), "JobHeldAdmin") })
	// The answers come from memory, so they need no slurmrestd.
	c.Slurm.StopREST()
	c.Contains(c.Must("showq; checkjob 1"), "Total Jobs: 2   Active Jobs: 1   Idle Jobs: 0   Blocked Jobs: 1",
		"Lift it with qrls")
}
