package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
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
		s.replaceMemoryLimit(0)
	} else if spec.Direct != nil && spec.Direct.UnlimitedMemory {
		s.replaceMemoryLimit(spec.Direct.SiteMemory)
	}
	if s.Settings.IgnoreVirtualMemory {
		r.VirtualMemory, r.ProcessVirtualMemory, r.ChunkVirtualMemory = 0, 0, 0
	}
	if s.Settings.IgnoreVirtualMemory && spec.Direct != nil {
		spec.Direct.SlotAddressSpace = 0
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

// precancel runs before a job is told to end.
const precancel = "epilogue.precancel"

// onThisNode returns the name that a prologue or an epilogue has here.
func (s *supervisor) onThisNode(name string) string {
	if s.Start.Sister {
		return name + ".parallel"
	}
	return name
}

// scriptPath is empty on a sister, which does not have the job's script.
func (s *supervisor) scriptPath() string {
	if s.Start.Sister {
		return ""
	}
	return s.RunDir.File(jobenv.ScriptFile)
}

// runPrologues returns the exit status of the first of the site's prologues that fails, and why it did.
func (s *supervisor) runPrologues() (int, error) {
	spec := s.spec
	for _, name := range []string{"prologue", "prologue.user"} {
		status, err := s.runSiteScript(s.onThisNode(name), s.orders, spec.ID, spec.User, spec.Group, spec.Name, spec.Asked,
			spec.Queue, spec.Account, s.scriptPath())
		if err != nil || s.watchdog.killing {
			return status, err
		}
		s.owesEpilogue = true
	}
	return 0, nil
}

func (s *supervisor) statusForEpilogues(phase backends.Phase, status int) int {
	switch {
	case phase != backends.Ended:
		return link.ExitRetry
	case s.leadsStatus != nil:
		return *s.leadsStatus
	case s.Start.Sister:
		return cmp.Or(status, backends.ExitLost)
	}
	return status
}

func (s *supervisor) runEpilogues(status int) {
	for _, name := range []string{"epilogue.user", "epilogue"} {
		s.runEpilogue(s.onThisNode(name), nil, status)
	}
}

// runPrecancel does not hold up a node that shuts down, or the end of a job that may be running elsewhere by now.
func (s *supervisor) runPrecancel() {
	if !s.Start.Sister && !s.watchdog.evicted && !s.abandoned.Load() {
		s.runEpilogue(precancel, s.abandonment, s.watchdog.status)
	}
}

// runEpilogue changes nothing about the job's end, whatever the script does.
func (s *supervisor) runEpilogue(name string, orders <-chan link.Order, status int) {
	spec := s.spec
	_, err := s.runSiteScript(name, orders, spec.ID, spec.User, spec.Group, spec.Name, strconv.Itoa(s.report.Session),
		spec.Asked, s.used(), spec.Queue, spec.Account, strconv.Itoa(status), s.scriptPath())
	if err != nil {
		s.warning().Err(err).Msg("An epilogue failed.")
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
	slots := s.Start.Slots.Unpack()
	variables, nodes, _ := jobenv.Allocated(slots)
	nodeFile := s.RunDir.File("nodes")
	if err := errors.Join(os.WriteFile(nodeFile, []byte(nodes), 0o644), os.Chmod(nodeFile, 0o644)); err != nil {
		return child{}, err
	}
	number := slices.IndexFunc(slots, func(slot backends.Slot) bool { return slot.Host == s.Host })
	variables = append(variables, "PBS_JOBID="+s.spec.ID, "PBS_NODEFILE="+nodeFile, "PBS_NODENUM="+strconv.Itoa(number),
		"PBS_MSHOST="+slots[0].Host, "PBS_O_WORKDIR="+jobenv.Value(s.payload.Environment, "PBS_O_WORKDIR"))
	if s.Settings.TmpDir != "" {
		variables = append(variables, "TMPDIR="+s.tmpDirName())
	}
	cmd := command{
		argv: append([]string{"/bin/sh", "-c", `umask 022; exec "$@"`, "pbsgate", path}, args...), dir: "/",
		environment: jobenv.Merge(site.Environment(s.Home, s.Shims), variables...), stdio: s.stdio(s.null), privileged: true,
	}
	name := filepath.Base(path)
	if name == precancel {
		cmd.stdio = [3]*os.File{s.null, s.null, s.null}
	}
	if name == precancel || strings.Contains(name, ".user") {
		cmd.argv[2], cmd.privileged = `cd 2>/dev/null; exec "$@"`, false
		cmd.environment = append(cmd.environment, "HOME="+s.User.Home, "USER="+s.User.Name)
	}
	return s.children.start(cmd)
}
