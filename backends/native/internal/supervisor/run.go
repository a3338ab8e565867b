package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// aroundLimit bounds the work before the script, and again that after it.
	aroundLimit   = time.Hour
	maxNotesBytes = 4 << 10
)

// run leaves the attempt's last state in the report.
func (s *supervisor) run() {
	phase, status, reason := backends.Ended, 0, ""
	err := s.prepare()
	if err == nil && s.Start.Sister {
		_, err = s.runPrologues()
	}
	if err != nil || s.watchdog.killing {
		// No task may start on a node that has not joined.
		s.children.sweep()
	}
	close(s.prepared)
	switch {
	case s.watchdog.killing:
		phase = backends.Withdrawn
	case err != nil:
		phase, reason = backends.Failed, s.failedStart(err)
	case s.Start.Sister:
		s.begin(0)
		status = s.supervise(child{})
		reason = s.watchdog.reason
	case !s.awaitSisters():
		phase = backends.Withdrawn
	default:
		phase, status, reason = s.runJob()
	}
	s.tmPort.close()
	s.children.sweep()
	s.measure()
	ended := time.Now()
	s.releaseCgroup()
	if s.owesEpilogue {
		s.runEpilogues(s.statusForEpilogues(phase, status))
	}
	s.children.sweep()
	var files handedOver
	if phase == backends.Ended && !s.Start.Sister {
		s.runOwnersEpilogue(status)
		files = s.handOver(status, ended)
	} else {
		files = s.discardStreams()
	}
	s.stdout, s.stderr, s.hung = s.null, s.null, files.hung
	if !files.keepsTmpDir {
		s.removeTmpDir()
	}
	s.change(func(r *link.Report) {
		r.Phase, r.ExitStatus, r.Reason, r.Ended, r.Interrupted = phase, status, reason, ended, s.watchdog.evicted
		r.Notes, r.Cut, r.Kept = files.notes, files.cut, files.kept
	})
}

func (s *supervisor) prepare() (err error) {
	s.children.credential, err = s.User.Credential()
	if err != nil {
		return link.Doubtful.For(err)
	}
	if err := s.makeRoom(); err != nil {
		return err
	}
	variables, nodes, gpus := jobenv.Allocated(s.Start.Slots.Unpack())
	if s.Start.Sister {
		return s.give(s.gpuFile(), gpus, 0o644)
	}
	s.plan = jobenv.New(s.spec, &s.payload, s.User, jobenv.Site{
		Dir: string(s.RunDir), PipeDir: string(s.RunDir), Attempt: jobenv.AttemptName(s.spec, backends.Key(s.Start.Key)),
		TmpDir: s.tmpDirName(), Program: s.Program, Shims: s.Shims, OffPath: s.OffPath, Language: s.Language,
		Home: s.Home, Host: s.Host, Joined: s.Joined, OneMachine: s.Start.OneMachine,
	})
	variables = append(variables, s.openTMPort()...)
	s.environment = s.withOwnGPUs(
		jobenv.Merge(s.plan.Environment, append(variables, "SHELL="+s.plan.LaunchOn(s.Host).Shell)...))
	err = errors.Join(
		s.give(s.RunDir.File(jobenv.ScriptFile), s.payload.Script, 0o700),
		s.give(s.plan.NodeFile, nodes, 0o644),
		s.give(s.plan.GPUFile, gpus, 0o644),
		s.give(s.RunDir.File(jobenv.EnvironmentFile), strings.Join(s.environment, "\x00")+"\x00", 0o600))
	if err == nil && s.plan.Before+s.plan.Epilogue+s.plan.StageOut != "" {
		err = s.give(s.RunDir.File(jobenv.NotesFile), "", 0o600)
	}
	if err != nil {
		return link.Doubtful.For(err)
	}
	return s.openStreams()
}

func (s *supervisor) give(path, content string, mode fs.FileMode) error {
	return spool.Give(path, content, mode, s.User)
}

// awaitSisters reports whether the job's other nodes have joined. Only the server knows, so it waits for that however
// long it is away.
func (s *supervisor) awaitSisters() bool {
	if len(s.Start.Slots) < 2 {
		return true
	}
	s.publish(func(r *link.Report) { r.Patience = s.JoinTimeout })
	defer s.change(func(r *link.Report) { r.Patience = 0 })
	for {
		order := <-s.orders
		s.obeyEarly(order)
		if order.Proceed || order.CallOff || s.watchdog.killing {
			return order.Proceed
		}
	}
}

func (s *supervisor) runJob() (phase backends.Phase, status int, reason string) {
	s.serveTMPort()
	switch status, err := s.runPrologues(); {
	case s.watchdog.killing:
		return backends.Withdrawn, 0, ""
	case status == jobenv.Vetoed:
		s.begin(0)
		return backends.Ended, backends.ExitVetoed, fmt.Sprintf("Not run: node %s: %v", s.Host, err)
	case err != nil:
		return backends.Failed, 0, s.failedStart(err)
	}
	if s.plan.Before != "" {
		status := s.runAround(s.plan.Before, s.orders)
		switch verdict, decided := jobenv.Verdict(status); {
		case s.watchdog.killing:
			return backends.Withdrawn, 0, ""
		case decided:
			s.begin(0)
			return backends.Ended, verdict, "Not run: " + s.notes()
		case status != 0:
			return backends.Failed, 0, cmp.Or(s.notes(), "the prologue or stagein took too long")
		}
	}
	leader, err := s.startScript()
	s.begin(leader.pid)
	if err != nil {
		s.say("PBS: "+err.Error(), false, true)
		return backends.Ended, jobenv.ExitNoShell, "Not run: " + err.Error()
	}
	status = s.supervise(leader)
	return backends.Ended, status, s.watchdog.reason
}

func (s *supervisor) begin(session int) {
	s.watchdog.limit, s.watchdog.resumed = s.spec.Request.Walltime, time.Now()
	s.change(func(r *link.Report) { r.Phase, r.Session, r.Started = backends.Running, session, time.Now() })
}

func (s *supervisor) startScript() (child, error) {
	launch := s.plan.LaunchOn(s.Host)
	feed, feeder, err := os.Pipe()
	if err != nil {
		return child{}, err
	}
	defer feed.Close()
	cmd := command{argv: launch.Argv, dir: s.plan.StartDir, environment: s.environment, stdio: s.stdio(feed)}
	if launch.Login {
		cmd.name = "-" + filepath.Base(launch.Argv[0])
	}
	leader, err := s.children.start(cmd)
	if err == nil {
		s.limit(leader.pid)
	}
	go func() {
		// A shell that exits without reading has its own status to show for it.
		_, _ = feeder.WriteString(launch.Feed)
		_ = feeder.Close()
	}()
	return leader, err
}

// stdio gives a process an input, and the job's streams.
func (s *supervisor) stdio(input *os.File) [3]*os.File { return [3]*os.File{input, s.stdout, s.stderr} }

// limit applies the limits that the kernel enforces. The shell does not have its line yet, so the script gets them.
func (s *supervisor) limit(pid int) {
	r := &s.spec.Request
	if r.FileSize > 0 {
		_ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(r.FileSize), Max: uint64(r.FileSize)}, nil)
	}
	if r.Nice > 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, pid, r.Nice)
	}
}

// runAround runs sh as the owner and returns its exit status. A kill among the orders cuts it short.
func (s *supervisor) runAround(script string, orders <-chan link.Order, args ...string) int {
	argv := append([]string{"/bin/sh", "-c", jobenv.Preamble + script, "pbsgate"}, args...)
	cmd := command{argv: argv, dir: "/", environment: s.environment, stdio: s.stdio(s.null)}
	sh, err := s.children.start(cmd)
	if err != nil {
		// The job's environment may be what is wrong.
		cmd.environment = []string{"HOME=" + s.User.Home}
		sh, err = s.children.start(cmd)
	}
	if err != nil {
		return -1
	}
	for limit := time.After(aroundLimit); ; {
		select {
		case status := <-sh.ended:
			return status.ExitStatus()
		case order := <-orders:
			s.obeyEarly(order)
		case <-limit:
			s.children.signal(syscall.SIGKILL)
		}
	}
}

func (s *supervisor) runOwnersEpilogue(status int) {
	if s.plan.Epilogue != "" && !s.abandoned.Load() {
		s.runAround(s.plan.Epilogue, s.abandonment, strconv.Itoa(s.report.Session), s.used(), strconv.Itoa(status))
		s.children.sweep()
	}
}

// used is the usage as an epilogue gets it.
func (s *supervisor) used() string {
	r := s.report
	return fmt.Sprintf("cput=%s,mem=%dkb,vmem=%dkb,walltime=%s", translate.FormatTime(r.CPUTime), r.Memory>>10,
		r.VirtualMemory>>10, translate.FormatTime(r.Walltime))
}

func (s *supervisor) notes() string {
	file, err := os.Open(s.RunDir.File(jobenv.NotesFile))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxNotesBytes))
	return string(text)
}
