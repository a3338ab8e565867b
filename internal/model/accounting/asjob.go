package accounting

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// ParseEnded reads a line that is the end record of a job that ran.
func ParseEnded(line string) (*Job, error) {
	job, err := newHistory().take(line)
	if job == nil && err == nil {
		err = errors.New("not the end record of a job that ran")
	}
	return job, err
}

// CheckPlausible refuses a job that would spoil the sums that it is added to.
func (j *Job) CheckPlausible(now time.Time) error {
	const mostCores = 1 << 20
	switch {
	case j.End.After(now.Add(24 * time.Hour)):
		return errors.New("the job ends in the future; check this host's clock")
	case j.Cores < 0 || j.Cores > mostCores:
		return fmt.Errorf("a job cannot have %d cores", j.Cores)
	}
	return nil
}

// AsJob returns the job as a server would have had it at its end, as far as the record says.
func (j *Job) AsJob(backend string) *pbs.Job {
	r, _ := split(j.Record) // It has been read before.
	attempt := &pbs.Attempt{Backend: backend, Terms: pbs.Terms{QOS: j.QOS}, Status: backends.Status{
		Key: backends.Key{Job: j.ID.Seq, Index: j.ID.Index}, Phase: backends.Ended, Started: j.Start, Ended: j.End,
		ExitStatus: j.ExitStatus, Usage: backends.Usage{CPUTime: j.CPUTime, Walltime: j.End.Sub(j.Start)},
		Remote: &backends.Remote{},
	}}
	job := &pbs.Job{
		ID: j.ID, Owner: j.User, Group: j.Group, Queue: j.Queue, Starts: 1, Attempt: attempt, ExitStatus: &j.ExitStatus,
		Created: j.Created.Unix(), Enqueued: j.Created.Unix(), Eligible: j.Eligible.Unix(), Completed: j.End.Unix(),
		Modified: j.End.Unix(), Settings: pbs.Settings{Name: j.Name, Account: j.Account},
	}
	_, job.Suffix, _ = strings.Cut(r.id, ".")
	if j.ID.IsElement() {
		job.Name = strings.TrimSuffix(j.Name, "-"+strconv.FormatInt(j.ID.Index, 10))
	}
	for _, asked := range j.Asked() {
		switch asked.Name {
		case translate.Extensions:
			job.Extensions = asked.Value
		case translate.Tasks:
			job.Tasks = strings.TrimSpace(job.Tasks + " " + translate.Tasks + " " + asked.Value)
		default:
			job.Resources = append(job.Resources, pbs.Resource{Resource: asked})
		}
	}
	for key, value := range fieldsOf(r.fields) {
		addField(job, key, value)
	}
	return job
}

// addField takes what a [Job] leaves out. A figure that cannot be read counts as missing.
func addField(job *pbs.Job, key, value string) {
	attempt := job.Attempt
	amount, isAmount := int64(0), false
	if name, used := strings.CutPrefix(key, pbs.UsedPrefix); used {
		amount, isAmount = translate.Amount(name, value)
	}
	switch key {
	case "owner":
		_, job.SubmitHost, _ = strings.Cut(value, "@")
	case "project":
		job.Project = value
	case "session":
		attempt.Session, _ = parseInteger(value)
	case "start_count":
		starts, _ := parseInteger(value)
		job.Starts = max(starts, 1)
	case "exec_host":
		attempt.Slots = parseSlots(value)
	case pbs.UsedPrefix + "cput":
		attempt.Remote.Measured = isAmount
	case pbs.UsedPrefix + "mem":
		attempt.Usage.Memory = amount
	case pbs.UsedPrefix + "vmem":
		attempt.Usage.VirtualMemory = amount
	case pbs.UsedPrefix + "walltime":
		// It leaves out the time spent suspended, but Torque has also logged the seconds since 1970 here.
		if used := time.Duration(amount) * time.Second; used > 0 {
			attempt.Usage.Walltime = min(attempt.Usage.Walltime, used)
		}
	}
}

// parseSlots is for a list that [parseHosts] has taken.
func parseSlots(text string) (slots []backends.Slot) {
	places := map[string]int{}
	for part := range strings.SplitSeq(text, "+") {
		name, cores, _ := strings.Cut(part, "/")
		if _, seen := places[name]; !seen {
			places[name] = len(slots)
			slots = append(slots, backends.Slot{Host: name})
		}
		slot := &slots[places[name]]
		for span := range strings.SplitSeq(cores, ",") {
			from, to, _ := strings.Cut(span, "-")
			first, _ := strconv.Atoi(from)
			last, _ := strconv.Atoi(cmp.Or(to, from))
			for core := first; core <= last; core++ {
				slot.Cores = append(slot.Cores, core)
			}
		}
	}
	return slots
}
