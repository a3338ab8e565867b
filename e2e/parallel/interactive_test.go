package parallel

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// session is a qsub -I on a terminal of 31 rows and 97 columns.
type session struct {
	site
	id       string
	qsub     *exec.Cmd
	terminal *os.File
	modes    *unix.Termios
}

func (s site) interact(options string) *session {
	s.T.Helper()
	master, slave, err := pty.Open()
	s.Check(err)
	s.Check(pty.Setsize(master, &pty.Winsize{Rows: 31, Cols: 97}))
	i := &session{site: s, terminal: master, qsub: s.Command(s.T.Context(), s.User, "exec qsub -I "+options)}
	i.modes = i.currentModes()
	i.qsub.Stdin, i.qsub.Stdout, i.qsub.Stderr = slave, slave, slave
	i.qsub.SysProcAttr.Setsid, i.qsub.SysProcAttr.Setctty = true, true
	s.Check(i.qsub.Start())
	s.T.Cleanup(func() {
		_, _, _ = slave.Close(), master.Close(), i.qsub.Wait()
		if s.T.Failed() {
			s.T.Logf("the screen:\n%s", i.text())
		}
	})
	screen, err := os.Create(s.Path("screen"))
	s.Check(err)
	s.T.Cleanup(func() { _ = screen.Close() })
	go io.Copy(screen, master) //nolint:errcheck // It ends when the terminal is closed.
	i.expect(" to start")
	i.id = regexp.MustCompile(`waiting for job (\S+)`).FindStringSubmatch(i.text())[1]
	return i
}

func (i *session) text() string { return i.Read("screen") }

func (i *session) currentModes() *unix.Termios {
	modes, err := unix.IoctlGetTermios(int(i.terminal.Fd()), unix.TCGETS)
	i.Check(err)
	return modes
}

func (i *session) expect(text string) {
	i.T.Helper()
	testbed.Eventually(i.T, text+" on the screen", func() bool { return strings.Contains(i.text(), text) })
}

func (i *session) press(keys string) {
	_, err := i.terminal.WriteString(keys)
	i.Check(err)
}

// awaitShell returns once the shell holds the lock.
func (i *session) awaitShell() {
	i.T.Helper()
	i.expect(" ready")
	i.press(holdLock + "; echo up$((1+1))\n")
	i.expect("up2")
}

// finish requires qsub's exit status, a terminal as it was before, and the job's end.
func (i *session) finish(status int) {
	i.T.Helper()
	_ = i.qsub.Wait()
	i.Equal("qsub's exit status", status, i.qsub.ProcessState.ExitCode())
	i.Equal("the terminal's modes", i.modes, i.currentModes())
	i.Await("C", i.id)
}

var interactiveChecks = map[string]func(site){
	"a shell has the window, the keys and the node file": func(s site) {
		i := s.interact("-S /bin/bash -l nodes=2:ppn=2")
		i.awaitShell()
		i.press(
			`stty size; echo lines=$(wc -l <"$PBS_NODEFILE") tasks=$(pbsdsh echo x | wc -l)/$(pbsdsh -o echo x | wc -l)` + "\n")
		i.expect("31 97")
		i.expect("lines=4 tasks=4/4")
		s.Check(pty.Setsize(i.terminal, &pty.Winsize{Rows: 40, Cols: 120}))
		i.press(`until [ "$(stty size)" != "31 97" ]; do sleep 0.05; done; stty size` + "\n")
		i.expect("40 120")
		i.press(`sh -c 'echo busy$((1+1)); exec sleep 300'` + "\n")
		i.expect("busy2")
		i.press("\x03")
		i.expect("^C")
		i.press("echo status=$?; exit 5\n")
		i.expect("status=130")
		i.finish(0)
		s.Equal("the exit status", "5", s.Attr(i.id, "exit_status"))
		if strings.Contains(i.text(), "ended:") {
			s.T.Error("a reason was given for a shell that exited by itself")
		}
	},
	"-x runs a command line": func(s site) {
		i := s.interact(`-x 'test -t 0 && echo "$PBS_ENVIRONMENT" | tr A-Z a-z; exit 3'`)
		i.expect("pbs_interactive")
		i.finish(0)
		s.Equal("the exit status", "3", s.Attr(i.id, "exit_status"))
	},
	"Ctrl-C deletes a job that waits": func(s site) {
		busy := s.Submit("sleep 300", "-l", "nodes=2:ppn=4")
		s.Await("R", busy)
		i := s.interact("")
		i.press("\x03")
		i.finish(1)
		s.Equal("the hosts", "", s.Attr(i.id, "exec_host"))
	},
	"qdel ends the session": func(s site) {
		i := s.interact("")
		i.awaitShell()
		s.Must("qdel " + i.id)
		i.expect("ended: it was deleted")
		i.finish(0)
		s.awaitGone()
	},
	"the end of the walltime is given as the reason": func(s site) {
		i := s.interact("-l walltime=5")
		i.expect("ended: Job killed: ")
		i.expect("walltime")
		i.finish(0)
	},
	"a killed qsub ends the job": func(s site) {
		i := s.interact("")
		i.awaitShell()
		s.Check(i.qsub.Process.Kill())
		s.Await("C", i.id)
		s.awaitGone()
	},
	"no other user joins the terminal": func(s site) {
		s.NeedOther()
		i := s.interact("-h")
		s.Refused(s.RunOther("PBS_JOBID="+i.id+" pbsgate job-terminal /bin/sh 'echo intruder'"), "Unauthorized")
		s.Must("qrls " + i.id)
		i.awaitShell()
	},
}

func TestInteractive(t *testing.T)      { runChecks(t, native, interactiveChecks) }
func TestSlurmInteractive(t *testing.T) { runChecks(t, slurm, interactiveChecks) }
