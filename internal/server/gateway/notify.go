package gateway

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/outbox"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Each event's accounting record and mail enter the outboxes in the commit that causes them.

func (t *tx) account(kind accounting.Kind, job *pbs.Job, fields ...accounting.Field) {
	t.change.Messages = append(t.change.Messages,
		store.Message{Box: store.Accounting, Time: t.now, Text: accounting.Format(kind, job.FullID(), fields)})
}

func (t *tx) mail(event outbox.MailEvent, job *pbs.Job, details string) {
	if command, text := outbox.ComposeMail(&t.Config.Server, event, job, details); command != nil {
		t.change.Messages = append(t.change.Messages,
			store.Message{Box: store.Mail, Time: t.now, Text: text, Command: command})
	}
}

func (t *tx) recordQueued(job *pbs.Job, queues []string) {
	for _, queue := range queues {
		t.account(accounting.Queued, job, accounting.Field{Key: "queue", Value: queue})
	}
}

func (t *tx) recordStart(job *pbs.Job) {
	t.account(accounting.Started, job, startFields(job)...)
	t.mail(outbox.Begun, job, "")
}

func (t *tx) recordAbort(job *pbs.Job) {
	t.account(accounting.Aborted, job)
	t.mail(outbox.Aborted, job, job.Comment)
}

func (t *tx) recordDeletion(job *pbs.Job, by access.Caller, reason string) {
	t.account(accounting.Deleted, job, accounting.Field{Key: "requestor", Value: by.String()})
	if !by.Owns(job) || reason != "" {
		t.mail(outbox.Deleted, job, strings.TrimSpace("Job deleted at request of "+by.String()+"\n"+reason))
	}
}

func (t *tx) recordEnd(job *pbs.Job) {
	attempt, cores := job.Attempt, 0
	for _, slot := range attempt.Slots {
		cores += len(slot.Cores)
	}
	fields := append(
		startFields(job),
		numberField("session", attempt.Session),
		numberField("total_execution_slots", cores),
		numberField("unique_node_count", len(attempt.Slots)),
		numberField("end", max(attempt.Ended.Unix(), attempt.Started.Unix(), job.Created)),
		numberField("Exit_status", attempt.ExitStatus),
	)
	details := fmt.Sprintf("Exit_status=%d", attempt.ExitStatus)
	for _, used := range job.ResourcesUsed(t.clock) {
		details += "\nresources_used." + used.Name + "=" + used.Value
		if used.Name == "cput" {
			used.Value = strconv.Itoa(int(attempt.Usage.CPUTime.Seconds()))
		}
		fields = append(fields, accounting.Field{Key: "resources_used." + used.Name, Value: used.Value})
	}
	if job.Cut != "" {
		fields = append(fields, numberField(accounting.OutputLost, 1))
	}
	if hasUndelivered(job) {
		fields = append(fields, numberField(accounting.OutputUndelivered, 1))
	}
	t.account(accounting.Ended, job, fields...)
	if attempt.ExitStatus < 0 {
		t.mail(outbox.Aborted, job, cmp.Or(attempt.Reason, "The job failed")+"\n"+details)
	} else {
		t.mail(outbox.Ended, job, details+"\nError_Path: "+job.Path('e')+"\nOutput_Path: "+job.Path('o'))
	}
}

// mailFileTrouble tells of a run whose output was cut, or whose files are not where they should be.
func (t *tx) mailFileTrouble(job *pbs.Job) {
	details := ""
	if job.Attempt.Cut != "" {
		details = "The output was cut: " + text.OneLine(job.Attempt.Cut) + "\n"
	}
	if hasUndelivered(job) {
		details += job.Attempt.Notes
	}
	if details != "" {
		t.mail(outbox.FileTrouble, job, details)
	}
}

func numberField[N int | int64](key string, n N) accounting.Field {
	return accounting.Field{Key: key, Value: strconv.FormatInt(int64(n), 10)}
}

func startFields(job *pbs.Job) []accounting.Field {
	fields := []accounting.Field{
		{Key: "user", Value: job.Owner}, {Key: "group", Value: job.Group}, {Key: "account", Value: job.Account},
		{Key: "jobname", Value: job.DisplayName()}, {Key: "queue", Value: job.Queue},
		numberField("ctime", job.Created), numberField("qtime", job.Enqueued), numberField("etime", job.Eligible),
		numberField("start_count", job.Starts), numberField("start", max(job.Attempt.Started.Unix(), job.Created)),
		{Key: "owner", Value: job.Owner + "@" + job.SubmitHost}, {Key: "exec_host", Value: job.ExecHost()},
		{Key: pbs.AttrQOS, Value: job.Attempt.Terms.QOS},
	}
	for _, r := range job.ResourceList() {
		fields = append(fields, accounting.Field{Key: pbs.ResourcePrefix + r.Name, Value: r.Value})
	}
	return fields
}
