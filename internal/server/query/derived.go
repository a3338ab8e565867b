package query

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

var variableEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`\`, `\\`, `,`, `\,`, `"`, `\"`, `'`, `\'`, "\n", "\\\n")
})

// derived gives the attributes that are more than a stored setting.
var derived = sync.OnceValue(func() map[string]func(*view, *pbs.Job) string {
	return map[string]func(*view, *pbs.Job) string{
		"Job_Name":      func(_ *view, j *pbs.Job) string { return j.DisplayName() },
		"Job_Owner":     func(_ *view, j *pbs.Job) string { return j.Owner + "@" + j.SubmitHost },
		"job_state":     func(v *view, j *pbs.Job) string { return string(v.state.StateOf(j)) },
		"queue":         func(_ *view, j *pbs.Job) string { return j.Queue },
		"server":        func(v *view, _ *pbs.Job) string { return v.state.Name },
		"ctime":         func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Created) },
		"mtime":         func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Modified) },
		"qtime":         func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Enqueued) },
		"etime":         func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Eligible) },
		"comp_time":     func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Completed) },
		"start_count":   func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Starts) },
		"Error_Path":    func(_ *view, j *pbs.Job) string { return j.Path('e') },
		"Output_Path":   func(_ *view, j *pbs.Job) string { return j.Path('o') },
		"euser":         func(_ *view, j *pbs.Job) string { return j.Owner },
		"egroup":        func(_ *view, j *pbs.Job) string { return j.Group },
		"submit_host":   func(_ *view, j *pbs.Job) string { return j.SubmitHost },
		"depend":        (*view).depend,
		"comment":       (*view).comment,
		"Variable_List": (*view).variableList,
		"Hold_Types": func(v *view, j *pbs.Job) string {
			if v.state.SlotHeld(j) {
				return string(pbs.SlotHold)
			}
			return string(j.AllHolds().With(j.RemoteHolds()))
		},
		"queue_type": func(v *view, j *pbs.Job) string {
			if queue := v.state.Config.Queue(j.Queue); queue != nil && queue.Type == config.Route {
				return "R"
			}
			return "E"
		},
		"exit_status": func(_ *view, j *pbs.Job) string {
			if j.ExitStatus == nil {
				return ""
			}
			return strconv.Itoa(*j.ExitStatus)
		},
		"job_array_id": func(_ *view, j *pbs.Job) string {
			if !j.ID.IsElement() {
				return ""
			}
			return strconv.FormatInt(j.ID.Index, 10)
		},
		"backend":      func(_ *view, j *pbs.Job) string { return cmp.Or(j.Attempt, &pbs.Attempt{}).Backend },
		"slurm_job_id": func(_ *view, j *pbs.Job) string { return cmp.Or(j.Attempt, &pbs.Attempt{}).Handle },
		"findings": func(_ *view, j *pbs.Job) string {
			lines := make([]string, len(j.Findings))
			for i, f := range j.Findings {
				lines[i] = text.OneLine(f.String())
			}
			return strings.Join(lines, " | ")
		},
		processorsAttribute: func(v *view, j *pbs.Job) string {
			request, _, _ := v.reader.Requests.Request(&j.Settings)
			return pbs.NonZero(request.Processors())
		},
	}
})

// ofAttempt gives the attributes that a job has once it has started.
var ofAttempt = sync.OnceValue(func() map[string]func(*pbs.Job, time.Time) string {
	return map[string]func(*pbs.Job, time.Time) string{
		"exec_host":  func(j *pbs.Job, _ time.Time) string { return j.ExecHost() },
		"session_id": func(j *pbs.Job, _ time.Time) string { return pbs.NonZero(j.Attempt.Session) },
		"start_time": func(j *pbs.Job, _ time.Time) string { return pbs.NonZero(j.Attempt.Started.Unix()) },
		"sched_hint": func(j *pbs.Job, _ time.Time) string { return text.OneLine(j.Attempt.Notes) },
		"exec_gpus": func(j *pbs.Job, _ time.Time) string {
			var gpus []string
			for _, slot := range j.Attempt.Slots {
				for _, gpu := range slot.GPUs {
					gpus = append(gpus, fmt.Sprintf("%s-gpu/%d", slot.Host, gpu))
				}
			}
			return strings.Join(gpus, "+")
		},
		"Walltime.Remaining": func(j *pbs.Job, now time.Time) string {
			limit := j.Walltime()
			if limit == 0 || !j.IsRunning() {
				return ""
			}
			return strconv.Itoa(int((limit - j.Elapsed(now)).Seconds()))
		},
		"total_runtime": func(j *pbs.Job, _ time.Time) string {
			if j.Completed == 0 {
				return ""
			}
			return fmt.Sprintf("%f", j.Attempt.Usage.Walltime.Seconds())
		},
	}
})
