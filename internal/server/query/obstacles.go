package query

import (
	"fmt"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// obstacle is something of the gateway's own that keeps a job from its backend.
type obstacle struct {
	cause          api.Cause
	reason, advice string
}

// obstacles lists all that stands before a job that has not started. For an array, it speaks of the pending elements.
func obstacles(s *snapshot.State, job *pbs.Job) []obstacle {
	id := job.ID.String()
	if job.ID.Index != pbs.Plain {
		id = "'" + id + "'"
	}
	list := ownObstacles(job, id)
	if job.IsOpen() && job.Attempt.Terms.Now {
		return list
	}
	if record := s.Row(job.ID.Array()); job.ID.Index != pbs.Plain && !job.IsOpen() && record.AtSlotLimit() {
		list = append(list, obstacle{
			api.SlotLimit, fmt.Sprintf("the array is at its slot limit of %d", record.SlotLimit),
			fmt.Sprintf("Wait for an element to end, or raise the limit: qalter -t %%N '%s'", record.ID),
		})
	}
	switch queue := s.Config.Queue(job.Queue); {
	case !queue.Started.Value:
		list = append(list, obstacle{
			api.QueueStopped, "queue " + queue.Name + " is stopped",
			fmt.Sprintf("Ask an operator for qstart %s, or move the job: qmove QUEUE %s", queue.Name, id),
		})
	case queue.Type == config.Route && len(list) == 0:
		list = append(list, obstacle{
			api.Routing, "the destinations of routing queue " + queue.Name + " are disabled or full",
			"Wait until one has room, or move the job: qmove QUEUE " + id,
		})
	}
	if !s.Config.Server.Scheduling.Value {
		list = append(list, obstacle{
			api.SchedulingOff, "scheduling is turned off",
			"An operator or an external scheduler can start the job with qrun, " +
				"and a manager can set the server's scheduling to True.",
		})
	}
	return list
}

// ownObstacles takes the job's id as it is typed in a shell.
func ownObstacles(job *pbs.Job, id string) (list []obstacle) {
	for _, hold := range []struct {
		letter pbs.Holds
		obstacle
	}{
		{pbs.UserHold, obstacle{api.UserHold, "the job has a user hold", "Release it: qrls "}},
		{pbs.OperatorHold,
			obstacle{api.SystemHold, "the job has an operator hold", "Ask an operator to release it: qrls -h o "}},
		{pbs.SystemHold, obstacle{api.SystemHold, "the job has a system hold", "Ask a manager to release it: qrls -h s "}},
	} {
		if strings.Contains(string(job.Holds), string(hold.letter)) {
			hold.advice += id
			list = append(list, hold.obstacle)
		}
	}
	if job.Depends.Waits() {
		awaited := pbs.Depends{After: job.Depends.After, Met: job.Depends.Met, On: job.Depends.On}
		list = append(list, obstacle{
			api.Dependency, "the job depends on " + awaited.Format(pbs.ID.String),
			"Wait for the jobs that it depends on, or change them: qalter -W depend=... " + id,
		})
	}
	if job.Deferred {
		list = append(list, obstacle{
			api.StartTime, "the job may not start before " + time.Unix(job.StartTime, 0).Format(time.DateTime),
			"Give it an earlier start time: qalter -a TIME " + id,
		})
	}
	return list
}
