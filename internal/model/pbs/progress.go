package pbs

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// HasStarted reports whether the job's present or last attempt has run.
func (j *Job) HasStarted() bool { return j.Attempt != nil && !j.Attempt.Started.IsZero() }

// Credentials say whose the job is. It has a QOS only once it has gone to a backend.
func (j *Job) Credentials() backends.Credentials {
	who := backends.Credentials{User: j.Owner, Group: j.Group, Account: cmp.Or(j.Account, j.Project), Queue: j.Queue}
	if j.Attempt != nil {
		who.QOS = j.Attempt.Terms.QOS
	}
	return who
}

// Suffixed returns another job's id as this job shows it.
func (j *Job) Suffixed(id ID) string { return id.On(j.Suffix) }

// AtSlotLimit reports whether an array has as many elements at a backend as it may.
func (j *Job) AtSlotLimit() bool { return j.SlotLimit > 0 && int64(j.Array.Open) >= j.SlotLimit }

// WrongState returns the refusal of what the job's state rules out.
func (j *Job) WrongState() error {
	names := map[State]string{
		Queued: "QUEUED", Held: "HELD", Waiting: "WAITING", Running: "RUNNING", Suspended: "SUSPENDED", Completed: "COMPLETE",
	}
	return Refusef(BadState, "invalid state for job - %s", names[j.State()])
}

// Unfinished returns how many jobs that have not ended a row stands for.
func (j *Job) Unfinished() int {
	switch {
	case j.Array != nil:
		return j.Array.Pending.Len()
	case j.Completed != 0:
		return 0
	}
	return 1
}

// Walltime returns the job's limit, or zero.
func (j *Job) Walltime() time.Duration {
	seconds, _ := translate.Amount("walltime", j.Resources.Get("walltime"))
	return time.Duration(seconds) * time.Second
}

// Elapsed is the walltime that a job has used, which leaves out the time that it has spent suspended.
func (j *Job) Elapsed(now time.Time) time.Duration {
	if j.Completed == 0 && j.Attempt.Phase == backends.Running && j.Attempt.Ended.IsZero() {
		return max(now.Sub(j.Attempt.Started)-j.Attempt.Paused, 0)
	}
	return j.Attempt.Usage.Walltime
}

// ResourcesUsed returns the members of resources_used.
func (j *Job) ResourcesUsed(now time.Time) []translate.Resource {
	if !j.HasStarted() {
		return nil
	}
	u := j.Attempt.Usage
	// What Slurm's wrapper has not measured is left out, since a zero would pass for a figure.
	remote := j.Attempt.Remote
	var used []translate.Resource
	if remote == nil || remote.Measured {
		used = append(used, translate.Resource{Name: "cput", Value: translate.FormatTime(u.CPUTime)})
	}
	if remote == nil || u.Memory > 0 {
		used = append(used,
			translate.Resource{Name: "mem", Value: fmt.Sprintf("%dkb", u.Memory>>10)},
			translate.Resource{Name: "vmem", Value: fmt.Sprintf("%dkb", u.VirtualMemory>>10)})
	}
	return append(used, translate.Resource{Name: "walltime", Value: translate.FormatTime(j.Elapsed(now))})
}

// ResourceList returns the members of Resource_List.
func (j *Job) ResourceList() []translate.Resource {
	list := make([]translate.Resource, 0, len(j.Resources)+1)
	for _, r := range j.Resources {
		list = append(list, r.Resource)
	}
	if count := j.NodeCount(); count != "" {
		list = append(list, translate.Resource{Name: "nodect", Value: count})
	}
	return list
}

// NodeCount returns nodect, or nothing for a job that does not count nodes or chunks.
func (j *Job) NodeCount() string {
	for _, name := range []string{"nodes", "select"} {
		if value := j.Resources.Get(name); value != "" {
			if count, ok := translate.Amount(name, value); ok {
				return strconv.FormatInt(count, 10)
			}
		}
	}
	return ""
}
