package audit

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/shims"
	"github.com/pbsgate/pbsgate/translate"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const queues = `create queue batch queue_type=execution, enabled=true, started=true, resources_max.walltime=24:00:00
create queue long queue_type=execution, enabled=true, started=true, from_route_only=true
create queue closed queue_type=execution
create queue route queue_type=route, enabled=true, started=true, route_destinations="batch,long"
set server default_queue=batch, max_job_array_size=1000
`

func write(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		testbed.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testbed.Check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

// siteOf has the queues above, and nodes of 32 cores of which the first is special.
func siteOf(t testing.TB, backend string, nodes int, policy ...string) *Site {
	t.Helper()
	list := "n0 np=32 gpus=2 fast\n"
	for i := 1; i < nodes; i++ {
		list += fmt.Sprintf("n%d np=32\n", i)
	}
	dir := write(t, t.TempDir(), map[string]string{"nodes": list, "qmgr": queues + strings.Join(policy, "\n")})
	read, err := siteconfig.Read(dir+"/nodes", dir+"/qmgr", func(string, int, translate.Finding) {})
	testbed.Check(t, err)
	site, err := NewSite(Options{Site: read, Backend: backend, Commands: shims.Names(), Misuse: shims.Misuse})
	testbed.Check(t, err)
	return site
}

func reportOf(t testing.TB, site *Site, paths ...string) *Report {
	t.Helper()
	r, err := Run(t.Context(), site, paths, &Progress{})
	testbed.Check(t, err)
	return r
}

// summary returns "kind: line level topic, ...", in which an exact finding has its subject.
func summary(t *testing.T, site *Site, name, text string) string {
	r := reportOf(t, site, write(t, t.TempDir(), map[string]string{name: text}))
	if len(r.Files) == 0 {
		return "passed over"
	}
	var parts []string
	for _, f := range r.Files[0].Findings {
		if f.Level == Exact {
			f.topic = f.Subject
		}
		parts = append(parts, fmt.Sprintf(" %d %s %s", f.Line, f.Level, f.topic))
	}
	return string(r.Files[0].Kind) + ":" + strings.Join(parts, ",")
}

func TestDirectives(t *testing.T) {
	for _, tt := range []struct{ name, backend, script, want string }{
		{"each has its line", "native", "#PBS -N a\n#PBS -l nodes=2:ppn=4,mem=1gb\n#PBS -V",
			"1 exact -N a, 2 exact nodes=2:ppn=4, 2 exact mem=1gb, 3 exact -V"},
		{"one that is replaced too", "native", "#PBS -N a\n#PBS -N b", "1 exact -N a, 2 exact -N b"},
		{"the native backend has no qos", "native", "#PBS -l qos=high", "1 ignored qos"},
		{"Slurm has", "slurm", "#PBS -l qos=high", "1 exact qos=high"},
		{"an extension has its line", "native", "\n#PBS -W x=GRES:matlab", "2 ignored gres"},
		{"an unknown queue hides nothing", "native", "#PBS -q old\n#PBS -l nodes=1:ppn=64\n#PBS -c enabled",
			"1 refused -q old, 2 refused request too large, 3 ignored -c"},
		{"nor does a bad line", "native", "#PBS -j x\n#PBS -l nosuch=x\n#PBS -N a",
			"1 refused -j, 2 refused nosuch, 3 exact -N a"},
		{"a queue's limit", "slurm", "#PBS -l walltime=48:00:00", "1 refused max for walltime in queue batch"},
		{"routing gets round it", "native", "#PBS -q route -l walltime=48:00:00",
			"1 exact -q route, 1 exact walltime=48:00:00"},
		{"a queue for routed jobs", "native", "#PBS -q long", "1 refused queue long"},
		{"a disabled queue", "native", "#PBS -q closed", "1 refused queue closed"},
		{"a property that no node has", "slurm", "#PBS -l nodes=1:ib", "1 refused node property ib"},
		{"too many GPUs", "native", "#PBS -l nodes=2:gpus=1", "1 refused request too large"},
		{"too large an array", "native", "#PBS -t 1-2000", "1 refused array too large"},
		{"what depends on the submitter passes", "native", "#PBS -v TOKEN\n#PBS -W depend=afterok:7\n#PBS -W group_list=lab",
			"1 exact -v TOKEN, 2 exact -W depend=afterok:7, 3 exact -W group_list=lab"},
		{"a host list is blamed for its hosts", "native", "#PBS -l hostlist=n1+gone\n#PBS -l nodes=2",
			"1 refused node property gone, 2 exact nodes=2"},
		{"in Maui's form too", "native", "#PBS -l nodes=1\n#PBS -W x=HOSTLIST:gone",
			"1 exact nodes=1, 2 refused node property gone"},
		{"and a feature for itself", "native", "#PBS -l nodes=1\n#PBS -l feature=ib",
			"1 exact nodes=1, 2 refused node property ib"},
		{"below a command", "native", "cd\n#PBS -N a", "2 ignored directive below a command"},
		{"msub's lines", "native", "#MSUB -q old", "1 refused -q old"},
		{"a mark and CRLF", "native", "\ufeff#PBS -q old\r\n#PBS -N a\r", "1 refused -q old, 2 exact -N a"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			testbed.Equal(t, "the report", "job script: "+tt.want,
				summary(t, siteOf(t, tt.backend, 4), "job.pbs", tt.script+"\ntrue\n"))
		})
	}
}

func TestJobsThatWouldNeverStart(t *testing.T) {
	policy := []string{
		"set node n0,n1,n2,n3 memory = 64gb",
		"create user DEFAULT limit.cores = 40, limit.nodes = 3", "create user ann limit.cores = 100",
		"create account small resources_max.walltime = 1:00:00",
		"create qos shut", "create qos open", "create group lab allowed_qos = open",
		"create reservation course days = Mon, opens = 08:00, closes = 10:00, hosts = n1, users = ben",
		"create queue own queue_type=execution, enabled=true, started=true, hostlist = n1",
		"create queue halted queue_type=execution, enabled=true",
		"create queue nowhere queue_type=route, route_destinations=closed, enabled=true, started=true",
	}
	for _, tt := range []struct{ backend, directives, want string }{
		{"native", "-l mem=1tb", "1 fails memory"},
		{"native", "-l nodes=4", "1 fails limit on nodes"},
		{"slurm", "-l nodes=4", "1 fails limit on nodes"},
		{"native", "-l nodes=2:ppn=32", "1 approximated limit on cores"},
		{"native", "-l nodes=2:ppn=32 -u ben", "1 fails limit on cores"},
		{"native", "-l nodes=2:ppn=32,qos=open", "1 approximated limit on cores"},
		{"native", "-l walltime=2:00:00 -A small", "1 refused max for walltime in queue batch"},
		{"native", "-l qos=open", ""},
		{"native", "-l qos=shut", "1 refused qos shut"},
		{"native", "-W x=QOS:shut", "1 refused qos shut"},
		{"native", "-l advres=course", ""},
		{"native", "-l advres=gone", "1 fails advres"},
		{"native", "-l advres=$NAME", ""},
		{"native", "-W x=FLAGS:ADVRES:course -l nodes=2:ppn=20", "1 fails advres"},
		{"native", "-l advres=course,walltime=3:00:00", "1 fails advres"},
		{"native", "-q own -l nodes=n2", "1 refused request too large"},
		{"native", "-q halted", "1 fails queue halted"},
		{"native", "-q nowhere", "1 fails queue nowhere"},
	} {
		t.Run(tt.directives, func(t *testing.T) {
			var got []string
			for _, f := range siteOf(t, tt.backend, 4, policy...).rateScript(entry{}, []byte("#PBS "+tt.directives)).Findings {
				if f.Level != Exact {
					got = append(got, fmt.Sprintf("%d %s %s", f.Line, f.Level, f.topic))
				}
			}
			testbed.Equal(t, "the findings", tt.want, strings.Join(got, ", "))
		})
	}
}

func TestBodies(t *testing.T) {
	site := siteOf(t, "native", 4)
	const job, rated = "#PBS -V\n", "job script: 1 exact -V"
	for _, tt := range []struct{ name, file, text, want string }{
		{"a launcher, however it is called", "j", job + "time -p /opt/bin/aprun -n 4 a\nX=$(cd; ibrun a)\nRUN=\"aprun -n 2\"",
			rated + ", 2 fails aprun, 3 fails ibrun, 4 fails aprun"},
		{"comments and text are no commands", "j", job + "# aprun a\necho aprun 'x\naprun' \"; aprun\" # ; aprun $PBS_NO\n" +
			"cat <<E\naprun\nE\ncase $x in\naprun) ;;\nesac", rated},
		{"only the commands that we lack", "j", job + "showq | head\nif printjob 3; then qstat; fi",
			rated + ", 3 fails printjob"},
		{"ssh to the job's nodes", "j",
			job + "for h in `cat $PBS_NODEFILE`; do ssh -o A=b $h run & done\nssh archive ls $d\nssh $PBS_O_HOST ls",
			rated + ", 2 approximated ssh between nodes"},
		{"variables that jobs get", "j",
			job + "echo $PBS_O_HOST $PBS_O_WORKDIR ${PBS_ARRAYID} $PBS_NP $PBS_WALLTIME $PBS_O_MAIL $PBS_JOBDIR $PBS_MOMPORT",
			rated},
		{"and those that they do not", "j",
			job + "echo \"${PBS_MICFILE}\" '$PBS_A' \\$PBS_B ${PBS_C:-1} $PBS_D\nexport PBS_D=1\necho $((1<<2)) $PBS_E",
			rated + ", 2 fails $PBS_MICFILE, 4 fails $PBS_E"},
		{"Moab's variables", "j", job + "echo $MOAB_JOBID ${MOAB_USER:-me}\nrun $MOAB_JOBARRAYINDEX",
			rated + ", 2 fails $MOAB_JOBID, 3 fails $MOAB_JOBARRAYINDEX"},
		{"but for an array of msub's", "j", "#MSUB -V\nrun $MOAB_JOBARRAYINDEX", rated},
		{"our commands by an old path", "j",
			job + "/opt/torque/bin/qsub a\nQ=/no/sbin/qstat\nssh head 'cd; $MOAB/bin/showq'\n" +
				"/no/qdel 1\n/usr/lib/pbsgate/bin/qsub a; ~/bin/qsub a; ./qsub a; /opt/bin/qsub.sh",
			rated + ", 2 fails commands in /opt/torque/bin, 3 fails commands in /no/sbin, 4 fails commands in $MOAB/bin, " +
				"5 fails commands in /no"},
		{"options that we refuse", "j", job + "qstat -Z >log\nqdel -c $id\nX=$(mjobctl -C 1)\npbsdsh -% a\nqsub -j x $job\n" +
			"qsub -q old -N $n a\nqsub --wait a",
			rated + ", 2 fails options of qstat, 3 fails options of qdel, 4 fails options of mjobctl, " +
				"5 fails options of pbsdsh, 6 refused -j, 7 refused -q old, 8 refused options of qsub"},
		{"and those that may be right", "j", job + "showq -r > a 2>&1; showq -i 2>/dev/null\nqselect | xargs qdel -p\n" +
			"qhold -h $h 1; qstat -$o; qalter -j $j \"$@\"; mjobctl -m $m 1; qdel -W $s 1; showq -w user=$USER\n" +
			"qsub -q $q -l nodes=$n -W depend=afterok:`cat id` -l walltime=99:00:00 a; qsub -l nodes=@N@ a", rated},
		{"the spool", "j", job + "cat /var/spool/torque/aux/$PBS_JOBID", rated + ", 2 fails Torque's spool"},
		{"a wrapper's directives are not its own", "w.sh",
			"for n in 1 2; do\nqsub <<E\n#PBS -l nodes=$n\ncd \\$PBS_O_WORKDIR\naprun a\nE\necho \"\n#PBS -q $q\" | qsub\ndone",
			"helper script: 5 fails aprun"},
		{"a template's gaps are not refusals", "t.pbs", "#PBS -l walltime={{ time }}\n#PBS -q $QUEUE\n#PBS -N a\ntrue",
			"template: 3 exact -N a"},
		{"Python's bindings", "p.py", "import os, drmaa\n# import pbs\nimport pbsutil\nn = os.environ['PBS_MICFILE']",
			"helper script: 1 approximated libdrmaa, 4 fails $PBS_MICFILE"},
		{"Perl's", "p", "#!/usr/bin/perl\nuse Schedule::DRMAAc qw/:all/;", "helper script: 2 approximated libdrmaa"},
		{"a script that never meets Torque", "a.sh", "ssh $host ls", "passed over"},
		{"a manual", "README.md", "# Jobs\n#PBS -q old\naprun", "passed over"},
	} {
		t.Run(tt.name,
			func(t *testing.T) { testbed.Equal(t, "the report", tt.want, summary(t, site, tt.file, tt.text+"\n")) })
	}
}

func TestWhatNeedsTorquesLibrary(t *testing.T) {
	const open = "set server torque_port = 15001"
	sites := []*Site{
		siteOf(t, "native", 2), siteOf(t, "native", 2, open), siteOf(t, "slurm", 2), siteOf(t, "slurm", 2, open),
	}
	// The levels are for the native backend and for Slurm, each without the port and with it.
	for text, want := range map[string][]Level{
		"#!/usr/bin/python3\nimport drmaa":                {Approximated, Exact, Approximated, Exact},
		"mpiexec -launcher pbs a":                         {Exact, Exact, Approximated, Exact},
		"pbsdcp a $TMPDIR":                                {Exact, Exact, Approximated, Exact},
		"mpirun --mca plm \\\n 'tm' a":                    {Fails, Exact, Fails, Fails},
		"setenv OMPI_MCA_ras tm":                          {Exact, Exact, Fails, Fails},
		"export OMPI_MCA_ras=tm\nmpirun --mca plm tm a":   {Exact, Exact, Approximated, Exact},
		"mpirun --mca plm ^tm -rmk pbs a # --mca plm tm":  {Exact, Exact, Exact, Exact},
		"/opt/torque/bin/qsub a":                          {Fails, Approximated, Fails, Approximated},
		"/opt/torque/bin/tracejob 1; /opt/maui/bin/showq": {Fails, Fails, Fails, Fails},
	} {
		var got []Level
		for _, site := range sites {
			worst := Exact
			for _, f := range site.scanBody([]byte(text+"\n"), languageOf("j.sh", []byte(text)), true).finish(nil) {
				worst = max(worst, f.Level)
				if f.Level == Approximated && !site.servesLibtorque() && !strings.Contains(f.Reason, open) {
					t.Errorf("%q does not say what to set", f.Reason)
				}
			}
			got = append(got, worst)
		}
		testbed.Equal(t, text, want, got)
	}
}

func TestAnyTextIsRatedWithinItsLines(t *testing.T) {
	site := siteOf(t, "slurm", 2)
	pieces := rapid.SampledFrom(
		strings.Split("\n|\n#PBS |-l |nodes=|-q |$(|$((|`|'|\"|\\|<<|<|E|)|(|$|{|aprun|ssh |PBS_X|=| |#|;|\x00|\r|-", "|"))
	testbed.Check(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		text := "#PBS -V\n" + strings.Join(rapid.SliceOfN(pieces, 0, 40).Draw(t, "pieces"), "")
		for _, f := range site.rateScript(entry{path: "j"}, []byte(text)).Findings {
			if f.Line > strings.Count(text, "\n")+strings.Count(text, "\r")+1 {
				t.Fatalf("%+v is past the end", f)
			}
		}
	})
}

func TestOddFilesAreCountedAndPassedOver(t *testing.T) {
	dir := write(t, t.TempDir(), map[string]string{
		"job":     "#PBS -V\ntrue\n",
		"data":    "\x01\x00\x02",
		"broken":  "\x7fELF\x02",
		"a.gz":    "\x1f\x8bno",
		"huge.sh": "#PBS -V\n",
		"notes":   "hello",
	})
	testbed.Check(t, errors.Join(os.Truncate(dir+"/huge.sh", 1<<30), unix.Mkfifo(dir+"/pipe", 0o600),
		os.Symlink("/dev/zero", dir+"/zero"), os.Symlink("loop", dir+"/loop"), os.Symlink(".", dir+"/again"),
		os.Symlink("job", dir+"/link")))
	r := reportOf(t, siteOf(t, "native", 1), dir)
	got := map[string]int{"rated": len(r.Files)}
	for _, p := range r.Passed {
		got[p.Why] = p.Count
	}
	testbed.Equal(t, "the counts", map[string]int{
		"rated": 1, passedBinary: 3, passedHuge: 1, passedSpecial: 2, passedUnreadable: 1, passedLink: 1, passedRepeat: 1,
		passedUnrelated: 1,
	}, got)
}

func record(id, user, name, queue, resources string, cores, hours int) string {
	return fmt.Sprintf(
		"03/01/2024 10:00:00;E;%s.old;user=%s jobname=%s queue=%s start=1709280000 end=%d exec_host=n1/0-%d "+
			"Resource_List.nodect=1 Resource_List.%s\n",
		id, user, name, queue, 1709280000+3600*hours, cores-1, resources)
}

func TestLogsWeighCauses(t *testing.T) {
	site := siteOf(t, "native", 4)
	me := (&reader{site: site, owners: map[uint32]string{}}).owner(uint32(os.Getuid()))
	r := reportOf(t, site, write(t, t.TempDir(), map[string]string{
		"a/run.pbs": "#PBS -N sim\naprun a\n",
		"b/run.pbs": "#PBS -N sim\nmpirun a\n",
		"post.pbs":  "#PBS -c enabled\ntrue\n",
		"accounting/20240301": record("1", me, "sim", "long", "nodes=1:ppn=10", 10, 10) +
			record("2[3]", "ann", "post.pbs-3", "batch", "nodes=1", 1, 6) +
			"torn\n" + record("3", "bob", "STDIN", "old", "nodes=1:ppn=2", 2, 100),
	}))
	var causes []string
	for _, c := range r.Causes {
		causes = append(causes, c.Topic+": "+r.reach(c)+": "+c.Fix)
	}
	testbed.Equal(t, "the report", []string{
		"-q old: 0 scripts, 1 user, 1 job, 200 core-hours: create it, or a routing queue of that name that leads to another",
		"aprun: 1 script, 1 user, 1 job, 50 core-hours: use mpirun for MPI, or pbsdsh for other programs",
		"-c: 1 script, 2 users, 1 job, 6.0 core-hours: drop it, if the job can do without",
	}, causes)
	testbed.Equal(t, "the report",
		[]Share{{Exact, 2, 1, 50}, {Level: Approximated}, {Ignored, 1, 1, 6}, {Fails, 0, 1, 50}, {Refused, 0, 0, 200}},
		r.Levels)
	testbed.Equal(t, "the report", []int{3, 1, 1, 1},
		[]int{r.Logs.Jobs, r.Logs.TiedByOwner, r.Logs.TiedByName, r.Logs.BadLines})
}

func TestLikeFindingsShareACause(t *testing.T) {
	r := reportOf(t, siteOf(t, "slurm", 4), write(t, t.TempDir(), map[string]string{
		"a": "#PBS -l walltime=soon\n#PBS -N a -j x", "b": "#PBS -l walltime=later\n#PBS -j z",
		"c": "#PBS -l nodes=1:ppn=2+1", "d": "#PBS -l nodes=n2+n1",
	}))
	var causes []string
	for _, c := range r.Causes {
		causes = append(causes, fmt.Sprintf("%d %s: %.16s: %.13s", c.Scripts, c.Topic, c.Why, c.Fix))
	}
	testbed.Equal(t, "the report", []string{
		"2 -j: illegal -j value: correct or dr", "2 walltime: not a time: write seconds",
		"1 nodes: Slurm chooses wh: none, if that", "1 nodes: becomes a hetero: none, if that",
	}, causes)
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "<img src=x>\x1b[2J\u202e"
	r := reportOf(t, siteOf(t, "native", 1),
		write(t, t.TempDir(), map[string]string{hostile: "#PBS -q '" + hostile + "'\ntrue\n"}))
	var text, page bytes.Buffer
	testbed.Equal(t, "the report", []error{nil, nil}, []error{r.WriteText(&text, true), r.WriteHTML(&page)})
	testbed.Equal(t, "the report", []bool{true, true, false, false}, []bool{
		strings.Contains(text.String(), "<img src=x> [2J"), strings.Contains(page.String(), "&lt;img src=x&gt; [2J"),
		strings.Contains(page.String(), "<img"), strings.ContainsAny(text.String()+page.String(), "\x1b\u202e"),
	})
}
