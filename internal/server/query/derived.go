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
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

var variableEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`\`, `\\`, `,`, `\,`, `"`, `\"`, `'`, `\'`, "\n", "\\\n")
})

// derived gives the attributes that are more than a stored setting.
var derived = sync.OnceValue(func() map[string]func(*view, *pbs.Job) string {
	return map[string]func(*view, *pbs.Job) string{
		pbs.AttrJobName:      func(_ *view, j *pbs.Job) string { return j.DisplayName() },
		pbs.AttrJobOwner:     func(_ *view, j *pbs.Job) string { return j.Owner + "@" + j.SubmitHost },
		pbs.AttrJobState:     func(v *view, j *pbs.Job) string { return string(v.state.StateOf(j)) },
		pbs.AttrQueue:        func(_ *view, j *pbs.Job) string { return j.Queue },
		pbs.AttrServer:       func(v *view, _ *pbs.Job) string { return v.state.Name },
		pbs.AttrCTime:        func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Created) },
		pbs.AttrMTime:        func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Modified) },
		pbs.AttrQTime:        func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Enqueued) },
		pbs.AttrETime:        func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Eligible) },
		pbs.AttrCompTime:     func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Completed) },
		pbs.AttrStartCount:   func(_ *view, j *pbs.Job) string { return pbs.NonZero(j.Starts) },
		pbs.AttrErrorPath:    func(_ *view, j *pbs.Job) string { return j.Path('e') },
		pbs.AttrOutputPath:   func(_ *view, j *pbs.Job) string { return j.Path('o') },
		pbs.AttrEUser:        func(_ *view, j *pbs.Job) string { return j.Owner },
		pbs.AttrEGroup:       func(_ *view, j *pbs.Job) string { return j.Group },
		pbs.AttrSubmitHost:   func(_ *view, j *pbs.Job) string { return j.SubmitHost },
		pbs.AttrDepend:       (*view).depend,
		pbs.AttrComment:      (*view).comment,
		pbs.AttrVariableList: (*view).variableList,
		pbs.AttrHoldTypes: func(v *view, j *pbs.Job) string {
			if v.state.SlotHeld(j) {
				return string(pbs.SlotHold)
			}
			return string(j.AllHolds().With(j.RemoteHolds()))
		},
		pbs.AttrQueueType: func(v *view, j *pbs.Job) string {
			if queue := v.state.Config.Queue(j.Queue); queue != nil && queue.Type == config.Route {
				return "R"
			}
			return "E"
		},
		pbs.AttrExitStatus: func(_ *view, j *pbs.Job) string {
			if j.ExitStatus == nil {
				return ""
			}
			return strconv.Itoa(*j.ExitStatus)
		},
		pbs.AttrArrayID: func(_ *view, j *pbs.Job) string {
			if !j.ID.IsElement() {
				return ""
			}
			return strconv.FormatInt(j.ID.Index, 10)
		},
		pbs.AttrQOS:        func(v *view, j *pbs.Job) string { return qosOf(v.state, j) },
		pbs.AttrBackend:    func(_ *view, j *pbs.Job) string { return cmp.Or(j.Attempt, &pbs.Attempt{}).Backend },
		pbs.AttrSlurmJobID: func(_ *view, j *pbs.Job) string { return cmp.Or(j.Attempt, &pbs.Attempt{}).Handle },
		pbs.AttrFindings: func(_ *view, j *pbs.Job) string {
			lines := make([]string, len(j.Findings))
			for i, f := range j.Findings {
				lines[i] = text.OneLine(f.String())
			}
			return strings.Join(lines, " | ")
		},
		pbs.AttrDeleting: func(_ *view, j *pbs.Job) string {
			if j.IsOpen() && j.Attempt.Intent == pbs.Delete {
				return pbs.FormatBool(true)
			}
			return ""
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
		pbs.AttrExecHost:  func(j *pbs.Job, _ time.Time) string { return j.ExecHost() },
		pbs.AttrSessionID: func(j *pbs.Job, _ time.Time) string { return pbs.NonZero(j.Attempt.Session) },
		pbs.AttrStartTime: func(j *pbs.Job, _ time.Time) string { return pbs.NonZero(j.Attempt.Started.Unix()) },
		pbs.AttrSchedHint: func(j *pbs.Job, _ time.Time) string { return text.OneLine(j.Attempt.Notes) },
		pbs.AttrExecGPUs: func(j *pbs.Job, _ time.Time) string {
			var gpus []string
			for _, slot := range j.Attempt.Slots {
				for _, gpu := range slot.GPUs {
					gpus = append(gpus, fmt.Sprintf("%s-gpu/%d", slot.Host, gpu))
				}
			}
			return strings.Join(gpus, "+")
		},
		pbs.AttrRemaining: func(j *pbs.Job, now time.Time) string {
			limit := j.Walltime()
			if limit == 0 || !j.IsRunning() {
				return ""
			}
			return strconv.Itoa(int((limit - j.Elapsed(now)).Seconds()))
		},
		pbs.AttrTotalRuntime: func(j *pbs.Job, _ time.Time) string {
			if j.Completed == 0 {
				return ""
			}
			return fmt.Sprintf("%f", j.Attempt.Usage.Walltime.Seconds())
		},
	}
})

// qosOf returns the QOS that the job has, or would have at a backend now.
func qosOf(s *snapshot.State, job *pbs.Job) string {
	if job.Attempt != nil {
		return job.Attempt.Terms.QOS
	}
	return s.Config.QOSOf(job)
}
