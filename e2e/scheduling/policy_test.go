package scheduling

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestCheckjobNamesTheLimitAndAnExceptionLiftsIt(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "create user DEFAULT limit.cores = 4"})
	first, second := c.Submit(testbed.WaitsForGo, "-l", "procs=3"), c.Submit(testbed.WaitsForGo, "-l", "procs=3")
	c.Await("R", first)
	c.KillServer()
	c.Up()
	awaitBypass(c, second)
	c.Contains(c.Must("checkjob "+second), "4 cores allowed by limit.cores (MAXPROC), set on user DEFAULT")
	c.Qmgr("create user " + c.User.Name + " limit.cores = 6")
	c.Await("R", second)
}

func TestLimitsCountNativeAndSlurmJobsTogether(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, Nodes: "own np=4", Qmgr: `
		create queue local queue_type = Execution, backend = native, enabled = True, started = True
		create user DEFAULT limit.cores = 3`})
	oversized := c.Submit("true", "-l", "nodes=1:ppn=4")
	onSlurm := c.Submit(testbed.Gated("slurm", 0), "-l", "nodes=1:ppn=2")
	c.Await("R", onSlurm)
	native := c.Submit(testbed.Gated("native", 0), "-q", "local", "-l", "nodes=1:ppn=2")
	c.KillServer()
	c.Up()
	awaitBypass(c, native, "-q", "local")
	c.Must("touch slurm.go")
	c.Await("R", native)
	next := c.Submit("true", "-l", "nodes=1:ppn=2")
	c.Contains(c.Attr(next, "comment"), "limit.cores")
	c.Must("touch native.go")
	c.AwaitExit(next, "0")
	c.Contains(c.Attr(oversized, "comment"), "the job alone")
	c.Qmgr("unset user DEFAULT limit.cores")
	c.AwaitExit(oversized, "0")
}

func TestAQOSIsOpenOnlyToThoseWhoHaveIt(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `
		create qos normal resources_max.walltime = 1:00:00
		create qos high Priority = 1000
		set queue batch default_qos = normal`})
	c.Refused(c.Run("echo true | qsub -l qos=high"), "QOS high is not open")
	c.Refused(c.Run("echo true | qsub -l walltime=2:00:00"), "the max for walltime of qos normal")
	c.Qmgr("create user " + c.User.Name + " allowed_qos = high")
	whole := []string{"-l", "procs=8,walltime=600"}
	c.Await("R", c.Submit(testbed.WaitsForGo, whole...))
	plain, favoured := c.Submit("true", whole...), c.Submit(testbed.Gated("high", 0), append(whole, "-l", "qos=high")...)
	c.Equal("the QOS", "normal high", c.Attr(plain, "qos")+" "+c.Attr(favoured, "qos"))
	c.Must("touch go")
	c.Await("R", favoured)
	c.Equal("the plain job's state", "Q", c.Attr(plain, "job_state"))
}

func TestOnlyAnOperatorGivesSystemPriority(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	c.Refused(c.Run("echo true | qsub -W system_priority=5"), "only an operator")
	id := c.Submit("true", "-h")
	c.Refused(c.Run("qalter -W system_priority=+5 "+id), "only an operator")
	c.Manage("qalter -W system_priority=5 " + id)
	c.Equal("the priority", "5", c.Attr(id, "system_priority"))
}

func TestAJobCannotLeaveItsQueuesNodes(t *testing.T) {
	for _, setting := range []string{
		"hostlist = n2", "acl_hosts = n2", "features_required = bigmem", "resources_default.neednodes = bigmem",
	} {
		t.Run(setting, func(t *testing.T) {
			c := testbed.StartParallel(t, testbed.Options{Qmgr: "set queue batch " + setting})
			id := c.Submit("true")
			c.Await("C", id)
			c.Equal("the host", "n2/0", c.Attr(id, "exec_host"))
			for _, escape := range []string{"feature=fast", "nodes=n1", "nodes=2", "hostlist=n1"} {
				c.Refused(c.Run("echo true | qsub -l "+escape), "cannot locate feasible nodes")
			}
		})
	}
}

func TestAStandingReservationHoldsAndPrints(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `
		create qos debug
		set server allowed_qos = debug
		create reservation debug days = all, node_count = 1, qos = debug, max_walltime = 60`})
	long := c.Submit("true", "-l", "nodes=n2,walltime=600")
	awaitBypass(c, long, "-l", "nodes=n2,walltime=60")
	awaitBypass(c, long, "-l", "nodes=n2,walltime=600,qos=debug")
	const dump = "qmgr -c 'print qos; print reservation'"
	printed := c.Manage(dump)
	c.Qmgr("delete qos debug; delete reservation debug")
	c.Await("C", long)
	c.Qmgr(printed)
	c.Equal("the policy", printed, c.Manage(dump))
}
