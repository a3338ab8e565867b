package dialects

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// prepare reads a script as Torque's qsub does, in a folder that has a.txt, b.txt and list.
func prepare(t *testing.T, dialect, args, script string) ([]*submit.Job, string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"j": script, "a.txt": "", "b.txt": "", "list": "1, x y\r\n\n2 z\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	in := submit.Invocation{
		Args: append(strings.Fields(args), "j"), Dir: dir, Offline: true, Environ: []string{"HOME=/home/u", "A=a", "B=b"},
	}
	jobs, err := ForQsub(dialect).Prepare(in)
	return jobs, dir, err
}

// facts returns "N:FACT" for each setting, variable and finding of job N, and for the last line of its script.
// The folder of submission is @.
func facts(t *testing.T, jobs []*submit.Job, dir string) (all []string) {
	t.Helper()
	var ids []string
	for i, job := range jobs {
		if _, _, err := job.Settings(); err != nil {
			t.Error(err)
		}
		add := func(fact string) { all = append(all, fmt.Sprintf("%d:%s", i, strings.ReplaceAll(fact, dir, "@"))) }
		submission := job.Following(ids)
		ids = append(ids, fmt.Sprintf("%d.head", 7+i))
		for _, s := range submission.Settings {
			add(strings.TrimPrefix(s.Name, pbs.ResourcePrefix) + "=" + string(s.Value))
			if s.Name == pbs.AttrStartVariables {
				for entry := range strings.SplitSeq(string(s.Value), ";") {
					add("$" + entry)
				}
			}
		}
		for _, entry := range submission.Environment {
			add("$" + string(entry))
		}
		for _, f := range submission.Findings {
			add(fmt.Sprintf("line %d %s", f.Position.Line, f.Level))
		}
		lines := strings.Split(strings.TrimSpace(string(submission.Script)), "\n")
		add(lines[len(lines)-1])
	}
	return all
}

const (
	twoSteps = "# @ job_name = x\n# @ output = $(job_name).$(jobid).$(stepid)\n# @ error = $(output)\n" +
		"# @ step_name = one\n# @ queue\n"
	condor = "executable = run\n"
)

func TestHeaders(t *testing.T) {
	for _, tt := range []struct {
		name, dialect, args, script string
		// want has facts with | between them. One without a job's number is of job 0, and one behind ! starts no fact.
		want string
	}{
		{"#PBS lines win", "", "", "#SBATCH -J s\n#PBS -N p", "Job_Name=p|!launch|line 1 ignored"},
		{"even late ones", "", "", "#SBATCH -J s\ntrue\n#PBS -N p", "Job_Name=j|!launch"},
		{"so do resources", "", "-l mem=1gb", "#SBATCH -a 1-3", "!launch|!job_array_request|line 1 ignored"},
		{"and an array", "", "-t 1-2", "#$ -t 1-3", "!launch|job_array_request=1-2|line 1 ignored"},
		{"a keyword of CVS", "", "", "#$Id$\n#$Id: j,v 1.1 $\ntrue", "!launch|!line"},
		{"comments", "", "", "#qsub -q a\n# @param x = 1\n# @output = y\nx=1\nqueue", "!launch|!line"},
		{"another job's header", "", "", "cat <<E\n#$ -cwd\nexecutable = a\nqueue\nE", "!launch|!line"},
		{"a header below a command", "", "", "set -e\n#SBATCH -n 2", "!launch|line 2 ignored"},
		{"a line below a command", "", "", "#SBATCH -J s\nset -e\n#SBATCH -n 2\ncat <<E\n#SBATCH -n 3\nE",
			"Job_Name=s|!select|line 3 ignored|!line 5"},
		{"statements below a command", "", "", "set -e\n# @ job_name = x\n# @ queue", "dialect=loadleveler"},
		{"code that is commented out", "", "", "x = 1\n# @job_name = x", "!launch"},
		{"the first header", "", "", "#SBATCH -J s\n#$ -N g", "dialect=slurm|line 2 ignored"},
		{"the site's header", "gridengine", "", "#SBATCH -J s\n#$ -N g", "dialect=gridengine"},
		{"a named dialect", "slurm", "", "#PBS -N p\n#SBATCH -J s", "Job_Name=s"},
		{"qsub's options", "", "-N n -W depend=afterok:1 -e e$PBS_JOBID% -d /d -v A,C=c", "#SBATCH -J s -d 2 --export=C=x",
			"Job_Name=n|depend=afterany:2,afterok:1|Error_Path=@/e%{number}%%|!Join_Path|start_dir=/d|$A=a|$C=c|!$B="},

		{"sbatch's defaults", "", "", "#SBATCH -t 90",
			"walltime=01:30:00|start_dir=@|Output_Path=slurm-%{number}.out|Join_Path=oe|$A=a|$SLURM_SUBMIT_DIR=@|!select"},
		{"tasks on nodes", "", "", "#SBATCH -N2 -n 5 -c 2\n#SBATCH --mem-per-cpu=1G --gres=gpu:1 --time=1-2",
			"select=1:ncpus=6:mpiprocs=3:ompthreads=2:mem=6gb:ngpus=1+1:ncpus=4:mpiprocs=2:ompthreads=2:mem=4gb:ngpus=1|" +
				"place=scatter|walltime=26:00:00|$SLURM_NTASKS=5|$SLURM_CPUS_PER_TASK=2"},
		{"tasks anywhere", "", "", "#SBATCH --ntasks 4 --mem=400",
			"select=4:ncpus=1:mpiprocs=1:ompthreads=1:mem=100mb|!place|line 1 approximated"},
		{"an array", "", "", "#SBATCH -o %x/%A-%a-%j.%q --job=a # c\n#SBATCH --array=0-8:4%2 --open-mode=append",
			"Output_Path=%{name}/%{number}-%{index:4294967294}-%{number}_%{index}.%%q|job_array_request=0-8:4%2|" +
				"$SLURM_ARRAY_TASK_COUNT=3|!replace_files"},
		{"hosts", "", "", "#SBATCH -w n[1-2] -C a&b --mail-type=END,FAIL",
			"hostlist=n1+n2|select=2:ncpus=1:mpiprocs=1:ompthreads=1|feature=a:b|Mail_Points=aef"},
		{"amounts for each GPU", "", "", "#SBATCH -N 2 -G 4 --ntasks-per-gpu=1 --cpus-per-gpu=3 --mem-per-gpu=1G",
			"select=2:ncpus=6:mpiprocs=2:ompthreads=3:mem=2gb:ngpus=2"},
		{"srun", "", "", "#SBATCH -n 1\ntime srun a", "launcher=srun"},
		{"srun if there is one", "", "", "#SBATCH -n 1\n# srun\ncommand -v srun && srun a", "!launcher"},

		{"steps", "", "", twoSteps + "# @ dependency = (one == 0)\n# @ queue\n#@dependency=one>=2 && 1 != 0\n#@queue\ntrue",
			"Error_Path=x.%{number}.0|1:Output_Path=x.7.1|1:depend=afterok:7.head|1:$LOADL_STEP_NAME=1|" +
				"2:depend=afterexit=2-255:7.head,afternotok:8.head|!$A="},
		{"a step's tasks", "", "", "#@ job_type=parallel\n#@ node=2\n#@ total_tasks=4\n#@ Wall_Clock_Limit=10:00,9:00\n" +
			"#@ resources=consumablecpus(2)ConsumableMemory(1.5 GB)\n#@ environment=COPY_ALL; !B;\\\nC=$(stepid)\n#@ queue",
			"select=2:ncpus=4:mpiprocs=2:ompthreads=2:mem=3gb|walltime=00:10:00|signal=XCPU@60|$A=a|!$B=|$C=0"},
		{"unlike steps", "", "", "#@ node=2\n#@ tasks_per_node=4\n#@ queue\n#@ total_tasks=16\n#@ queue\n" +
			"#@ job_type=serial\n#@ resources=ConsumableCpus(2)\n#@ queue",
			"1:select=2:ncpus=8:mpiprocs=8:ompthreads=1|2:select=1:ncpus=2:mpiprocs=1:ompthreads=2"},
		{"quotes", "", "", "#@ wall_clock_limit=\"10:00\"\n#@ arguments=a \"b c\"\n#@ queue",
			"walltime=00:10:00|job_arguments='a' 'b c'"},
		{"a step's program", "", "", "#@ job_name=a\n#@ executable=bin/p\n#@ arguments=a;b $(jobid)\n#@ queue\n#@ class=c",
			`exec '@/bin/p' 'a;b' "$PBSGATE_JOB_NUMBER"|!queue|line 5 ignored`},

		{"NQS's limits", "", "", "#@$-lT 1:00:00 -lt 60\n# @$-lM 4Mw -r n -eo\n#@$\n#@$-q late",
			"cput=01:00:00|pcput=00:01:00|!walltime|mem=32mb|Job_Name=n|Join_Path=oe|Output_Path=@/|!start_dir|!queue"},
		{"Cray's", "", "", "#QSUB -l mpp_p=2,mpp_t=60\ntrue\n#QSUB -x",
			"select=2:ncpus=1:mpiprocs=1:ompthreads=1|walltime=00:01:00|line 3 ignored"},
		{"Hitachi's", "", "", "#@$-N 2\n#@$-J T4\n#@$-lE 5:00",
			"select=2:ncpus=4:mpiprocs=4:ompthreads=1|walltime=00:05:00"},
		{"a centre's own", "", "", "#QSUB -W 9:00 -A p=2:t=4:m=2G",
			"select=2:ncpus=4:mpiprocs=1:ompthreads=4:mem=2gb|walltime=09:00:00|$OMP_NUM_THREADS=4|$QSUB_WORKDIR=@"},

		{"a count", "", "", condor + "Output = $ENV(A).$(Cluster).$(ProcId)\narguments = \"'a ''b' \"\"$(Process)\"\nQueue 3",
			`job_array_request=0-2|Output_Path=a.%{number}.%{index}|!$A=|Job_Name=run|` +
				`exec '@/run' 'a '\''b' '"'"$PBSGATE_JOB_INDEX"`},
		{"unlike elements", "", "", condor + "request_memory = 1$(Process)\nlog = l\nqueue 2",
			"mem=10mb|1:mem=11mb|!job_array_request|line 3 ignored"},
		{"a list", "", "", condor + "output = $(x).$(Step).$(Process).$(Cluster)\nqueue 2 x in (\na,\n b\n)",
			"Output_Path=a.0.0.%{number}|3:Output_Path=b.1.3.7"},
		{"files", "", "", condor + "arguments = $Fn(f)\nqueue f matching files *.txt", "exec '@/run' 'a'|1:exec '@/run' 'b'"},
		{"rows", "", "", condor + "environment = N=$(n);R=$(rest)\ngetenv = A\nqueue n,rest from list",
			"$N=1|$R=x y|1:$R=z|$A=a|!$B="},
		{"older ways to ask", "", "", condor + "+RequestCpus = 2\nrequirements = Memory >= 1024 && Disk > 5\nqueue",
			"select=1:ncpus=2:mpiprocs=1:ompthreads=2:mem=1gb|unlimited_memory=True"},
		{"hosts by name", "", "", condor + "+JobFlavour = \"workday\"\n" +
			`requirements = OpSys == "LINUX" && (Machine == "a" || TARGET.Machine == "b") && Machine != "c"` + "\nqueue",
			"hostlist=a+b|excludenodes=c|walltime=08:00:00"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			jobs, dir, err := prepare(t, tt.dialect, tt.args, tt.script)
			if err != nil {
				t.Fatal(err)
			}
			got := facts(t, jobs, dir)
			for fact := range strings.SplitSeq(tt.want, "|") {
				absent, isAbsent := strings.CutPrefix(fact, "!")
				starts := func(f string) bool { return strings.HasPrefix(f, "0:"+absent) }
				if isAbsent && slices.ContainsFunc(got, starts) ||
					!isAbsent && !slices.Contains(got, fact) && !slices.Contains(got, "0:"+fact) {
					t.Errorf("want %s in:\n%s", fact, strings.Join(got, "\n"))
				}
			}
		})
	}
}

func TestRefusalsNameTheLineAndTheCause(t *testing.T) {
	for _, tt := range []struct{ args, script, want string }{
		{"-cwd", "true", "-cwd is an option of Grid Engine; set PBSGATE_DIALECT=gridengine"},
		{"-N a -hold_jid 4", "true", "-hold_jid is an option of Grid Engine"},
		{"", "#SBATCH -J a b", "j:1:14: b: this word belongs to no option"},
		{"", "#SBATCH --me=1", "j:1:9: --me=1: there is no such option"},
		{"", "#SBATCH \u2013n 1", "j:1:9: \u2013n: it starts with a typographic dash"},
		{"", "#SBATCH \u2212n 1", "j:1:9: \u2212n: it starts with a typographic dash"},
		{"", "#$ \u2013cwd", `j:1:4: invalid option argument "` + "\u2013cwd"},
		{"", "#$ \x96cwd", `j:1:4: invalid option argument "` + "\u2013cwd"},
		{"", "#SBATCH -d singleton", "j:1:9: -d singleton: write after"},
		{"", "#SBATCH --gres=gpu:a100:1", "j:1:9: --gres=gpu:a100:1: GPUs are not chosen by their model"},
		{"", "#SBATCH -N 1 -n 9 --ntasks-per-node=4", "j:1:9: -N 1: 9 tasks do not fit"},
		{"", "#SBATCH -n 1\n#SBATCH hetjob", "j:2:9: hetjob: heterogeneous jobs"},
		{"", "# @ job_type = bluegene\n# @ queue", "j:1:1: job_type = bluegene: a Blue Gene's"},
		{"", "# @ job_name = a", "j:1:1: # @ queue: this statement is missing"},
		{"", "# @ output = $(error)\n# @ error = $(output)\n# @ queue", "j:1:1: output = $(error): a macro refers to itself"},
		{"", twoSteps + "# @ dependency = one == 0 || one == 1\n# @ queue", "j:6:1: dependency = one == 0 || one == 1: ||"},
		{"", twoSteps + "# @ dependency = two == 0\n# @ queue", "j:6:1: dependency = two == 0: no earlier step"},
		{"", twoSteps + "poe ./a", "j:6:1: poe: this launcher exists only"},
		{"", "#@$-lT soon", "j:1:4: -lT soon: write seconds"},
		{"", condor + "transfer_input_files = $(f)\nqueue f matching *.none", "j:2:1: transfer_input_files = $(f): fi"},
		{"", condor + "queue f matching *.none", "j:2:1: queue: the file makes no job"},
		{"", condor + "max_retries = 1\nqueue", "j:2:1: max_retries = 1: a job that fails is not tried again"},
		{"", "universe = docker\nqueue", "j:1:1: universe = docker: only the vanilla"},
		{"", condor + "requirements = Mips > 5\nqueue", "j:2:1: requirements = Mips > 5: hosts cannot be chosen"},
		{"", condor + "request_cpu = 4\nqueue", "j:2:1: request_cpu = 4: only request_cpus"},
		{"", "#SBATCH --mem=1G\n#SBATCH --mem-per-cpu=1G", "j:2:9: --mem-per-cpu=1G: memory is already given"},
		{"", "#SBATCH --mem-per-gpu=1G", "j:1:9: --mem-per-gpu=1G: the job asks for no GPU"},
		{"", condor + "queue 5000 x in a b", "j:2:1: queue 5000 x in a b: a file may make at most 5000 jobs"},
		{"", condor + "output = o", "j:2:1: queue: the file makes no job"},
		{"", condor + "if a\nqueue", "j:2:1: if: write KEY = VALUE"},
	} {
		_, _, err := prepare(t, "", tt.args, tt.script)
		if _, isRefusal := errors.AsType[*submit.Error](err); !isRefusal || !strings.HasPrefix(err.Error(), tt.want) {
			t.Errorf("%s %q gives %v, want %s", tt.args, tt.script, err, tt.want)
		}
	}
}

// A front end either makes jobs whose steps follow earlier ones, or refuses at a line of the script.
func FuzzHeaders(f *testing.F) {
	for _, seed := range []string{
		"#SBATCH -N2 -n 5 --mem=1G -o %4j -a 1-3 -b now+1hour\n#SBATCH -d afterok:1_2 -w n[1-2] --gres=gpu:1\nsrun a",
		twoSteps + "#@ dependency = (one < 3)\n#@ resources = a(1)\\\nConsumableCpus(2)\n" +
			"#@ requirements = Feature == \"a\"\n#@queue",
		"#@$-lM 4Mw,1 -J T2 -l mpp_p=4\n#QSUB -A p=2:m=1 -a 3pm",
		condor + "a = $(b:c)$Fx(a1)\narguments = \"'$(a)' $(Process)\"\ngetenv = !A\nqueue 2 x,y from (\n1 2\n)",
	} {
		f.Add(seed)
	}
	in := submit.Invocation{Dir: f.TempDir(), Offline: true}
	f.Fuzz(func(t *testing.T, script string) {
		// A submit file may name any file or pattern for its items.
		if strings.Contains(script, "/") {
			t.Skip()
		}
		for _, h := range ForQsub("").Headers([]byte(script)) {
			jobs, err := h.Read(in, submit.Script{Name: "j", Text: []byte(script)})
			refusal, isRefusal := errors.AsType[*submit.Error](err)
			isPlaced := isRefusal && refusal.Position.Line <= strings.Count(script, "\n")+1
			if err != nil && !isPlaced || err == nil && len(jobs) == 0 {
				t.Fatalf("%s gives %d jobs and %v", h.Name, len(jobs), err)
			}
			for i := 0; i < len(jobs) && err == nil; i++ {
				if slices.ContainsFunc(jobs[i].After, func(s submit.Step) bool { return s.Index >= i }) {
					t.Fatalf("job %d follows %v", i, jobs[i].After)
				}
			}
		}
	})
}
