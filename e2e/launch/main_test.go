// Package launch tests the job settings that other systems' jobs are made of, on both backends and in a script for
// sbatch.
package launch

import (
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site runs its checks side by side, since they mostly wait.
type site struct{ *testbed.Cluster }

func TestLaunchNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		c.Qmgr("set server kill_delay = 1, projects = lab")
		// The others must get past it.
		tooWide, _ := site{c}.submit("true", "slots=5", "slot_rule=pe_slots", "wait_for_nodes=true")
		site{c}.checkSlots()
		var checks sync.WaitGroup
		for name, check := range map[string]func(site){
			"variables and files": site.checkVariablesAndFiles,
			"interpreters":        site.checkInterpreters,
			"unopened files":      site.checkUnopened,
			"exit statuses":       site.checkExitStatuses,
			"alterations":         site.checkAlteration,
			"terminals":           site.checkTerminal,
			"signals":             site.checkSignals,
			"refusals":            site.checkRefusals,
		} {
			checks.Go(func() {
				c.T.(*testing.T).Run(name, func(t *testing.T) {
					own := *c
					own.T = t
					check(site{&own})
				})
			})
		}
		checks.Wait()
		site{c}.checkMPI()
		c.Equal("the state of a job that no node can hold", "Q", c.Attr(tooWide, "job_state"))
		c.Contains(c.Attr(tooWide, "comment"), "no node has more than 4 cores")
	})
}

// options turns settings into those of qsub, for a job that starts directly in the work folder.
func (s site) options(settings ...string) (options []string) {
	for _, setting := range append([]string{"launch=direct", "start_dir=" + s.User.Work}, settings...) {
		if strings.HasPrefix(setting, "-") {
			options = append(options, setting)
		} else {
			options = append(options, "-W", setting)
		}
	}
	return options
}

// submit returns the job's id, and its bare number.
func (s site) submit(script string, settings ...string) (id, number string) {
	s.T.Helper()
	id = s.Submit(script, s.options(settings...)...)
	return id, id[:strings.IndexAny(id, ".[")]
}

// output returns what a job has written to both streams, once it has succeeded.
func (s site) output(script string, settings ...string) string {
	s.T.Helper()
	id, number := s.submit(script, append(settings, "Output_Path=%{number}.out", "-joe")...)
	s.Await("C", id)
	text := s.Read(number + ".out")
	s.Equal("the exit status after "+text, "0", s.Attr(id, "exit_status"))
	return text
}

func (s site) checkSlots() {
	const script = `echo "$N $HOSTS $PAIRS $WORDS $(ulimit -v)"; cat "$FILE"`
	described := []string{
		"start_variables=N=%{slots};HOSTS=%{host_count};PAIRS=%{host_slots};WORDS=%{slot_hosts};FILE=%{host_file}",
		"host_file=%{queue}@%{host}/%{slots}", "slot_address_space=1000000000", "slot_memory=50000000",
	}
	for _, tt := range []struct{ slots, rule, want string }{
		{"2-8", "pe_slots", "4 1 n1 4 n1 n1 n1 n1 3906250\nbatch@n1/4\n"},
		{"8", "fill_up", "8 2 n1 4 n2 4 n1 n1 n1 n1 n2 n2 n2 n2 3906250\nbatch@n1/4\nbatch@n2/4\n"},
		{"4", "2", "4 2 n1 2 n2 2 n1 n1 n2 n2 1953125\nbatch@n1/2\nbatch@n2/2\n"},
	} {
		s.Equal(tt.slots+" slots by "+tt.rule, tt.want, s.output(script, append(described, "slots="+tt.slots,
			"slot_rule="+tt.rule)...))
	}
}

func (s site) checkVariablesAndFiles() {
	s.Must("mkdir logs; echo input >in; echo old | tee kept.2 replaced >kept.5")
	const script = `#!/bin/sh
echo "$A ${PBS_JOBID-unset} $(umask) $PWD $(cat) $1"
[ "$SCRIPT" = "$0" ] && echo "$PATHS" >&2`
	id, number := s.submit(script, "-Nit's%", "-t2-5:3", "-F'a  b'", "input_path=in", "Output_Path=kept.%{index}",
		"Error_Path=logs", "start_variables=A=%{name} %{index:none} %{restarted} 100%%;SCRIPT=%{script};PATHS=%{stderr}")
	s.Await("C", id)
	for _, index := range []string{"2", "5"} {
		s.Equal("stdout", "old\nit's% "+index+" 0 100% unset 0022 "+s.User.Work+" input a  b\n", s.Read("kept."+index))
		name := "logs/it's%.e" + number + "." + index
		s.Equal("stderr", s.Path(name)+"\n", s.Read(name))
	}

	id, number = s.submit(`echo "$I $PWD"; echo err >&2`, "start_dir="+s.Path("new/%{number}"), "make_folders=de",
		"Output_Path=../../replaced", "replace_files=o", "Error_Path=more/", "error_name=on.%{host}", "-lhostlist=n2",
		"start_variables=I=%{index:none}", "umask=027")
	s.AwaitExit(id, "0")
	s.Equal("the replaced file", "none "+s.Path("new/"+number)+"\n", s.Read("replaced"))
	s.Equal("the file in a new folder", "640", s.Must("stat -c %a new/"+number+"/more/on.n2"))
}

func (s site) checkInterpreters() {
	const isBash = `echo ${BASH_VERSION:+bash} ${FROM_PROFILE-}`
	s.Must(`echo 'export FROM_PROFILE=profile' >>~/.profile; echo '. ~/.profile' >~/.bash_profile`)
	s.Equal("-S beats the first line", "bash\n", s.output("#!/bin/false\n"+isBash, "Shell_Path_List=/usr/bin/env bash"))
	s.Equal("the default shell", "bash profile\n", s.output(isBash, "default_shell=/bin/bash", "login_shell=/bin/bash"))

	options := s.options("Output_Path=function.out", "-V")
	id := s.Must(`greet() { echo hello; }; export -f greet; printf '#!/bin/bash\ngreet\n' | qsub ` +
		shellword.Join(options...))
	s.AwaitExit(id, "0")
	s.Equal("an exported function", "hello\n", s.Read("function.out"))
}

func (s site) checkUnopened() {
	for setting, status := range map[string]string{
		"Output_Path=missing/out": "-20", "input_path=missing/in": "-21", "start_dir=" + s.Path("missing"): "-22",
	} {
		id, _ := s.submit("true", setting)
		s.AwaitExit(id, status)
		s.Contains(s.Attr(id, "comment"), "cannot open "+s.Path("missing"), "No such file or directory")
	}

	id, _ := s.submit("echo ran $R", "Output_Path=late/out", "hold_on_exit=-20", "start_variables=R=%{restarted}")
	s.Await("H", id)
	s.Equal("the fault", []string{"-20", s.Path("late/out"), "No such file or directory"},
		[]string{s.Attr(id, "error_status"), s.Attr(id, "error_file"), s.Attr(id, "error_reason")})
	s.Must("mkdir late; qrls " + id)
	s.AwaitExit(id, "0")
	s.Equal("the output", "ran 0\n", s.Read("late/out"))
}

func (s site) checkExitStatuses() {
	const script = `echo run $R; case $(wc -l <runs) in 1) exit 100 ;; 2) exit 99 ;; esac`
	id, _ := s.submit(script, "Output_Path=runs", "hold_on_exit=100", "requeue_on_exit=99",
		"start_variables=R=%{restarted}")
	child, _ := s.submit("true", "depend=aftergone:"+id+":999999")
	s.Await("H", id)
	s.Equal("the status", "100", s.Attr(id, "error_status"))
	s.Equal("the child's state", "H", s.Attr(child, "job_state"))
	s.Must("qrls " + id)
	s.AwaitExit(child, "0")
	s.Equal("the runs", "run 0\nrun 0\nrun 1\n", s.Read("runs"))
}

func (s site) checkSignals() {
	const script = `for s in INT TERM USR2; do trap "echo $s" $s; done; echo up; while :; do sleep 0.1; done 2>/dev/null`
	timed, _ := s.submit(script, "Output_Path=timed", "-joe", "-lwalltime=5", "walltime_signals=USR2")
	for signals, want := range map[string]string{"KILL": "up\n", "INT,TERM": "up\nINT\nTERM\n"} {
		id, number := s.submit(script, "Output_Path=%{number}.%{host}", "kill_signals="+signals, "user_kill_delay=2")
		s.AwaitText(number+".n?", "up")
		s.Await("R", id)
		s.Equal("what qpeek shows", "up", s.Must("qpeek "+id))
		s.Must("qsig -s suspend " + id)
		s.Await("S", id)
		s.Must("qsig -s resume " + id)
		s.Await("R", id)
		s.Must("qdel " + id)
		s.AwaitExit(id, "265")
		s.Equal("the signals", want, s.Run("cat "+number+".n?").Stdout)
	}
	s.AwaitExit(timed, "-11")
	s.Equal("the signals at the walltime", "up\nUSR2\n", s.Read("timed"))
}

func (s site) checkAlteration() {
	id, number := s.submit("echo $N", "-h", "Output_Path=.", "start_variables=N=%{slots}")
	s.Must("qalter -N renamed -W slots=2,slot_rule=pe_slots " + id + " && qrls " + id)
	s.AwaitExit(id, "0")
	s.Equal("the slots", "2\n", s.Read("renamed.o"+number))
}

func (s site) checkTerminal() {
	options := shellword.Join(s.options("start_variables=A=%{slots} slot")...)
	qsub := s.Command(s.T.Context(), s.User, "exec qsub "+options+` -I -x 'echo "$A in $PWD"'`)
	terminal, err := pty.Start(qsub)
	s.Check(err)
	defer terminal.Close()
	// Reading fails when qsub has closed its end.
	screen, _ := io.ReadAll(terminal)
	s.Contains(string(screen), "1 slot in "+s.User.Work)
	s.Check(qsub.Wait())
}

func (s site) checkRefusals() {
	for setting, cause := range map[string]string{
		"start_dir=%{stdout}": "stands for nothing", "start_variables=1A=b": "NAME=VALUE", "kill_signals=NONE": "signals",
		"slots=4-2": "LEAST-MOST", "slot_rule=0": "round_robin", "hold_on_exit=0": "exit statuses", "project=other": "other",
		"error_status=1": "error_status", "slot_memory=1G": "bytes",
	} {
		s.Refused(s.Run("echo true | qsub "+shellword.Join(s.options(setting)...)), cause)
	}
	s.Refused(s.Run("echo true | qsub -W input_path=in"), "needs launch=direct")
}

func (s site) checkMPI() {
	if _, err := exec.LookPath("mpirun.openmpi"); err != nil {
		return
	}
	// The nodes share a machine that has no network.
	const script = `export OMPI_MCA_if_base_do_not_resolve=1 OMPI_MCA_oob_tcp_if_include=lo
mpirun.openmpi sh -c 'echo rank $OMPI_COMM_WORLD_RANK' 2>&1 | grep -v setpgid | sort`
	s.Equal("the ranks", "rank 0\nrank 1\nrank 2\nrank 3\n", s.output(script, "slots=4", "slot_rule=2",
		"start_variables=SGE_ROOT=/none;ARC=lx;JOB_ID=%{number};PE_HOSTFILE=%{host_file};LSB_JOBID=%{number}",
		"host_file=%{host} %{slots} %{queue}@%{host} UNDEFINED"))
}
