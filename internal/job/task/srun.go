package task

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/job/hostlist"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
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
		l.decoded, err = base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(line))
		if err != nil {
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

func (s *step) Read(p []byte) (int, error) {
	n, err := s.lines.Read(p)
	if err != nil {
		// Waiting lets srun say why the step broke off.
		err = cmp.Or(s.srun.Wait(), err)
	}
	return n, err
}

// Close does not wait for srun: the step stays for as long as anything that the task left in the background.
func (s *step) Close() error { return s.stdin.Close() }

// openStep starts a step of the calling Slurm job on one of its hosts, and returns the stream to run a task over.
// The step leaves its CPU time in a file whose path starts with timeFile.
func openStep(host, timeFile string, stderr io.Writer) (io.ReadWriteCloser, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Without --mem=0, Slurm refuses the step while one of the script's own has the job's memory.
	args := []string{
		"--quiet", "--overlap", "--whole", "--mem=0", "--nodes=1", "--ntasks=1", "--nodelist=" + host,
		"--mpi=none", "--chdir=/", "--export=ALL",
	}
	if part := hetGroupOf(host); part >= 0 {
		args = append(args, "--het-group="+strconv.Itoa(part))
	}
	args = append(args, program, StepCommand)
	srun := exec.Command(filepath.Join(os.Getenv(jobenv.SlurmCommandsVariable), "srun"), args...)
	// These describe the whole job, and srun would apply them to the step.
	srun.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SLURM_NTASKS") || strings.HasPrefix(entry, "SLURM_CPUS_PER_TASK") ||
			strings.HasPrefix(entry, "SRUN_")
	})
	srun.Env = append(srun.Env, timeFileVariable+"="+timeFile)
	// With a pipe in between, an srun that outlasts the caller does not hold the caller's stream open.
	srun.Stderr = struct{ io.Writer }{stderr}
	// A signal for the caller's process group would make srun kill the step.
	srun.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, stdinErr := srun.StdinPipe()
	stdout, stdoutErr := srun.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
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
