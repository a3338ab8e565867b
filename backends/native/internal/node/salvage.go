package node

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/procs"
	"github.com/pbsgate/pbsgate/backends/native/internal/site"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	salvagePause = 5 * time.Millisecond
	// salvageLimit is how long to wait for processes that are stuck in the kernel.
	salvageLimit = 30 * time.Second
)

// salvage cleans up after a supervisor that left no result: it was killed, or the machine went down.
func (d *daemon) salvage(a *attempt, k link.Key) link.Report {
	r := link.Report{Key: k}
	defer site.UnlistStaleOwners()
	if a.record.Retract(a.runDir) {
		r.Fail(d.Name, link.Doubtful.For(errors.New("the job's supervisor stopped before the job began")))
		return r
	}
	if traces, err := a.record.Traces(); err == nil {
		if err := traces.Cgroup.Destroy(); err != nil {
			d.Log.Warn().Err(err).Msg("A lost job's cgroup cannot be removed. Look for processes that are stuck in it.")
		}
		// The lead may share the machine, and its processes have the same mark.
		if !traces.Sister || traces.Cgroup == nil {
			killMarked(jobenv.CookieVariable + "=" + traces.Cookie)
		}
		if _, err := os.Stat(a.runDir.OwnsTmpDir()); traces.Sister && err != nil {
			traces.TmpDir = ""
		}
		if err := removeAsItsOwner(traces.TmpDir); err != nil {
			d.Log.Warn().Err(err).Str("folder", traces.TmpDir).
				Msg("A lost job's temporary folder cannot be removed. Remove it by hand.")
		}
	}
	r.Phase, r.Ended = backends.Lost, time.Now()
	r.Reason = "The job's supervisor on " + d.Name + " was killed, or the node went down"
	if a.runDir != "" {
		d.salvageOutput(a.runDir, &r)
	}
	d.Log.Warn().Int64("job", k.Job).Msg("A job's supervisor left no result, so the job is reported as lost.")
	return r
}

// killMarked kills the processes that have the variable, again and again, since they may fork meanwhile.
func killMarked(entry string) {
	deadline := time.Now().Add(salvageLimit)
	for time.Now().Before(deadline) {
		marked := procs.WithVariable(entry)
		if len(marked) == 0 {
			return
		}
		for _, pid := range marked {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(salvagePause)
	}
}

// removeAsItsOwner removes a folder, if there is one, with no more rights than those of the user who filled it.
func removeAsItsOwner(dir string) error {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 {
		return syscall.Rmdir(dir)
	}
	ctx, cancel := context.WithTimeout(context.Background(), salvageLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `chmod -R u+rwx -- "$1"; rm -rf -- "$1"`, "pbsgate", dir)
	cmd.Env = []string{"PATH=" + home.DefaultPath}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
	}
	return cmd.Run()
}
