// Package audit tests pbsgate audit through the real binary, against what a real cluster's qsub does.
package audit

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const limits = `set queue batch resources_max.walltime = 10:00:00
create queue long queue_type=execution, enabled=true, started=true, from_route_only=true
create queue route queue_type=route, enabled=true, started=true, route_destinations="batch,long"
set server max_job_array_size = 10`

// verdicts returns the worst rating of each file.
func verdicts(c *testbed.Cluster, arguments string) map[string]string {
	var report struct {
		Files []struct{ Path, Verdict string }
	}
	c.Check(json.Unmarshal([]byte(c.Run("pbsgate audit --format json "+arguments).Stdout), &report))
	all := map[string]string{}
	for _, f := range report.Files {
		all[f.Path] = f.Verdict
	}
	return all
}

// agreeWithQsub audits scripts and then submits them, held. It returns the verdicts.
func agreeWithQsub(c *testbed.Cluster, qos, memory string) map[string]string {
	want := map[string]string{}
	for name, tt := range map[string]struct{ directives, verdict string }{
		"plain": {"-l nodes=2:ppn=2,walltime=1:00:00", "exact"}, "property": {"-l nodes=1:fast", "exact"},
		"routed": {"-q route -l walltime=20:00:00", "exact"}, "qos": {"-l qos=normal", qos},
		"checkpoint": {"-c enabled", "ignored"}, "memory": {"-l mem=900tb", memory}, "queue": {"-q old", "refused"},
		"direct": {"-q long", "refused"}, "limit": {"-l walltime=20:00:00", "refused"},
		"wide": {"-l nodes=1:ppn=512", "refused"}, "ib": {"-l nodes=1:ib", "refused"}, "array": {"-t 1-11", "refused"},
		"value": {"-j x", "refused"}, "resource": {"-l nodes=1,ppn=2", "refused"},
	} {
		c.Write(name+".pbs", "#!/bin/sh\n#PBS "+tt.directives+"\ntrue\n")
		want[name+".pbs"] = tt.verdict
	}
	got := verdicts(c, "*.pbs")
	c.Equal("the verdicts", want, got)
	c.Equal("the jobs after an audit", "", c.Must("qselect"))
	for name, verdict := range got {
		c.Equal("whether qsub refuses "+name, verdict == "refused", c.Run("qsub -h "+name).Status != 0)
	}
	return got
}

func TestVerdictsAreWhatQsubDoes(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4 fast memory=8gb\nn2 np=4 memory=8gb\n", Qmgr: limits})
	online := agreeWithQsub(c, "ignored", "fails")
	c.Contains(c.Run("pbsgate audit plain.pbs").Stdout, "the running server", "(3 queues, 2 nodes)")

	c.Write("site.qmgr", c.Manage("qmgr -c 'print server'; qmgr -c 'print node @default'"))
	c.KillServer()
	c.Equal("the verdicts from the server's dump", online, verdicts(c, "--qmgr site.qmgr *.pbs"))
	c.Contains(c.Must("pbsgate audit --all queue.pbs"), "queue.pbs:2: exact: -q old", "No queues are known")
	c.Up()
}

func TestVerdictsAreWhatQsubDoesOnSlurm(t *testing.T) {
	c := testbed.Start(t, testbed.Options{Slurm: true, Qmgr: limits})
	testbed.Eventually(t, "Slurm's nodes", func() bool { return strings.Contains(c.Run("pbsnodes").Stdout, "fast") })
	agreeWithQsub(c, "exact", "refused")
}

func TestStatusLogsAndPrograms(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("good.pbs", "#PBS -N good\nshowq\n")
	c.Write("cray.pbs", "#PBS -N cray\naprun true\n")
	c.Write("notes", "hello\n")
	c.Write("day",
		"03/01/2024 10:00:00;E;1.old;user=ann jobname=cray queue=batch start=1709280000 end=1709316000 exec_host=n1/0-3\n")
	for arguments, want := range map[string]int{
		"good.pbs": 0, "cray.pbs": 1, "notes": 2, "missing": 2, "--backend lsf good.pbs": 2,
	} {
		c.Equal("the status for "+arguments, want, c.Run("pbsgate audit "+arguments).Status)
	}
	c.Contains(c.Run("gzip day; pbsgate audit --format html cray.pbs day.gz").Stdout, "<svg",
		"1 script, 2 users, 1 job, 40 core-hours")

	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("a program that needs libtorque takes a C compiler")
	}
	c.Must(
		`echo 'int pbs_connect(void) { return 0; }' | cc -shared -fPIC -xc - -Wl,-soname,libtorque.so.2 -o libtorque.so &&
		echo 'int pbs_connect(void); int main(void) { return pbs_connect(); }' | cc -xc - -L. -ltorque -o portal`)
	c.Equal("the programs", map[string]string{"portal": "approximated"}, verdicts(c, "portal /bin/sh"))
}

func TestTheRunningServersPolicyCounts(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Qmgr("create qos open; create qos shut; create user ann allowed_qos = open; create user DEFAULT limit.cores = 2")
	c.Write("open.pbs", "#PBS -l qos=open\n$PWD/torque/bin/qsub --version\n")
	c.Write("shut.pbs", "#PBS -l qos=shut\n#PBS -l nodes=1:ppn=4\nqdel -c 1\n")
	c.Must(`pbsgate shims install torque/bin && sed -i "s|\$PWD|$PWD|" open.pbs`)
	c.Contains(c.Must("pbsgate audit open.pbs"), "1 of 1 script")
	r := c.Run("pbsgate audit --all shut.pbs")
	c.Equal("the status", 1, r.Status)
	c.Contains(r.Stdout, "shut.pbs:1: refused", "shut.pbs:2: fails", "shut.pbs:3: fails")
}
