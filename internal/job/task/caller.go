package task

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/translate"
)

// ErrOutsideJob is the error of a process that lacks a job's variables.
var ErrOutsideJob = errors.New("this is not a job: PBS_JOBID is not set")

// OnSlurm reports whether Slurm runs the calling job.
func OnSlurm() bool { return os.Getenv(jobenv.LauncherVariable) == "slurm" }

// Open returns a stream for one task on a host of the calling job, by way of whichever backend runs the job.
func Open(ctx context.Context, host string, stderr io.Writer) (io.ReadWriteCloser, error) {
	id := jobenv.OwnJobID()
	switch {
	case id == "":
		return nil, ErrOutsideJob
	case OnSlurm():
		return openStep(host, JobFile(jobenv.TaskTimeFile), stderr)
	}
	return client.FromEnvironment().OpenStream(ctx, api.JobPath(id, "tasks"), api.Task{Host: host})
}

// JobFile returns the path of a file in the calling job's folder. A script may point PBS_NODEFILE at a part of the
// hosts, but the GPU file stays.
func JobFile(name string) string {
	return filepath.Join(filepath.Dir(cmp.Or(os.Getenv("PBS_GPUFILE"), os.Getenv("PBS_NODEFILE"))), name)
}

// ReadEnvironment reads a job's [jobenv.EnvironmentFile]: the variables that it had before its profile and script ran.
func ReadEnvironment(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 }), err
}

// Slot is one line of a job's node file. Number counts the lines from 0, and Node the hosts.
type Slot struct {
	Host         string
	Number, Node int
}

// ReadSlots returns those of the calling job.
func ReadSlots() ([]Slot, error) {
	hosts, err := os.ReadFile(JobFile(jobenv.OwnJobID()))
	var slots []Slot
	nodes := map[string]int{}
	for number, host := range strings.Fields(string(hosts)) {
		if _, seen := nodes[host]; !seen {
			nodes[host] = len(nodes)
		}
		slots = append(slots, Slot{host, number, nodes[host]})
	}
	return slots, err
}

// Variables tell a task its slot and its number.
func (s Slot) Variables(task int) []string {
	return []string{
		"PBS_NODENUM=" + strconv.Itoa(s.Node), "PBS_VNODENUM=" + strconv.Itoa(s.Number), "PBS_TASKNUM=" + strconv.Itoa(task),
	}
}

// WithGPUsOf replaces the calling host's GPUs with those that the job has on the task's host.
func WithGPUsOf(host string, environment []string) []string {
	text, _ := os.ReadFile(os.Getenv("PBS_GPUFILE"))
	if len(text) == 0 {
		return environment
	}
	var numbers []string
	for _, line := range strings.Fields(string(text)) {
		if at := strings.LastIndex(line, "-gpu"); at >= 0 && translate.SameHost(line[:at], host) {
			numbers = append(numbers, line[at+len("-gpu"):])
		}
	}
	return jobenv.Merge(environment, "CUDA_VISIBLE_DEVICES="+strings.Join(numbers, ","))
}

// WithMPIFolderOf keeps the MPI files of native nodes apart, since those may share a machine.
func WithMPIFolderOf(host string, environment []string) []string {
	tmp := os.Getenv("TMPDIR")
	if tmp == "" || os.Getenv(jobenv.LauncherVariable) != "native" {
		return environment
	}
	folder := filepath.Join(tmp, ".mpi-"+filepath.Base(host))
	if os.MkdirAll(folder, 0o700) != nil {
		return environment
	}
	return jobenv.Merge(environment, jobenv.MPIFolders(environment, folder)...)
}
