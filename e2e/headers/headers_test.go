// Package headers tests the scripts of the systems of which only headers are read, and how a dialect is chosen.
package headers

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	slurmArray = `#!/bin/sh
#SBATCH --job-name=sweep --array=3-4 -c 2 --mem=100M -o logs/%x-%a.out
echo "$SLURM_JOB_NAME $SLURM_ARRAY_TASK_ID $SLURM_CPUS_PER_TASK ${OMP_NUM_THREADS-none} $FROM $SLURM_SUBMIT_DIR $PWD"
`
	steps = `# @ job_name = chain
# @ output = $(job_name).$(jobid).$(step_name)
# @ error = $(output)
# @ shell = /bin/sh
# @ step_name = first
# @ queue
# @ step_name = good
# @ dependency = (first == 0)
# @ queue
# @ step_name = mend
# @ dependency = (first != 0)
# @ queue
echo "step $LOADL_STEP_NAME"
[ "$LOADL_STEP_NAME" != first ] || exit 3
`
	nqs = `#@$-r old -eo
#@$-s /bin/sh
#@$
echo "$QSUB_REQNAME $QSUB_WORKDIR $PWD"; echo trouble >&2
`
	condor = `executable = /usr/bin/printf
arguments = "'%s|' '$(word); b' $(Process)"
output = condor.$(word)
queue word in (x, y)
`
)

func number(id string) string { return id[:strings.IndexAny(id, ".[")] }

func write(c *testbed.Cluster) {
	for name, text := range map[string]string{"array.sh": slurmArray, "steps.cmd": steps, "old.sh": nqs, "c.sub": condor} {
		c.Write(name, text)
	}
}

func TestHeadersNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		write(c)
		array, old := c.Must("FROM=shell qsub array.sh"), c.Must("qsub old.sh")
		chain, cluster := strings.Fields(c.Must("qsub steps.cmd")), strings.Fields(c.Must("qsub c.sub"))
		c.Await("C", append(append(chain, cluster...), array, old)...)
		work := c.User.Work
		c.Equal("an element's output", fmt.Sprintf("sweep 4 2 none shell %s %[1]s\n", work), c.Read("logs/sweep-4.out"))
		c.Equal("the steps that ran", fmt.Sprintf("chain.%s.first:step first\nchain.%[1]s.mend:step mend", number(chain[0])),
			c.Must("grep step chain.*"))
		c.Contains(c.Read("old.o"+number(old)), fmt.Sprintf("old %s %s\ntrouble\n", work, c.User.Home))
		c.Equal("a Condor job's output", "y; b|1|", c.Read("condor.y"))

		before := c.Must("qselect")
		c.Write("bad.cmd", "# @ job_name = a\n# @ queue\n# @ class = missing\n# @ queue\ntouch ran\n")
		c.Refused(c.Run("qsub bad.cmd"), `bad.cmd:3:1: there is no queue "missing"`)
		c.Equal("the jobs after a refused step", before, c.Must("qselect"))

		checkParallel(c)
	})
}

func checkParallel(c *testbed.Cluster) {
	const header = "#!/bin/sh\n#SBATCH -N 2 --ntasks-per-node=2 -o ranks\n"
	c.Write("srun.sh", header+"srun sh -c 'echo $SLURM_PROCID' | sort\n")
	if c.Slurm != nil {
		c.AwaitExit(c.Must("qsub srun.sh"), "0")
		c.Equal("srun's tasks", "0\n1\n2\n3\n", c.Read("ranks"))
		return
	}
	c.Refused(c.Run("qsub srun.sh"), "srun.sh:3:1: launcher=srun: refused: the script calls srun")
	body, want := `echo "$SLURM_JOB_NODELIST $SLURM_NTASKS $SLURM_CPUS_ON_NODE"`+"\n", "n1,n2 4 2\n"
	if _, err := exec.LookPath("mpirun.openmpi"); err == nil {
		body += "mpirun.openmpi sh -c 'echo $OMPI_COMM_WORLD_RANK' 2>&1 | grep -v setpgid | sort\n"
		want += "0\n1\n2\n3\n"
	}
	c.Write("mpi.sh", header+body)
	c.AwaitExit(c.Must("qsub mpi.sh"), "0")
	c.Equal("the output", want, strings.Replace(c.Read("ranks"), "n2,n1", "n1,n2", 1))
}

func TestToolsTakeEveryDialect(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	write(c)
	c.Write("transfer.sub", "executable = a\nshould_transfer_files = YES\nmax_retries = 2\nqueue\n")
	c.Write("engine.sh", "#$ -cwd -q missing\ntrue\n")
	c.Write("known.sh", "#$ -q batch\ntrue\n")
	for file, dialect := range map[string]string{
		"array.sh": "slurm", "steps.cmd": "loadleveler", "old.sh": "nqs", "c.sub": "htcondor", "engine.sh": "gridengine",
	} {
		c.Contains(c.Must("pbsgate translate "+file), "Dialect\n  "+dialect+"\n")
	}
	c.Expect(c.Run("pbsgate translate --format json transfer.sub"), 1, `"dialect": "htcondor"`, `"line": 2`)
	c.Contains(c.Must("PBSGATE_DIALECT=gridengine pbsgate translate -pe smp 3 engine.sh"), "1 node of 3 cores")
	c.Contains(c.Must("PBSGATE_DIALECT=gridengine pbsgate translate -cwd array.sh"), "array.sh:2:1: #SBATCH: ignored")

	ran := c.Run("pbsgate run steps.cmd")
	c.Equal("the run", []any{3, "step first\nstep mend\n"}, []any{ran.Status, ran.Stdout})

	var report struct {
		Files []struct {
			Path, Dialect, Verdict string
			Findings               []struct {
				Line  int
				Level string
			}
		}
	}
	c.Check(json.Unmarshal([]byte(c.Run("pbsgate audit --format json .").Stdout), &report))
	var rated []string
	for _, f := range report.Files {
		line := f.Path + " " + f.Dialect
		for _, finding := range f.Findings {
			if finding.Level != "exact" {
				line += fmt.Sprintf(" %d:%s", finding.Line, finding.Level)
			}
		}
		rated = append(rated, line)
	}
	c.Equal("the audit", []string{
		"array.sh slurm", "c.sub htcondor", "engine.sh gridengine 1:refused", "known.sh gridengine", "old.sh nqs",
		"steps.cmd loadleveler", "transfer.sub htcondor 2:refused 3:refused",
	}, rated)
}

func TestAMisspeltDialectIsRefused(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	c.Write("job.sh", "#$ -N a\ntrue\n")
	for command, status := range map[string]int{
		"qsub job.sh": 2, "msub job.sh": 2, "qdel 1": 2, "pbsgate run job.sh": 2, "pbsgate translate job.sh": 1,
	} {
		c.Expect(c.Run("PBSGATE_DIALECT=gridengin "+command), status, `PBSGATE_DIALECT="gridengin": the dialects are`)
	}
}

func TestAJoinedHostFollowsTheServersDialect(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	state, _ := c.JoinSubmitHost()
	there := "PBSGATE_HOME=" + shellword.Quote(string(state))
	for _, command := range []string{"echo true | qsub -terse", "qstat -j 1", "qalter -hold_jid 1 2"} {
		c.Refused(c.Run(command), "set PBSGATE_DIALECT=gridengine")
	}
	c.Qmgr("set server dialect = gridengine")
	c.Contains(c.Must("qsub --help"), "qsub-gridengine - ")
	c.Contains(c.Must("PBSGATE_DIALECT=torque qsub --help"), "qsub - ")
	c.Until(there + " qsub --help | grep -q '^qsub-gridengine - '")
	c.Qmgr("unset server dialect")
	c.Until(there + " qsub --help | grep -q '^qsub - '")
}

func TestStepsTranslatedForSlurm(t *testing.T) {
	t.Parallel()
	slurm := testbed.StartSlurm(t)
	must := func(snippet string) string { return slurm.MustAs(slurm.User, snippet) }
	must("printf %s " + shellword.Quote(steps) + " >steps.cmd; pbsgate translate --format sbatch steps.cmd >steps.sh")
	first := strings.Fields(must("sh steps.sh"))[0]
	testbed.Eventually(t, "Slurm's queue to empty", func() bool { return must("squeue -h") == "" })
	testbed.Equal(t, "the steps that ran", fmt.Sprintf("chain.%s.first:step first\nchain.%[1]s.mend:step mend", first),
		must("grep step chain.*"))
}
