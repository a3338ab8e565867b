package gateway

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
	"github.com/pbsgate/pbsgate/translate"
)

var variableEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`\`, `\\`, `,`, `\,`, `"`, `\"`, `'`, `\'`, "\n", "\\\n")
})

// derived gives the attributes that are more than a stored setting.
var derived = sync.OnceValue(func() map[string]func(*view, *pbs.Job) string {
	return map[string]func(*view, *pbs.Job) string{
		"Job_Name":      func(_ *view, j *pbs.Job) string { return j.DisplayName() },
		"Job_Owner":     func(_ *view, j *pbs.Job) string { return j.Owner + "@" + j.SubmitHost },
		"job_state":     func(v *view, j *pbs.Job) string { return string(v.state.stateOf(j)) },
		"queue":         func(_ *view, j *pbs.Job) string { return j.Queue },
		"server":        func(v *view, _ *pbs.Job) string { return v.g.opts.Identity.Name },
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
			if v.state.slotHeld(j) {
				return string(pbs.SlotHold)
			}
			return string(j.AllHolds().With(j.RemoteHolds()))
		},
		"queue_type": func(v *view, j *pbs.Job) string {
			if queue := v.state.config.Queue(j.Queue); queue != nil && queue.Type == config.Route {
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
			request, _, _ := v.g.requests.Request(&j.Settings)
			return pbs.NonZero(request.Processors())
		},
	}
})

// ofAttempt gives the attributes that a job has once it has started.
var ofAttempt = sync.OnceValue(func() map[string]func(*pbs.Job) string {
	return map[string]func(*pbs.Job) string{
		"exec_host":  (*pbs.Job).ExecHost,
		"session_id": func(j *pbs.Job) string { return pbs.NonZero(j.Attempt.Session) },
		"start_time": func(j *pbs.Job) string { return pbs.NonZero(j.Attempt.Started.Unix()) },
		"sched_hint": func(j *pbs.Job) string { return text.OneLine(j.Attempt.Notes) },
		"exec_gpus": func(j *pbs.Job) string {
			var gpus []string
			for _, slot := range j.Attempt.Slots {
				for _, gpu := range slot.GPUs {
					gpus = append(gpus, fmt.Sprintf("%s-gpu/%d", slot.Host, gpu))
				}
			}
			return strings.Join(gpus, "+")
		},
		"Walltime.Remaining": func(j *pbs.Job) string {
			limit := walltime(j)
			if limit == 0 || !j.IsRunning() {
				return ""
			}
			return strconv.Itoa(int((limit - elapsed(j)).Seconds()))
		},
		"total_runtime": func(j *pbs.Job) string {
			if j.Completed == 0 {
				return ""
			}
			return fmt.Sprintf("%f", j.Attempt.Usage.Walltime.Seconds())
		},
	}
})

// walltime returns the job's limit, or zero.
func walltime(job *pbs.Job) time.Duration {
	seconds, _ := translate.Amount("walltime", job.Resources.Get("walltime"))
	return time.Duration(seconds) * time.Second
}
