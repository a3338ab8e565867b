package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/site"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

// failedStart notes whose fault it is that the job did not start, and returns the reason.
func (s *supervisor) failedStart(err error) string {
	var failed link.Report
	failed.Fail(s.Host, err)
	s.change(func(r *link.Report) { r.Blame, r.Fault = failed.Blame, failed.Fault })
	return failed.Reason
}

// applySettings changes the job as mom_priv/config says.
func (s *supervisor) applySettings() {
	spec, r := s.spec, &s.spec.Request
	if s.Settings.LiveOutput {
		spec.Stdout.Live, spec.Stderr.Live = true, true
	}
	if s.Settings.Umask != nil && !spec.OwnUmask {
		spec.Umask = *s.Settings.Umask
	}
	if s.Settings.IgnoreMemory {
		r.Memory, r.ProcessMemory = 0, 0
		for i := range s.Start.Slots {
			s.Start.Slots[i].Memory = 0
		}
	}
	if s.Settings.IgnoreVirtualMemory {
		r.VirtualMemory, r.ProcessVirtualMemory, r.ChunkVirtualMemory = 0, 0, 0
	}
	if s.Settings.IgnoreCPUTime {
		r.CPUTime, r.ProcessCPUTime = 0, 0
	}
}

// makeRoom makes the job's temporary folder and its cgroup. A user could have asked for a memory limit that the kernel
// refuses.
func (s *supervisor) makeRoom() error {
	if err := s.makeTmpDir(); err != nil {
		return err
	}
	if s.Cgroup == nil {
		return nil
	}
	limits, _ := memoryShare(&s.spec.Request, s.slot())
	err := s.Cgroup.Create(limits, s.spare)
	s.spare = nil
	if err == nil {
		return nil
	}
	blame := link.NodesFault
	if limits.Memory > 0 {
		blame = link.Doubtful
	}
	return blame.For(fmt.Errorf("cannot make the job's cgroup: %w", err))
}

// runPrologues returns the exit status of the first of the site's prologues that fails, and why it did.
func (s *supervisor) runPrologues() (int, error) {
	spec := s.spec
	for _, name := range []string{"prologue", "prologue.user"} {
		status, err := s.runSiteScript(name, s.orders, spec.ID, spec.User, spec.Group, spec.Name, spec.Asked, spec.Queue,
			spec.Account, s.RunDir.File(jobenv.ScriptFile))
		if err != nil || s.watchdog.killing {
			return status, err
		}
		s.owesEpilogue = true
	}
	return 0, nil
}

// runEpilogues changes nothing about the job's end, whatever they do.
func (s *supervisor) runEpilogues(status int) {
	spec := s.spec
	for _, name := range []string{"epilogue.user", "epilogue"} {
		_, err := s.runSiteScript(name, nil, spec.ID, spec.User, spec.Group, spec.Name, strconv.Itoa(s.report.Session),
			spec.Asked, s.used(), spec.Queue, spec.Account, strconv.Itoa(status), s.RunDir.File(jobenv.ScriptFile))
		if err != nil {
			s.warning().Err(err).Msg("An epilogue failed.")
		}
	}
}

// runSiteScript runs a script in mom_priv, if it is there. A kill among the orders cuts it short.
func (s *supervisor) runSiteScript(name string, orders <-chan link.Order, args ...string) (int, error) {
	path := site.Path(s.Home, name)
	if err := site.Vet(path); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return -1, link.NodesFault.For(err)
	}
	s.ranSiteScript = true
	script, err := s.startSiteScript(path, args)
	if err != nil {
		return -1, link.Doubtful.For(err)
	}
	for limit := time.After(s.PrologueTimeout); ; {
		select {
		case ended := <-script.ended:
			if status := task.ShellStatus(ended); status != 0 {
				return status, link.Doubtful.For(fmt.Errorf("%s exited with status %d", path, status))
			}
			return 0, nil
		case order := <-orders:
			s.obeyEarly(order)
		case <-limit:
			_ = syscall.Kill(-script.pid, syscall.SIGKILL)
			return -1, link.Doubtful.For(fmt.Errorf("%s took more than %.0f s", path, s.PrologueTimeout.Seconds()))
		}
	}
}

func (s *supervisor) startSiteScript(path string, args []string) (child, error) {
	// The job's own node file and variables are its owner's to change, so root must not rely on them.
	variables, nodes, _ := jobenv.Allocated(s.Start.Slots.Unpack())
	nodeFile := s.RunDir.File("nodes")
	if err := errors.Join(os.WriteFile(nodeFile, []byte(nodes), 0o644), os.Chmod(nodeFile, 0o644)); err != nil {
		return child{}, err
	}
	variables = append(variables, "PBS_JOBID="+s.spec.ID, "PBS_NODEFILE="+nodeFile, "PBS_NODENUM=0", "PBS_MSHOST="+s.Host)
	variables = append(variables, "PBS_O_WORKDIR="+s.plan.Value("PBS_O_WORKDIR"))
	if s.Settings.TmpDir != "" {
		variables = append(variables, "TMPDIR="+s.tmpDirName())
	}
	cmd := command{
		argv: append([]string{"/bin/sh", "-c", `umask 022; exec "$@"`, "pbsgate", path}, args...), dir: "/",
		environment: jobenv.Merge(site.Environment(s.Home, s.Shims), variables...), stdio: s.stdio(s.null), privileged: true,
	}
	if strings.HasSuffix(path, ".user") {
		cmd.argv[2], cmd.privileged = `cd 2>/dev/null; exec "$@"`, false
		cmd.environment = append(cmd.environment, "HOME="+s.User.Home, "USER="+s.User.Name)
	}
	return s.children.start(cmd)
}
