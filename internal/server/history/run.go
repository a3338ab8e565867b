package history

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/signals"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// unknown stands for the uid and the try of a job from an accounting log.
	unknown = -1
	// maxRemark bounds the server's words on a job's end, in a list. The job's comment has them whole.
	maxRemark = 512
	// shellSignalled is what a shell adds to the number of the signal that ended its last command.
	shellSignalled = 128
)

// Run is a row of the table runs.
type Run struct {
	rowID int64
	ID    pbs.ID
	try   int64
	// Final is set if the job ended with this run.
	Final            bool
	listed, unwanted bool
	server           string
	party
	project, name, shownName   string
	submitted, eligible        int64
	started, ended             int64
	starts                     int
	ending                     api.Ending
	exitStatus                 *int
	cores, gpus                int
	walltimeLimit, memoryLimit int64
	walltime                   float64
	cpuTime                    *float64
	memory, virtualMemory      int64
	remark, hosts              string
	// These are read only where they are asked for.
	record, samples []byte
}

// party is whom a run's use is put down to.
type party struct {
	user                           string
	uid                            int64
	group, account, queue, backend string
}

// runColumns are in the order of [Run.fields].
const runColumns = `number, element, try, final, listed, unwanted, server, user, uid, user_group, account, queue,
	backend, project, name, shown_name, submitted, eligible, started, ended, run, outcome, exit_status, cores, gpus,
	walltime_limit, memory_limit, walltime, cpu_time, memory, virtual_memory, remark, hosts`

// fields serves both to write a row and to read one.
func (r *Run) fields() []any {
	return []any{
		&r.ID.Seq, &r.ID.Index, &r.try, &r.Final, &r.listed, &r.unwanted, &r.server, &r.user, &r.uid, &r.group, &r.account,
		&r.queue, &r.backend, &r.project, &r.name, &r.shownName, &r.submitted, &r.eligible, &r.started, &r.ended, &r.starts,
		&r.ending, &r.exitStatus, &r.cores, &r.gpus, &r.walltimeLimit, &r.memoryLimit, &r.walltime, &r.cpuTime, &r.memory,
		&r.virtualMemory, &r.remark, &r.hosts,
	}
}

// NewRun describes the end of a job, or if the job has not ended that of its attempt.
func NewRun(job *pbs.Job, requests *pbs.RequestCache) *Run {
	r := &Run{
		ID: job.ID, try: job.Tries, Final: job.Completed != 0, listed: job.Array == nil || len(job.Array.Discarded) > 0,
		unwanted: job.Unwanted, server: job.Suffix, project: job.Project, name: job.Name, shownName: job.DisplayName(),
		party:     party{user: job.Owner, uid: unknown, group: job.Group, account: job.Account, queue: job.Queue},
		submitted: job.Created, eligible: job.Eligible, ended: cmp.Or(job.Completed, job.Modified), starts: job.Starts,
		ending: EndingOf(job), exitStatus: job.ExitStatus, walltimeLimit: int64(job.Walltime().Seconds()),
	}
	if job.UID != nil {
		r.uid = int64(*job.UID)
	}
	// A request from an old log may be one that qsub refuses.
	if request, _, err := requests.Request(&job.Settings); err == nil {
		demand := quota.DemandOf(&request)
		r.cores, r.gpus = request.Processors(), int(demand[quota.GPUs])
		r.memoryLimit = cmp.Or(demand[quota.Memory], request.VirtualMemory)
	}
	if job.Attempt != nil {
		r.backend, r.remark = job.Attempt.Backend, job.Attempt.Reason
	}
	if job.HasStarted() {
		r.addAttempt(job.Attempt)
	} else if job.Dropped {
		r.remark = job.Comment
	}
	if job.Array != nil {
		r.remark = describeArray(job.Array)
	}
	r.remark = text.Shorten(text.OneLine(r.remark), maxRemark)
	return r
}

func (r *Run) addAttempt(a *pbs.Attempt) {
	// These are the times of the accounting record, by which a run in a log is recognised.
	r.started = max(a.Started.Unix(), r.submitted)
	if !a.Ended.IsZero() {
		r.ended = a.Ended.Unix()
	}
	r.ended = max(r.ended, r.started)
	r.walltime = cmp.Or(max(a.Usage.Walltime.Seconds(), 0), float64(r.ended-r.started))
	r.exitStatus, r.memory, r.virtualMemory = new(a.ExitStatus), a.Usage.Memory, a.Usage.VirtualMemory
	if a.Remote == nil || a.Remote.Measured {
		r.cpuTime = new(a.Usage.CPUTime.Round(time.Millisecond).Seconds())
	}
	var hosts []string
	cores, gpus := 0, 0
	for _, slot := range a.Slots {
		hosts = append(hosts, slot.Host)
		cores += len(slot.Cores)
		gpus += len(slot.GPUs)
	}
	r.hosts, r.cores, r.gpus = strings.Join(hosts, " "), cmp.Or(cores, r.cores), cmp.Or(gpus, r.gpus)
}

// EndingOf says how a job has ended. For an array, that is how its elements without rows did, if it has any.
func EndingOf(job *pbs.Job) api.Ending {
	tally := job.Tally()
	switch {
	case job.Completed == 0 && job.Array == nil:
		return api.Requeued
	case tally.Succeeded == tally.Total:
		return api.Succeeded
	case job.Dropped:
		return api.Dropped
	case job.Array != nil && len(job.Array.Discarded) == 0:
		return api.ExitedBadly
	case job.ExitStatus == nil, job.Attempt != nil && job.Attempt.Intent == pbs.Delete:
		return api.Deleted
	}
	switch status := *job.ExitStatus; {
	case status == backends.ExitWalltime, status == backends.ExitCPUTime:
		return api.OutOfTime
	case status == backends.ExitMemory:
		return api.OutOfMemory
	case status < 0 && status > backends.ExitLost:
		return api.NotStarted
	case status < 0:
		return api.Lost
	case status > backends.ExitSignalled:
		return api.Signalled
	}
	return api.ExitedBadly
}

func describeArray(a *pbs.Array) string {
	words := fmt.Sprintf("%d of its %d elements succeeded", a.Tally.Succeeded, a.Tally.Total)
	if never := a.Discarded.Len(); never > 0 {
		words += fmt.Sprintf(", and %d never ran", never)
	}
	return words
}

// signal returns the one that the exit status names, or zero.
func (r *Run) signal() syscall.Signal {
	if r.exitStatus == nil || *r.exitStatus <= shellSignalled || r.started == 0 {
		return 0
	}
	signal := syscall.Signal(*r.exitStatus % shellSignalled)
	if signals.Name(signal) == "" {
		return 0
	}
	return signal
}

// reason says in words why the run ended.
func (r *Run) reason() string {
	if r.ID.Index == pbs.WholeArray {
		return r.remark
	}
	words := map[api.Ending]string{
		api.Succeeded:   "it finished successfully",
		api.OutOfMemory: "it was killed for using more memory than it asked for",
		api.Dropped:     "it was dropped",
		api.NotStarted:  "it could not be started",
		api.Lost:        "it was lost, and what became of it is not known",
		api.Requeued:    "it was stopped and queued again",
	}[r.ending]
	switch signal := r.signal(); {
	case words != "":
	case r.ending == api.Deleted && r.started == 0:
		words = "it was deleted while it waited"
	case r.ending == api.Deleted:
		words = "it was deleted while it ran"
	case *r.exitStatus == backends.ExitCPUTime:
		words = "it was killed at its limit of CPU time"
	case r.ending == api.OutOfTime:
		words = "it was killed at its walltime limit"
		if r.walltimeLimit > 0 {
			words += " of " + translate.FormatTime(time.Duration(r.walltimeLimit)*time.Second)
		}
	case r.ending == api.Signalled && signal != 0:
		words = fmt.Sprintf("it was killed by signal %d (SIG%s)", signal, signals.Name(signal))
	case signal != 0:
		words = fmt.Sprintf("its script exited with status %d, as after signal %d (SIG%s)", *r.exitStatus, signal,
			signals.Name(signal))
	default:
		words = fmt.Sprintf("its script exited with status %d", *r.exitStatus)
	}
	if r.remark != "" {
		words += ": " + r.remark
	}
	return words
}

// Finished returns the run as the API has it, without attributes.
func (r *Run) Finished() api.FinishedJob {
	return api.FinishedJob{
		ID: r.ID.On(r.server), Name: api.Text(r.shownName), User: r.user, Group: r.group, Account: api.Text(r.account),
		Project: api.Text(r.project), Queue: r.queue, Backend: r.backend, ExitStatus: r.exitStatus, Signal: int(r.signal()),
		Ending: r.ending, Reason: api.Text(r.reason()), Run: r.starts, Superseded: !r.Final, Submitted: r.submitted,
		Eligible: r.eligible, Started: r.started, Ended: r.ended, Hosts: strings.Fields(r.hosts), Cores: r.cores,
		GPUs: r.gpus, WalltimeLimit: r.walltimeLimit, MemoryLimit: r.memoryLimit, Walltime: int64(r.walltime),
		CPUTime: r.cpuTime, Memory: r.memory, VirtualMemory: r.virtualMemory, Efficiency: r.efficiency(),
	}
}

func (r *Run) efficiency() *float64 {
	if r.cpuTime == nil || r.walltime <= 0 || r.cores == 0 {
		return nil
	}
	return new(*r.cpuTime / (r.walltime * float64(r.cores)))
}

// Job decodes the record of a run that was read with it.
func (r *Run) Job() (*pbs.Job, error) {
	job, err := store.DecodeJob(r.record)
	if err != nil {
		return nil, damaged{fmt.Errorf("job %s: %w", r.ID, err)}
	}
	job.FromHistory, job.Unwanted, job.Completed = true, r.unwanted, cmp.Or(job.Completed, r.ended)
	return job, nil
}
