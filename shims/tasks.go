package shims

import (
	"os"
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/translate"
)

// statusNoTask is what ssh exits with when it cannot run the command.
const statusNoTask = 255

// runTask runs a task on one of the calling job's hosts, by way of whichever backend runs the job.
func (c *call) runTask(host string, cmd task.Command) (int, error) {
	// A job's signals pass a relay by, and know it by name. That must hold for "pbsgate pbsdsh" too.
	task.NameProcess(c.Name)
	stream, err := task.OpenLasting(c.Ctx, host, c.Stderr)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	cmd.Environment = task.WithGPUsOf(host, cmd.Environment)
	return task.Run(stream, cmd)
}

// shellEnvironment returns the caller's variables as they should be on another of the job's hosts.
func shellEnvironment(host string) []string {
	environment := os.Environ()
	// A host that does not share the job's folder has no node file, and passes its own number on.
	slots, _ := task.ReadSlots()
	if i := slices.IndexFunc(slots, func(s task.Slot) bool { return translate.SameHost(s.Host, host) }); i >= 0 {
		environment = jobenv.Merge(environment, "PBS_NODENUM="+strconv.Itoa(slots[i].Node))
	}
	return task.WithMPIFolderOf(host, environment)
}
