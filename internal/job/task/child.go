package task

import (
	"os"
	"os/exec"
	"syscall"
)

// StartChild is a [Starter] for a process that is not under a supervisor. The credential may be nil.
func StartChild(
	argv, environment []string, dir string, stdio [3]*os.File, credential *syscall.Credential,
) (int, <-chan syscall.WaitStatus, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = environment, dir, &syscall.SysProcAttr{Setsid: true, Credential: credential}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdio[0], stdio[1], stdio[2]
	if err := cmd.Start(); err != nil {
		return 0, nil, err
	}
	ended := make(chan syscall.WaitStatus, 1)
	go func() {
		_ = cmd.Wait()
		ended <- cmd.ProcessState.Sys().(syscall.WaitStatus)
	}()
	return cmd.Process.Pid, ended, nil
}
