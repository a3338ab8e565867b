package importer

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMauisFileAloneRulesARunningCluster(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4\nn2 np=4 fat\nn3 np=4"})
	c.Manage("qmgr -c 'create queue short queue_type = execution, enabled = true, started = true'")
	c.Must("mkdir old")
	c.Write("old/maui.cfg", "\ufeffLOGLEVEL 3\r\n"+`
USERCFG[DEFAULT] MAXPROC=2 QLIST=big
QOSCFG[big]      OMAXPROC=8
CLASSCFG[short]  DEFAULT.WCLIMIT=00:10:00 MAX.WCLIMIT=1:00:00 DEFAULT.FEATURES=fat
SRCFG[kept]      PERIOD=INFINITY HOSTLIST=n1 USERLIST=absent
`)
	const show = "qmgr -c 'print server; print user; print qos; print reservation' | grep -v next_job_number"
	r := c.Run("pbsgate import torque old >site.qmgr")
	c.Contains(r.Stderr, "policy: 0 lost", "maui.cfg:1: LOGLEVEL: not needed")
	c.Equal("loading", testbed.Result{}, c.RunManager("qmgr <site.qmgr"))
	once := c.Must(show)
	c.RunManager("qmgr <site.qmgr")
	c.Equal("a new import", testbed.Result{}, c.RunManager("pbsgate import torque old 2>/dev/null | qmgr"))
	c.Equal("the configuration after more loads", once, c.Must(show))

	c.Refused(c.Run("echo true | qsub -q short -l walltime=2:00:00"), "walltime")
	first := c.Must("echo sleep 600 | qsub -q short -l nodes=1:ppn=2")
	second := c.Must("echo sleep 600 | qsub")
	third := c.Must("echo sleep 600 | qsub -l nodes=1:ppn=4,qos=big")
	c.Await("R", first)
	c.Await("R", third)
	c.Equal("the walltime, the hosts, and the job past the limit", []string{"00:10:00", "n2/0-1", "n3/0-3", "Q"}, []string{
		c.Attr(first, "Resource_List.walltime"), c.Attr(first, "exec_host"), c.Attr(third, "exec_host"),
		c.Attr(second, "job_state"),
	})
}
