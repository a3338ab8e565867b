package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

func TestTranslateCommand(t *testing.T) {
	c := testbed.Start(t, testbed.Options{Qmgr: `
		create backend hpc type = slurm, url = "unix:///nonexistent/rest.sock"
		set backend hpc token_file = "/nonexistent/token", feature_map = "old:new"
		create queue far queue_type = execution, backend = hpc, partition = long`})
	c.Write("good.pbs", "#PBS -l nodes=2:ppn=2:old,walltime=3600\n#PBS -q far -c enabled\ntrue\n")
	c.Write("bad.pbs", "#PBS -N a\n#PBS -l nodes=1,ppn=2\ntrue\n")

	const layout = "--nodes=2 --ntasks=4 --ntasks-per-node=2 --cpus-per-task=1 --constraint=new"
	const want = `Dialect
  torque
Request
  2 nodes of 2 cores, with old
  walltime: 01:00:00
Slurm
  --job-name=good.pbs --partition=long --time=60 --nice=5
  ` + layout + `
Findings
  -p -5: exact: becomes --nice=5, which lowers the priority too
  good.pbs:1:9: nodes=2:ppn=2:old: exact: becomes ` + layout + `
  good.pbs:1:27: walltime=01:00:00: exact: becomes --time=60, in minutes
  good.pbs:2:9: -q far: exact: becomes --partition=long
  good.pbs:2:16: -c enabled: ignored: jobs are not checkpointed`
	c.Equal("the translation", want, c.Must("pbsgate translate -p -5 --backend hpc good.pbs"))

	refused := c.Run("PBSGATE_HOME=/nonexistent pbsgate translate bad.pbs --format=json")
	var got struct {
		Accepted bool
		Findings []translate.Finding
	}
	if err := json.Unmarshal([]byte(refused.Stdout), &got); err != nil || refused.Status != 1 || got.Accepted ||
		len(got.Findings) != 1 || got.Findings[0].Level != translate.Refused || got.Findings[0].Position.Line != 2 {
		t.Errorf("a refusal as JSON gives %v: %s", err, refused)
	}
	for args, status := range map[string]int{
		"good.pbs": 0, "-F --format good.pbs": 0, "--help": 0, "--format sbatch bad.pbs": 1, "missing.pbs": 1,
		"--backend other good.pbs": 1, "--format xml good.pbs": 2, "--colour good.pbs": 2, "good.pbs --partition": 2,
	} {
		c.Equal("the status of translate "+args, status, c.Run("pbsgate translate "+args).Status)
	}
}

// sbatchUser submits translated scripts to a real Slurm, as an ordinary user.
type sbatchUser struct {
	t     *testing.T
	slurm *testbed.Slurm
}

func (u sbatchUser) must(snippet string) string {
	u.t.Helper()
	return u.slurm.MustAs(u.slurm.User, snippet)
}

// submit returns the job's id. Whatever comes before sbatch in the command line is in prefix.
func (u sbatchUser) submit(prefix, script string) string {
	u.t.Helper()
	u.must("printf %s " + shellword.Quote(script) + " >job.pbs; pbsgate translate --format sbatch job.pbs >job.sh")
	return u.must(prefix + " sbatch --parsable job.sh")
}

func (u sbatchUser) await() {
	u.t.Helper()
	testbed.Eventually(u.t, "Slurm's queue to empty", func() bool { return u.must("squeue -h") == "" })
}

// fields returns the named fields of scontrol's record, for each part of the job.
func (u sbatchUser) fields(id, names string) string {
	u.t.Helper()
	pattern := regexp.MustCompile(`\s(` + strings.ReplaceAll(names, " ", "|") + `)=\S*`)
	return strings.TrimSpace(strings.Join(pattern.FindAllString(u.must("scontrol -o show job "+id), -1), ""))
}

func TestSlurmAllocatesWhatTheScriptAskedFor(t *testing.T) {
	u := sbatchUser{t, testbed.StartSlurm(t)}
	const body = "\n#PBS -j oe -o $PBS_JOBID.out\n" +
		"echo $PBS_NP cores, lines $(uniq -c $PBS_NODEFILE | awk '{print $1}' | sort -rn), " +
		"$(srun echo | wc -l) tasks, $(wc -l <$PBS_GPUFILE) GPUs\n"
	cases := []struct{ options, fields, record, seen string }{
		{"-l walltime=3600 -p -7", "TimeLimit Nice", "Nice=7 TimeLimit=01:00:00", "1 cores, lines 1, 1 tasks, 0 GPUs"},
		{
			"-l nodes=2:ppn=2,mem=2gb", "NumNodes NumCPUs MinMemoryNode", "NumNodes=2 NumCPUs=4 MinMemoryNode=1G",
			"4 cores, lines 2 2, 4 tasks, 0 GPUs",
		},
		{"-l nodes=1:ppn=2:fast", "NodeList Features", "NodeList=n1 Features=fast", "2 cores, lines 2, 2 tasks, 0 GPUs"},
		{"-l procs=5,pmem=300mb", "NumCPUs MinMemoryCPU", "NumCPUs=5 MinMemoryCPU=300M", ""},
		{
			"-l vmem=700mb,feature=bigmem", "NodeList MinMemoryNode", "NodeList=n2 MinMemoryNode=700M",
			"1 cores, lines 1, 1 tasks, 0 GPUs",
		},
		{"-l nodes=1:gpus=2", "NodeList", "NodeList=n2", "1 cores, lines 1, 1 tasks, 2 GPUs"},
		{"-n", "NumCPUs", "NumCPUs=4", "1 cores, lines 1, 1 tasks, 0 GPUs"},
		{"-L tasks=2:lprocs=all", "NumCPUs", "NumCPUs=8", "8 cores, lines 4 4, 8 tasks, 0 GPUs"},
		{"-l select=4:ncpus=2:mpiprocs=2", "NumCPUs", "NumCPUs=8", "8 cores, lines 4 4, 8 tasks, 0 GPUs"},
		{"-l select=2:ncpus=1:mem=5gb", "NumNodes", "NumNodes=2", "2 cores, lines 1 1, 2 tasks, 0 GPUs"},
		{"-l nodes=1:ppn=4+1:ppn=1", "NumCPUs", "NumCPUs=4 NumCPUs=1", "5 cores, lines 4 1, 4 tasks, 0 GPUs"},
		{
			"-l nodes=n1:ppn=2+n2:ppn=1", "NodeList NumCPUs", "NodeList=n1 NumCPUs=2 NodeList=n2 NumCPUs=1",
			"3 cores, lines 2 1, 2 tasks, 0 GPUs",
		},
		{
			"-l nodes=1:ppn=2,procs=3,pmem=100mb", "MinMemoryCPU", "MinMemoryCPU=100M MinMemoryCPU=100M",
			"5 cores, lines 3 2, 2 tasks, 0 GPUs",
		},
		{"-l select=2:mem=5gb,place=scatter:excl", "NumNodes", "NumNodes=2", "2 cores, lines 1 1, 2 tasks, 0 GPUs"},
	}
	for _, tt := range cases {
		id := u.submit("", "#PBS "+tt.options+body)
		u.await()
		testbed.Equal(t, tt.options, tt.record, u.fields(id, tt.fields))
		if tt.seen != "" { // Slurm may split loose tasks as it likes.
			testbed.Equal(t, tt.options, tt.seen, u.must("cat "+id+".out"))
		}
	}
}

func TestSlurmRunsATranslatedScriptAsTorqueWould(t *testing.T) {
	u := sbatchUser{t, testbed.StartSlurm(t)}
	home, work := u.slurm.User.Home, u.slurm.User.Work
	u.must(`mkdir logs 'my dir'; echo 'export FROM_PROFILE=yes' | tee -a ~/.profile >>~/.bash_profile`)

	id := u.submit("LEAK=1 NAMED=2", `#!/bin/bash
#PBS -N my%job -v NAMED,GIVEN='a $b' -F "one 'two words'"
echo "$PWD $PBS_O_WORKDIR $PBS_JOBID $PBS_JOBNAME $FROM_PROFILE [$LEAK] $NAMED $GIVEN $#:$2 ${BASH_VERSION:+bash}"
cat >&2 <<END_OF_JOB_SCRIPT
#PBS -l nodes=99
END_OF_JOB_SCRIPT
exit 3
`)
	testbed.Equal(t, "live directives", "0", u.must("grep -c '^#PBS' job.sh || true"))
	array := u.submit("", "#PBS -N arr -t 1-3%2 -j oe -o logs\necho $PBS_ARRAYID $PBS_JOBNAME\n")
	pro := u.submit("", "#PBS -N pro -J 2-5:3 -j oe -o 'my dir/^array_index^.log'\necho $PBS_ARRAY_INDEX\n")
	csh := u.submit("LEAK=1",
		"#!/bin/csh\n#PBS -N csh -V -d 'my dir' -S /bin/csh\nset words = (a b)\necho $#words $LEAK $cwd\n")
	python := u.submit("",
		"#!/usr/bin/python3\n#PBS -N py -l nice=4\nimport os\nprint(os.environ['PBS_NP'], os.nice(0))\n")
	late := u.submit("",
		"#PBS -N late -l walltime=4,signal=USR1@2\ntrap 'echo warned' USR1\nwhile :; do sleep 0.1; done\n")
	u.must(`echo data >input; printf '#!/bin/sh\necho "${0##*/} $1 $2 $4"\n' | tee pro >epi; chmod 755 pro epi`)
	staged := u.submit("", `#PBS -N staged -j oe -l prologue=pro,epilogue=$PBS_O_WORKDIR/epi
#PBS -W stagein=in.$PBS_JOBID@localhost:`+work+`/input
#PBS -W stageout=$TMPDIR/result@localhost:`+work+`/result.$PBS_JOBNAME
tr a-z A-Z <in.$PBS_JOBID >$TMPDIR/result
`)
	u.must(`printf '#!/bin/sh\nexit 3\n' >failing; chmod 755 failing`)
	unstarted := u.submit("", "#PBS -l prologue=failing\ntrue\n")
	u.await()
	testbed.Equal(t, "after a failed prologue", "ExitCode=254:0", u.fields(unstarted, "ExitCode"))
	identity := staged + " " + u.slurm.User.Name + " staged"
	testbed.Equal(t, "prologue and epilogue", "pro "+identity+"\nepi "+identity, u.must("cat staged.o"+staged))
	testbed.Equal(t, "staged files", "data\nDATA", u.must("cat input result.staged; find ~ -name 'in.*'"))
	testbed.Equal(t, "output", fmt.Sprintf("%s %s %s my%%job yes [] 2 a $b 2:two words bash", home, work, id),
		u.must("cat my%job.o"+id))
	testbed.Equal(t, "error output", "#PBS -l nodes=99", u.must("cat my%job.e"+id))
	testbed.Equal(t, "exit status", "ExitCode=3:0", u.fields(id, "ExitCode"))
	testbed.Equal(t, "array", "1 arr-1\n2 arr-2\n3 arr-3", u.must("cat logs/arr.o"+array+"-{1,2,3}"))
	testbed.Equal(t, "array "+pro, "2\n5", u.must("cat 'my dir'/{2,5}.log"))
	testbed.Equal(t, "csh", "2 1 "+work+"/my dir", u.must("cat 'my dir'/csh.[oe]"+csh))
	testbed.Equal(t, "python", "1 4", u.must("cat py.[oe]"+python))
	testbed.Equal(t, "walltime", "warned", u.must("cat late.o"+late))
	testbed.Equal(t, "leftovers", "", u.must("find ~ -name '.pbs-job.*'"))

	held := u.submit("", "#PBS -h -r n -m be -M a@example.org -a 209901021530\ntrue\n")
	testbed.Equal(t, "held",
		"Priority=0 Requeue=0 EligibleTime=2099-01-02T15:30:00 MailUser=a@example.org MailType=BEGIN,END",
		u.fields(held, "Priority Requeue EligibleTime MailUser MailType"))
	waiting := u.submit("", "#PBS -W depend=afterok:"+held+".server\ntrue\n")
	testbed.Equal(t, "dependency", "Dependency=afterok:"+held+"(unfulfilled)", u.fields(waiting, "Dependency"))
}
