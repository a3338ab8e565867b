// Package gridengine tests what the conformance cases cannot: a site that speaks Grid Engine, with its own names, other
// users, other dialects' jobs and MPI.
package gridengine

import (
	"encoding/xml"
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const site = `set server dialect = gridengine
set server parallel_environments = "smp:pe_slots,mpi:fill_up,pairs:2", memory_resources = "tmem,mem:job"
create queue entry queue_type = Route, route_destinations = batch, enabled = True, started = True
`

// waits is a script that runs until the file "go" exists.
const waits = `until [ -e go ]; do sleep 0.05; done`

func TestSiteNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		c.Qmgr(site)
		// The test bed cleans up with Torque's commands.
		c.T.Cleanup(func() { c.Qmgr("set server dialect = torque") })
		c.Write(".sge_request", "-cwd -j y -terse\n")
		for _, step := range []func(*testbed.Cluster){queries, siteNames, severalHosts, runningJob, otherDialect, operators} {
			step(c)
		}
	})
}

func state(c *testbed.Cluster, id, want string) {
	c.T.Helper()
	c.Until(`qstat | awk '$1 == ` + id + ` { print $5 }' | grep -qx ` + want)
}

func queries(c *testbed.Cluster) {
	c.Equal("the instances", "batch@n1\nbatch@n2", c.Must("qselect"))
	c.Equal("the hosts with a property", "batch@n2", c.Must("qselect -l bigmem"))
	c.Equal("a host group", "n1", c.Must("qconf -shgrp_resolved @fast"))
	c.Equal("the counted memory", "mem JOB\ntmem YES",
		c.Must(`qconf -sc | awk '$3 == "MEMORY" && $6 != "NO" { print $1, $6 }'`))
	c.Contains(c.Must("qconf -sp pairs"), "allocation_rule    2\n")
	c.Equal("the hosts' slots", "n1 4\nn2 4", c.Must(`qhost | awk 'NR > 3 { print $1, $3 }'`))
	c.Refused(c.Run("qconf -mq batch"), "qmgr changes the configuration")
}

func siteNames(c *testbed.Cluster) {
	for request, want := range map[string]string{"tmem=50M": "100mb", "mem=50M": "52428800b"} {
		id := c.Must("qsub -h -pe smp 2 -l " + request + " -b y true")
		c.Contains(c.Must("PBSGATE_DIALECT=torque qstat -f "+id), "Resource_List.mem = "+want)
		c.Must("qdel " + id)
	}
	c.Refused(c.Run("qsub -l rmem=1G -b y true"), `unknown resource "rmem"`)
	c.Contains(c.Must("qsub -w v -pe smp 4 -b y true"), "found suitable queue")
	c.Refused(c.Run("qsub -w v -pe smp 5 -b y true"), "no suitable queues")
	c.Contains(c.Must("qsub -verify -N checked -b y true"), "job_name:                   checked")
	c.Equal("the jobs that the checks have left", "", c.Must("qstat"))
}

func severalHosts(c *testbed.Cluster) {
	script := `cut -d' ' -f1,2 "$PE_HOSTFILE" | sort
qrsh -inherit -nostdin -V "$(awk 'NR == 2 { print $1 }' "$PE_HOSTFILE")" echo task of '$JOB_NAME'
case $PATH in *"$TMPDIR":*) echo TMPDIR is in PATH ;; esac
qstat -j "$JOB_ID" | grep -c '^job_number'
`
	want := "n1 2\nn2 2\ntask of wide.sh\nTMPDIR is in PATH\n1\n"
	if _, err := exec.LookPath("mpirun"); err == nil {
		// The test bed's hosts have only the loopback interface.
		script += "export OMPI_MCA_if_base_do_not_resolve=1 OMPI_MCA_oob_tcp_if_include=lo\n"
		script += "mpirun --bind-to none echo rank 2>/dev/null | grep -c rank\n"
		want += "4\n"
	}
	c.Write("wide.sh", script)
	c.Must("qsub -sync y -pe pairs 4 -o wide.log wide.sh")
	c.Equal("the output of a job on two hosts", want, c.Read("wide.log"))
}

func runningJob(c *testbed.Cluster) {
	id := c.Must("echo '" + waits + "' | qsub -q entry -r y -l h_rt=600 -N 'a<b&c' -o /dev/null")
	state(c, id, "r")
	c.Contains(c.Must("qstat -q entry"), "a<b&c")
	for _, command := range []string{"qstat -r -ext", "qstat -F -g t", "qstat -g c", "qstat -j " + id, "qhost -q -j -F"} {
		var document struct{}
		c.Check(xml.Unmarshal([]byte(c.Must(command+" -xml")), &document))
	}
	c.Expect(c.Run(`qdel -u "$UNSET"`), 1, "name at least one job")
	c.Contains(c.Must("qalter -l h_rt=300 "+id+" && qstat -j "+id), "h_rt=300")
	c.Expect(c.Run("qalter -o elsewhere "+id), 1, "denied")
	c.Must("qmod -sj " + id)
	state(c, id, "s")
	c.Must("qmod -usj " + id)
	state(c, id, "r")
	c.Must("qdel " + id)
	c.Until("qacct -j " + id)
	c.Contains(c.Must("qacct -o"), "OWNER", c.User.Name)
}

// otherDialect shares ids and dependencies with a job of Torque's.
func otherDialect(c *testbed.Cluster) {
	parent, _, _ := strings.Cut(c.Must("echo false | PBSGATE_DIALECT=torque qsub -h -N parent -l walltime=90"), ".")
	child := c.Must("qsub -hold_jid parent -o child.log -b y echo ran")
	state(c, child, "hqw")
	c.Contains(c.Must("qstat -j "+parent), "h_rt=90", "jid_successor_list:         "+child)
	c.Expect(c.Run("qalter -cwd "+parent), 1, "another dialect")
	c.Must("qalter -N renamed -h U " + parent)
	c.AwaitText("child.log", "ran")
	c.Contains(c.Must("qacct -j renamed"), "exit_status  1 ")
}

func operators(c *testbed.Cluster) {
	if c.Personal() {
		return
	}
	id := c.Must("qsub -h -v SECRET=hidden -b y echo unseen")
	shown := c.MustAs(c.Other, "qstat -j "+id)
	if strings.Contains(shown, "hidden") || strings.Contains(shown, "unseen") {
		c.T.Errorf("another user sees the job's variables or arguments:\n%s", shown)
	}
	for _, command := range []string{"qdel", "qrls", "qalter -N x"} {
		c.Expect(c.RunOther(command+" "+id), 1, "necessary privileges")
	}
	c.Expect(c.Run("qmod -d batch"), 1, "no permission")
	c.Manage("qmod -d batch")
	c.Equal("the disabled instances", "batch@n1\nbatch@n2", c.Must("qselect -qs d"))
	c.Manage("qmod -e batch && qdel -u " + c.User.Name)
	c.Expect(c.Run("qstat -j "+id), 1, "do not exist")
}

// Kaldi takes a failure of qstat -j for the job's end, unless the text names qmaster.
func TestOutageIsNoEnd(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	c.Manage("pbsgate down")
	c.Expect(c.Run("PBSGATE_DIALECT=gridengine qstat -j 1"), 1, "qmaster")
}
