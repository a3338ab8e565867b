package requests

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func checkHosts(c *testbed.Cluster) {
	hosts := map[string]string{}
	for options, host := range map[string]string{
		"-W x=excludenodes:n1": "n2", "-l excludenodes=n2 -l excludenodes=n7": "n1", "-l feature=!fast": "n2",
		"-l nodes=1:!bigmem": "n1", "-l hostlist=n1+n2,excludenodes=n1": "n2",
	} {
		hosts[c.Submit("true", strings.Fields(options)...)] = host
	}
	withGPUs := c.Submit("wc -l <$PBS_GPUFILE", "-l", "nodes=1,gpus=2:shared", "-o", "gpus")
	for id, want := range hosts {
		c.AwaitExit(id, "0")
		host, _, _ := strings.Cut(c.Attr(id, "exec_host"), "/")
		c.Equal("the host of "+c.Attr(id, "submit_args"), want, host)
	}
	c.AwaitExit(withGPUs, "0")
	c.Equal("the GPUs", "2\n", c.Read("gpus"))
}

func checkRefusals(c *testbed.Cluster) {
	before := c.Must("qselect")
	for options, cause := range map[string]string{
		"-t 1:500":                    "has a step but no range",
		"-l excludenodes=n[1-2]":      "cannot locate feasible nodes",
		"-l nodes=n1,excludenodes=n1": "cannot locate feasible nodes",
		"-l nodeset=ONEOF:PROCSPEED":  "hosts are not chosen by this",
		"-W x=exludenodes:n1":         "no such extension",
		"-l nodes=2,select=1:ncpus=2": "select=1:ncpus=2: refused",
		"-l depend=afterok:nobody":    "neither a job id nor the name of a job",
		"-W max_run_subjobs=2":        "only an array can have a slot limit",
	} {
		c.Refused(c.Run("set -f; echo true | qsub "+options), cause)
	}
	c.Equal("the jobs", before, c.Must("qselect"))
	held := c.Submit("true", "-h")
	c.Refused(c.Run("qalter -l retrycount=3 "+held), "retrycount=3: refused")
	c.Must("qdel " + held)
}

func checkOrder(c *testbed.Cluster) {
	parent := c.Submit(`echo ready >"$PBS_O_WORKDIR/data"`, "-h", "-N", "prepare")
	other := c.Submit("true")
	const child = `test -s "$PBS_O_WORKDIR/data"`
	children := []string{
		c.Submit(child, "-l", "depend=afterok:\n"+parent+"\n"),
		c.Submit(child, "-l", "depend="+parent),
		c.Submit(child, "-W", "x=depend:afterok:"+parent),
		c.Submit(child, "-W", "x=depend:afterok:prepare"),
		c.Must("echo $(msub <<<'#MSUB -l depend=afterok:prepare\n" + child + "')"),
		c.Submit("#MSUB -l depend=prepare\n" + child),
		c.Submit("#PBS -W depend=afterok:"+parent+"\n"+child, "-W", "depend=afterok:"+other),
	}
	c.AwaitExit(other, "0")
	for _, id := range children {
		c.Equal("what "+id+" waits for: "+c.Attr(id, "depend"), true, strings.HasSuffix(c.Attr(id, "depend"), ":"+parent))
		c.Equal("the state of "+id, "H", c.Attr(id, "job_state"))
	}
	c.Must("qrls " + parent)
	for _, id := range children {
		c.AwaitExit(id, "0")
	}
}

func checkMoabArray(c *testbed.Cluster) {
	id := c.Must(`echo 'echo $MOAB_JOBARRAYINDEX of $MOAB_JOBARRAYRANGE' | msub -o part -t 'sweep[2-4:2]%1'`)
	c.Await("C", strings.TrimSpace(id))
	c.Equal("the name", "sweep", c.Attr(strings.TrimSpace(id), "Job_Name"))
	c.Equal("the output", "2 of 2\n4 of 2\n", c.Read("part-2")+c.Read("part-4"))
}

func TestTorquesOwnReadings(t *testing.T) {
	c := testbed.StartParallel(t,
		testbed.Options{Qmgr: "create queue bare queue_type = Execution, enabled = True, started = True"})
	id := c.Submit("#PBS -N #abc # not -q bare\ntrue", "-h")
	c.Equal("the name and the queue", "#abc batch", c.Attr(id, "Job_Name")+" "+c.Attr(id, "queue"))
	c.Contains(c.Attr(id, "findings"), "Torque obeyed an option behind #")

	table := c.Must("qmove bare " + id + " && qstat -a")
	c.Equal("nodes and tasks after qmove", []string{"1", "1"}, append(column(table, 4, 5), column(table, 4, 6)...))
}

func TestTranslateAndAuditAgreeWithTheServer(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("good.pbs", "#MSUB -l depend=afterok:12\n#MSUB -W x=depend:13;excludenodes:n1\ntrue\n")
	c.Contains(c.Must("pbsgate translate --format sbatch good.pbs"), "#SBATCH --dependency=afterok:12,afterany:13",
		"#SBATCH --exclude=n1")
	c.Write("named.pbs", "#PBS -l depend=prepare\n#PBS -N a # -q other\ntrue\n")
	c.Contains(c.Must("pbsgate translate named.pbs"), "depend=prepare", "the gateway sees to it")
	c.Expect(c.Run("pbsgate translate --format sbatch named.pbs"), 1, "Slurm knows a job only by its id")
	c.Write("bad.pbs", "#PBS -l depend=afterok:\n#PBS -l nodeset=ONEOF:PROCSPEED\ntrue\n")
	c.Expect(c.Run("pbsgate translate bad.pbs"), 1, "depend=afterok:", "an id may be missing")
	c.Contains(c.Run("pbsgate audit named.pbs bad.pbs").Stdout, "option behind #", "an id may be missing",
		"hosts are not chosen by this")
}

func TestTranslateAndAuditRefuseWhatQsubRefuses(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("limit.pbs", "#PBS -N a\n#PBS -W slot_limit=2\ntrue\n")
	const reason = "only an array can have a slot limit"
	c.Expect(c.Run("qsub limit.pbs"), 235, reason)
	c.Expect(c.Run("pbsgate translate limit.pbs"), 1, "limit.pbs:2:", reason)
	c.Expect(c.Run("pbsgate translate --format sbatch limit.pbs"), 1, reason)
	c.Expect(c.Run("pbsgate audit limit.pbs"), 1, "limit.pbs:2", "an array can have a slot limit")
	c.Contains(c.Must("pbsgate translate --format sbatch -t 1-4 limit.pbs"), "--array=1-4%2")
}
