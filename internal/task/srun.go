package task

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/hostlist"
)

// StepCommand is the subcommand that calls [ServeStep].
const StepCommand = "job-task"

// lines carries bytes as lines of base64, since Slurm holds back a step's output until a line ends.
type lines struct {
	in      *bufio.Reader
	out     io.Writer
	decoded []byte
}

func (l *lines) Write(p []byte) (int, error) {
	_, err := l.out.Write(append(base64.StdEncoding.AppendEncode(nil, p), '\n'))
	return len(p), err
}

func (l *lines) Read(p []byte) (int, error) {
	for len(l.decoded) == 0 {
		line, err := l.in.ReadBytes('\n')
		if err != nil {
			return 0, err
		}
		if l.decoded, err = base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(line)); err != nil {
			// It is the site's task prologue that speaks.
			l.decoded = nil
		}
	}
	n := copy(p, l.decoded)
	l.decoded = l.decoded[n:]
	return n, nil
}

// step is a job step that serves one task.
type step struct {
	lines
	stdin io.Closer
	srun  *exec.Cmd
}

func (s *step) Close() error {
	_ = s.stdin.Close()
	return s.srun.Wait()
}

// OpenStep starts a step of the calling Slurm job on one of its hosts, and returns the stream to run a task over.
func OpenStep(host string, stderr io.Writer) (io.ReadWriteCloser, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{"--quiet", "--overlap", "--whole", "--nodes=1", "--ntasks=1", "--nodelist=" + host, "--mpi=none", "--chdir=/"}
	if part := hetGroupOf(host); part >= 0 {
		args = append(args, "--het-group="+strconv.Itoa(part))
	}
	srun := exec.Command("srun", append(args, program, StepCommand)...)
	// These describe the whole job, and srun would apply them to the step.
	srun.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SLURM_NTASKS") || strings.HasPrefix(entry, "SLURM_CPUS_PER_TASK") || strings.HasPrefix(entry, "SRUN_")
	})
	srun.Stderr = stderr
	stdin, err := srun.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := srun.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := srun.Start(); err != nil {
		return nil, err
	}
	return &step{lines{in: bufio.NewReader(stdout), out: stdin}, stdin, srun}, nil
}

// hetGroupOf returns the part of a heterogeneous job that has the host, or -1.
func hetGroupOf(host string) int {
	for part := 0; ; part++ {
		list := os.Getenv(fmt.Sprintf("SLURM_JOB_NODELIST_HET_GROUP_%d", part))
		if list == "" {
			return -1
		}
		if hosts, err := hostlist.Expand(list); err == nil && slices.Contains(hosts, host) {
			return part
		}
	}
}

// ServeStep is the other end of [OpenStep]. The task gets the GPUs that Slurm gave the step.
func ServeStep() {
	Serve(&lines{in: bufio.NewReader(os.Stdin), out: os.Stdout}, func(argv, environment []string, stdio [3]*os.File) (int, <-chan syscall.WaitStatus, error) {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Dir, cmd.SysProcAttr = environment, os.Getenv("HOME"), &syscall.SysProcAttr{Setsid: true}
		if gpus := os.Getenv("CUDA_VISIBLE_DEVICES"); gpus != "" {
			cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES="+gpus)
		}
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
	})
}
