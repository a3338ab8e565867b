package submit

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

// workspace is a folder with the script j.sh and the folders logs and "p,q". Results show its path as "@".
type workspace struct {
	t *testing.T
	Invocation
}

func newWorkspace(t *testing.T, script string) *workspace {
	t.Helper()
	w := &workspace{t, Invocation{Dir: t.TempDir(), Environ: []string{"HOME=/home/u", "TZ=UTC"}}}
	w.write("j.sh", script+"\ntrue\n", 0o644)
	w.write("logs/old", "", 0o644)
	w.write("p,q/old", "", 0o644)
	return w
}

func (w *workspace) write(name, text string, mode os.FileMode) string {
	w.t.Helper()
	path := filepath.Join(w.Dir, name)
	testbed.Check(w.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)))
	return path
}

// words splits at blanks. A middle dot stands for a blank inside a word.
func words(line string) []string {
	list := strings.Fields(line)
	for i := range list {
		list[i] = strings.ReplaceAll(list[i], "·", " ")
	}
	return list
}

func (w *workspace) prepare(line string) *Job {
	w.t.Helper()
	w.Args = words(line)
	job, err := Prepare(w.Invocation)
	if err != nil {
		w.t.Fatalf("qsub %s: %v", line, err)
	}
	return job
}

func (w *workspace) refuses(line string, status int, start string) {
	w.t.Helper()
	w.Args = words(line)
	_, err := Prepare(w.Invocation)
	refusal, ok := errors.AsType[*Error](err)
	if !ok || refusal.Status != status || !strings.HasPrefix(w.masked(refusal.Error()), start) {
		w.t.Errorf("qsub %.80s: got %#v, want status %d and %q", line, err, status, start)
	}
}

func (w *workspace) masked(text string) string { return strings.ReplaceAll(text, w.Dir, "@") }

func (w *workspace) check(what string, want, got []string) {
	w.t.Helper()
	for i := range got {
		got[i] = w.masked(got[i])
	}
	testbed.Equal(w.t, what, want, got)
}

// chosen lists the settings other than those that every job of j.sh has.
func (w *workspace) chosen(settings []api.Setting) []string {
	var list []string
	for _, s := range settings {
		if text := w.masked(s.Name + "=" + string(s.Value)); s.Name != "submit_args" && text != "Job_Name=j.sh" &&
			text != "init_work_dir=@" {
			list = append(list, strings.TrimPrefix(text, pbs.ResourcePrefix))
		}
	}
	return list
}

func briefly(findings []translate.Finding) []string {
	var list []string
	for _, f := range findings {
		list = append(list, strings.TrimSuffix(f.String(), ": "+f.Reason))
	}
	return list
}

func TestWholeJob(t *testing.T) {
	w := newWorkspace(t, "#PBS -N a -l nodes=2,mem=1gb\r")
	got := w.prepare("-z -b 5 j.sh -l nodes=1")
	if again := w.prepare("j.sh"); got.Submission.Key == "" || got.Submission.Key == again.Submission.Key {
		t.Errorf("two submissions have the key %q", got.Submission.Key)
	}
	at := func(column int) translate.Position { return translate.Position{File: "j.sh", Line: 1, Column: column} }
	want := &Job{ScriptName: "j.sh", Quiet: true, Patience: 5e9, Submission: api.Submission{
		Key:    got.Submission.Key,
		Script: "#PBS -N a -l nodes=2,mem=1gb\ntrue\n",
		Settings: []api.Setting{
			{Name: "Job_Name", Value: "a", Position: at(9)},
			{Name: "Resource_List.nodes", Value: "1"},
			{Name: "Resource_List.mem", Value: "1gb", Position: at(22)},
			{Name: "init_work_dir", Value: api.Text(w.Dir)},
			{Name: "submit_args", Value: "-z -b 5 j.sh -l nodes=1"},
		},
		Environment: []api.Text{api.Text("PBS_O_WORKDIR=" + w.Dir), "PBS_O_HOME=/home/u", "PBS_O_TZ=UTC"},
	}, Written: Written{Options: []translate.Resource{{Name: "-z"}, {Name: "-b", Value: "5"}}}}
	testbed.Equal(t, "the job", want, got)
}

func TestSettings(t *testing.T) {
	for _, tt := range []struct{ name, script, args, want string }{
		{"a cluster of options", "", "-hN a", "Hold_Types=u Job_Name=a"},
		{"plain options", "", "-A a·b -p +5 -K 30 -fn -T t -u u@h -P u:g -c enabled -M a@b,·c -m bea",
			"Account_Name=a·b Priority=5 user_kill_delay=30 fault_tolerant=True node_exclusive=True jobtype=t User_List=u@h " +
				"proxy_user=u:g Checkpoint=enabled Mail_Users=a@b,c Mail_Points=bea"},
		{"lenient spellings", "", "-r yes -j y -k oed -m aj", "Rerunable=True Join_Path=oe Keep_Files=oed Mail_Points=a"},
		{"a name with an equals sign", `#PBS -N="é"`, "", "Job_Name=é"},
		{"resources merge by name", "#PBS -l mem=1gb walltime=5 -l wd", "-l mem=2gb,·nodes=1,procs=2,",
			"mem=2gb walltime=5 wd=True nodes=1 procs=2"},
		{"the server judges resources", "", "-l colour=blue,walltime=soon", "colour=blue walltime=soon"},
		{"a host list keeps its commas", "", "-l hostlist=a,b,mem=1", "hostlist=a,b mem=1"},
		{"-L adds up", "#PBS -L tasks=2 -L tasks=1:lprocs=4", "", "L_Request=-L·tasks=2·-L·tasks=1:lprocs=4"},
		{"-L on the command line replaces the script's", "#PBS -L tasks=2", "-L tasks=3 -L tasks=4",
			"L_Request=-L·tasks=3·-L·tasks=4"},
		{"-W takes a list, and umask is octal", "", "-W group_list=lab,umask=22,colour=blue",
			"group_list=lab umask=0022 colour=blue"},
		{"a dependency keeps its commas", "", "-W depend=afterok:1:2,afterany:3,block=true",
			"depend=afterok:1:2,afterany:3 block=True"},
		{"a second dependency adds to the first", "#PBS -W depend=afterok:1", "-W depend=afterany:2",
			"depend=afterok:1,afterany:2"},
		{"so does one of Moab's", "#PBS -l depend=afterok:1,afterany:a,mem=1", "-l depend=2",
			"depend=afterok:1,afterany:a,2 mem=1"},
		{"hosts to avoid add up", "#PBS -l excludenodes=n[1,3]", "-l excludenodes=a,b", "excludenodes=n[1,3]:a,b"},
		{"PBS Pro's words", "", "-R OE -J 1-9 -W max_run_subjobs=2",
			"Remove_Files=oe array_indices_submitted=1-9 slot_limit=2"},
		{"#MSUB lines alone are read", "#MSUB -t a[1-9:2]%2 -E", "", "Job_Name=a job_array_request=1-9:2%2"},
		{"beside #PBS lines they are not", "#MSUB -t 1-2 -A a\n#PBS -t 1-3", "", "job_array_request=1-3"},
		{"another system's array that qsub repeats", "#SBATCH --array=1-3", "-t 1-3", "job_array_request=1-3"},
		{"extensions join", `#PBS -W x="A:B" -W x:C:D`, "-W x=E=F", "x=A:B;C:D;E=F"},
		{"staging lists join", "#PBS -W stagein=a@h:b,stageout=c@h:d", "-W stagein=e@h:f,g@h:i",
			"stagein=a@h:b,e@h:f,g@h:i stageout=c@h:d"},
		{"a destination is replaced whole", "#PBS -q a@b", "-q @c", "server=c"},
		{"the later kind of array wins", "#PBS -t 1-3 -i 2", "-J 1-9:2", "idle_slot_limit=2 array_indices_submitted=1-9:2"},
		{"an attached prefix", "#PBS -A a\n#X -A b", "-C#X", "Account_Name=b"},
		{"a start time", "", "-a 203701021530", "Execution_Time=2114523000"},
		{"paths are absolute but not cleaned", "", "-o ./a:b -e logs", "Output_Path=@/./a:b Error_Path=@/logs/"},
		{"the home folder", "", "-o ~/x -e h:$HOME/y", "Output_Path=/home/u/x Error_Path=h:/home/u/y"},
		{"paths on a host", "", "-o h:rel -e h:", "Output_Path=h:rel Error_Path=h:"},
		{"a variable that holds a folder", "", "-o $PBS_O_WORKDIR/x -e ${HOME}",
			"Output_Path=$PBS_O_WORKDIR/x Error_Path=${HOME}/"},
		{"a variable that holds a name", "", "-o $PBS_JOBID.out -e ${PBS_JOBNAME}/x",
			"Output_Path=@/$PBS_JOBID.out Error_Path=@/${PBS_JOBNAME}/x"},
		{"-d moves the paths after it", "", "-o a -d p,q -e b", "Output_Path=@/a Error_Path=@/p,q/b init_work_dir=@/p,q"},
		{"-w is made absolute", "", "-w logs -o a", "Output_Path=@/a init_work_dir=@/logs"},
		{"an overridden folder need not exist", "#PBS -d /nosuch", "-d .", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorkspace(t, tt.script)
			w.check(tt.args, append([]string(nil), words(tt.want)...), w.chosen(w.prepare(tt.args+" j.sh").Submission.Settings))
		})
	}
}

func TestSettingsFromTheEnvironment(t *testing.T) {
	w := newWorkspace(t, "#PBS -A a\n#X -A b\n#Y -A c")
	w.write("bin/zsh", "", 0o755)
	w.Environ = []string{"PBS_DPREFIX=#X", "PBSGATE_DIALECT=pbspro", "PATH=bin", "TZ=EST5", "DISPLAY=:0"}
	w.check("PBS_DPREFIX",
		words("Account_Name=b Shell_Path_List=@/bin/zsh@h Execution_Time=2114541000 forward_x11=True dialect=pbspro"),
		w.chosen(w.prepare("-S zsh@h -a 3701021530 -X j.sh").Submission.Settings))
	w.check("-C wins", words("Account_Name=c dialect=pbspro"), w.chosen(w.prepare("-C #Y j.sh").Submission.Settings))
}

func TestVariables(t *testing.T) {
	for _, tt := range []struct{ name, script, args, want string }{
		{"lists merge by name", "#PBS -v A=1,B=2", "-v B=3 -v C=k=v,·D=", "A=1 B=3 C=k=v D="},
		{"a bare name keeps its commas, and an unset one is skipped", "", "-v UNSET,LIST,A=1", "LIST=a,b A=1"},
		{"quotes protect commas", `#PBS -v A="x,y",B=z`, `-v C='p,q',D=r\,s,E=it's`, "A=x,y B=z C=p,q D=r,s E=it's"},
		{"what is no name continues the value", "", "-v SIZES=1,2,4,A=1", "SIZES=1,2,4 A=1"},
		{"-v beats -V, which leaves the enclosing job behind", "", "-v LIST=c -V", "LIST=c PBS_MINE=1"},
		{"folders", "", "-d logs -D /", "PBS_O_INITDIR=@/logs PBS_O_ROOTDIR=/"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorkspace(t, tt.script)
			w.Environ = []string{
				"LIST=a,b", "PBS_MINE=1", "PBS_O_WORKDIR=/old", "PBS_ARRAYID=3", api.JobAccessVariable + "=secret",
			}
			w.check(tt.args, words(tt.want), api.Convert[string](w.prepare(tt.args + " j.sh").Submission.Environment[1:]))
		})
	}
}

func TestFindings(t *testing.T) {
	for _, tt := range []struct{ script, args, want string }{
		{"#PBS -N a # a comment", "-j oe -o x -e x", ""},
		{"#PBS -N a b\ntrue\n#PBS -V", "", "j.sh:1:11:·b:·ignored j.sh:3:1:·#PBS·-V:·ignored"},
		{"#SBATCH -n 4", "", "j.sh:1:1:·#SBATCH·-n·4:·ignored"},
		{"#PBS -C X -o missing/out", "", "j.sh:1:9:·-C·X:·ignored j.sh:1:14:·-o·@/missing/out:·approximated"},
		{"", "-v UNSET,PBS_O_WORKDIR=/ -D /jail -j oe -e x",
			"-v·UNSET:·ignored -v·PBS_O_WORKDIR:·ignored -D·/jail:·ignored -e·@/x:·ignored"},
	} {
		w := newWorkspace(t, tt.script)
		w.check(tt.script+tt.args, append([]string(nil), words(tt.want)...),
			briefly(w.prepare(tt.args+" j.sh").Submission.Findings))
	}
}

func TestBadOptions(t *testing.T) {
	w := newWorkspace(t, "")
	for _, args := range []string{
		"-a 2560", "-a 204002301200", "-b soon", "-c sometimes", "-j x", "-k ne", "-K 0", "-m an", "-M -oops", "-N a·b",
		"-N a\x01", "-N " + strings.Repeat("x", pbs.MaxNameBytes+1), "-p 1024", "-r maybe", "-S nosuch", "-q a@b@c",
		"-l nodes", "-l =1", "-J 7", "-L lprocs=2", "-W umask=8", "-W stagein=a", "-W block=maybe", "-v =1",
		"-d missing", "-w j.sh",
	} {
		w.refuses(args+" j.sh", StatusUsage, "illegal "+args[:2]+" value")
	}
	w.refuses("-y j.sh", StatusUsage, "invalid option")
	w.refuses("j.sh in.txt", StatusUsage, `"in.txt" follows the script`)
	w.refuses("-i 2 j.sh", StatusUsage, "-i limits")
	w.refuses("-x j.sh", StatusUsage, "-x runs")
	w.refuses("-X j.sh", StatusUsage, "DISPLAY not set")
	w.refuses("-I -t 1-2", StatusUsage, "an interactive job cannot be an array")
	w.refuses("-I -x", StatusUsage, "-x needs a command")
	w.refuses("-I", StatusScript, "standard input must be a terminal")
	w.refuses("-L tasks=1 -l mem=1gb j.sh", StatusConflict, "mem=1gb cannot be asked for together with -L")
	w.refuses("j.sh -A "+strings.Repeat("x", pbs.MaxValueBytes+1), StatusUsage, "the value of Account_Name is longer")
	w.refuses("j.sh -v A="+strings.Repeat("x", pbs.MaxEnvironmentBytes), StatusUsage, "the job's variables take")
}

func TestBadScripts(t *testing.T) {
	newWorkspace(t, "#PBS -p 5000").refuses("j.sh", StatusUsage, `j.sh:1:9: illegal -p value "5000"`)
	newWorkspace(t, "#PBS \u2013V").refuses("j.sh", StatusUsage, "j.sh:1:6: \u2013V starts with a typographic dash")
	newWorkspace(t, "#PBS -A 'a").refuses("j.sh", StatusScript, "j.sh:1:9: this quote")
	newWorkspace(t, "#PBS -l ncpus=2").refuses("-l nodes=1 j.sh", StatusConflict, "j.sh:1:9: ncpus=2 cannot")
	newWorkspace(t, "\x7fELF\x00").refuses("j.sh", StatusScript, "j.sh is not a text file")
	w := newWorkspace(t, strings.Repeat("#", pbs.MaxScriptBytes))
	w.refuses("j.sh", StatusScript, "the script j.sh is larger than 16 MiB")
	w.refuses("missing.sh", StatusScript, "script file 'missing.sh' cannot be loaded - No such file or directory")
	w.refuses("logs", StatusScript, "script file 'logs' cannot be loaded - Is a directory")
	w.refuses("logs/old", StatusScript, "the script logs/old is empty")
}

func TestWhatRuns(t *testing.T) {
	const interactive = " interactive=True Rerunable=False"
	for _, tt := range []struct{ args, script, command, settings string }{
		{"", "from stdin", "", "Job_Name=STDIN"},
		{"-", "from stdin", "", "Job_Name=STDIN"},
		{"logs/my·é.sh", "#PBS -h", "", "Hold_Types=u Job_Name=my_é.sh"},
		{"-- j.sh", "\ntrue\n", "", ""},
		{"-- tool", "#PBS -h", "", "Hold_Types=u Job_Name=tool"},
		{"-- ./tool -N a·b", "", "@/./tool -N a·b", "Job_Name=STDIN"},
		{"-- hostname", "", "hostname", "Job_Name=STDIN"},
		{"-I", "", "", interactive + " Job_Name=STDIN"},
		{"-I -x ls·|·wc", "", "", "inter_cmd=ls·|·wc" + interactive + " Job_Name=STDIN"},
		{"-I -x tool it's", "", "", `Hold_Types=u inter_cmd='@/tool'·'it'\''s'` + interactive + " Job_Name=tool"},
		{"-I -x j.sh", "", "", `inter_cmd="$SHELL"·'@/j.sh'` + interactive},
	} {
		w := newWorkspace(t, "")
		w.write("logs/my é.sh", "#PBS -h", 0o644)
		w.write("tool", "#PBS -h", 0o755)
		w.Stdin, w.Offline = strings.NewReader("from stdin"), true
		got := w.prepare(tt.args).Submission
		w.check("qsub "+tt.args, slices.Concat([]string{tt.script}, words(tt.command), words(tt.settings)),
			slices.Concat([]string{string(got.Script)}, api.Convert[string](got.Command), w.chosen(got.Settings)))
	}
}

// FuzzPrepare checks that options in directives give one setting for each name, within the limits, or a refusal.
func FuzzPrepare(f *testing.F) {
	for _, seed := range []string{
		`-l a=1,b="x,y" -W x=A:B,depend=afterok:1`, `-v A='1',2,B\, -o h:~/x -d .`, "-a 02291200.30 -L tasks=2 -l mem=1",
		"-I -x -S sh",
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		job, err := Prepare(Invocation{Stdin: strings.NewReader("#PBS " + line), Dir: dir, Offline: true})
		if err != nil {
			if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Status == 0 {
				t.Fatalf("%#v has no exit status", err)
			}
			return
		}
		seen := map[string]bool{}
		for _, s := range job.Submission.Settings {
			if seen[s.Name] || s.Name == "" || len(s.Value) > pbs.MaxValueBytes {
				t.Errorf("bad or repeated setting %+v", s)
			}
			seen[s.Name] = true
		}
	})
}
