package shims

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/translate"
)

// statusNoTask is what ssh exits with when it cannot run the command.
const statusNoTask = 255

var errOutsideJob = errors.New("this is not a job: PBS_JOBID is not set")

// runTask runs a task on one of the calling job's hosts, by way of whichever backend runs the job.
func (c *call) runTask(host string, cmd task.Command) (int, error) {
	id := os.Getenv("PBS_JOBID")
	if id == "" {
		return 0, errOutsideJob
	}
	// A job's signals pass a relay by, and know it by name. That must hold for "pbsgate pbsdsh" too.
	task.NameProcess(c.Name)
	var stream io.ReadWriteCloser
	var err error
	if os.Getenv(jobenv.LauncherVariable) == "slurm" {
		stream, err = task.OpenStep(host, jobFile(jobenv.TaskTimeFile), c.Stderr)
	} else {
		stream, err = client.FromEnvironment().OpenStream(c.Ctx, api.JobPath(id, "tasks"), api.Task{Host: host})
	}
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	cmd.Environment = withGPUsOf(host, cmd.Environment)
	return task.Run(stream, cmd)
}

// jobFile returns the path of a file in the calling job's folder. A script may point PBS_NODEFILE at a part of the
// hosts, but the GPU file stays.
func jobFile(name string) string {
	return filepath.Join(filepath.Dir(cmp.Or(os.Getenv("PBS_GPUFILE"), os.Getenv("PBS_NODEFILE"))), name)
}

// shellEnvironment returns the caller's variables as they should be on another of the job's hosts.
func shellEnvironment(host string) []string {
	environment := os.Environ()
	// A host that does not share the job's folder has no node file, and passes its own number on.
	hosts, _ := os.ReadFile(jobFile(os.Getenv("PBS_JOBID")))
	if node := slices.IndexFunc(slices.Compact(strings.Fields(string(hosts))),
		func(name string) bool { return translate.SameHost(name, host) }); node >= 0 {
		environment = jobenv.Merge(environment, "PBS_NODENUM="+strconv.Itoa(node))
	}
	if tmp := os.Getenv("TMPDIR"); tmp != "" && os.Getenv(jobenv.LauncherVariable) == "native" {
		if folder := filepath.Join(tmp, ".mpi-"+filepath.Base(host)); os.MkdirAll(folder, 0o700) == nil {
			environment = jobenv.Merge(environment, jobenv.MPIFolders(environment, folder)...)
		}
	}
	return environment
}

// withGPUsOf replaces the calling host's GPUs with those that the job has on the task's host.
func withGPUsOf(host string, environment []string) []string {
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
