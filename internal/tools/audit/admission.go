package audit

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// place matches a position in a refusal. Scripts reach qsub's reader as its standard input.
var place = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`STDIN:(\d+):\d+: `) })

// admission is what a server makes of a job.
type admission struct {
	// accepted is the job once it has been spared whatever the site refused it for. It is nil if the request itself
	// is at fault, which the last of the refusals then says.
	accepted *pbs.Job
	refusals []Finding
}

// admit tries a job again after each refusal that is due to the site's queues or nodes, to find what else is wrong.
func (s *Site) admit(job *submit.Job, l leniency) (a admission) {
	submission := job.Submission
	queue, _ := settingOf(&submission, "queue")
	if len(s.config.Queues) == 0 {
		l = withoutLimits
	}
	for {
		if l >= withoutLimits && s.config.Queue(string(queue.Value)) == nil {
			submission.Settings = slices.DeleteFunc(slices.Clone(submission.Settings), func(s api.Setting) bool { return s.Name == "queue" })
		}
		accepted, _, err := s.rehearsals[l].Submit(&submission)
		if err == nil {
			if a.accepted = accepted; l == withoutNodes {
				accepted.Findings = slices.DeleteFunc(accepted.Findings, func(f translate.Finding) bool { return f.Subject == "nodes" })
			}
			return a
		}
		refusal, next := explain(job, pbs.AsError(err))
		if !slices.Contains(a.refusals, refusal) {
			a.refusals = append(a.refusals, refusal)
		}
		if next <= l {
			return a
		}
		l = next
	}
}

func settingOf(s *api.Submission, names ...string) (api.Setting, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(s.Settings, func(s api.Setting) bool { return s.Name == name }); i >= 0 {
			return s.Settings[i], true
		}
	}
	return api.Setting{}, false
}

// explain turns a server's refusal into a finding, and says what a job must be spared to get past it.
func explain(job *submit.Job, e *pbs.Error) (f Finding, next leniency) {
	f = Finding{Level: Refused, Reason: strings.TrimSpace(e.Error())}
	about := func(names ...string) {
		if setting, given := settingOf(&job.Submission, names...); given {
			f.Line, f.Subject = setting.Position.Line, submit.Spelling(setting)
			if name, isResource := strings.CutPrefix(setting.Name, pbs.ResourcePrefix); isResource {
				f.Subject = name + "=" + string(setting.Value)
			}
		}
	}
	const resource = pbs.ResourcePrefix
	layout := []string{resource + "nodes", resource + "select", resource + "procs", resource + "ncpus", resource + "size", "L_Request"}
	queue, _ := settingOf(&job.Submission, "queue")
	words := strings.Fields(e.Detail)
	switch {
	case e.Code == pbs.UnknownQueue:
		about("queue")
		f.topic, f.Reason = f.Subject, "there is no such queue; create it, or a routing queue of that name that leads to another"
		return f, withoutLimits
	case e.Code == pbs.NoDefaultQueue:
		f.Subject, f.topic, f.Reason = "no -q", "no -q", "the server has no default queue; set its default_queue"
		return f, withoutLimits
	case e.Code == pbs.OverLimit && strings.HasPrefix(e.Detail, "cannot satisfy"):
		name := words[len(words)-2]
		about(append([]string{resource + name}, layout...)...)
		f.Reason = place().ReplaceAllString(e.Hint, "") + "; change the limit, or the request or its queue"
		f.topic, _, _ = strings.Cut(strings.TrimPrefix(f.Reason, "the "), " is ")
		next = withoutLimits
	case e.Code == pbs.OverLimit:
		about(layout...)
		f.Reason = strings.TrimPrefix(place().ReplaceAllString(e.Hint, ""), "no set of nodes can hold the job: ")
		if _, word, named := strings.Cut(f.Reason, `"`); named {
			word, _, _ = strings.Cut(word, `"`)
			f.topic, f.Reason = "node property "+word, "no node has the name or property "+strconv.Quote(word)+"; give it to some nodes, or drop it from the request"
		} else {
			f.topic = "request too large"
		}
		next = withoutNodes
	case slices.Contains([]pbs.Code{pbs.NoRoute, pbs.QueueDenied, pbs.QueueDisabled, pbs.QueueFull, pbs.UserQueueFull}, e.Code):
		about("queue")
		cause, _, _ := strings.Cut(e.Detail+e.Hint, ": user ")
		cause, _, _ = strings.Cut(cause, ";")
		f.topic, f.Reason = strings.TrimSpace("queue "+string(queue.Value)), cause+"; change the queue's settings, or the request or its queue"
		next = withoutLimits
	case e.Code == pbs.BadArray && strings.HasPrefix(e.Detail, "Requested"):
		about("job_array_request", "array_indices_submitted")
		f.topic, f.Reason = "array too large", e.Detail+"; raise the server's max_job_array_size or max_slot_limit, or split the array"
		next = withoutLimits
	default:
		return faultOf(job, e), strict
	}
	if f.Subject == "" {
		f.Subject = f.topic
	}
	return f, next
}

// faultOf is for a request that no site would take. The reader behind pbsgate translate knows its place best.
func faultOf(job *submit.Job, e *pbs.Error) Finding {
	settings, _, err := job.Settings()
	var request translate.Request
	if err == nil {
		request, _, err = settings.Request()
	}
	if err != nil {
		return fromTranslate(preview.Refusal(err).Findings[0])
	}
	for _, refusal := range request.Refusals(func(string) bool { return false }) {
		if strings.Contains(e.Detail, refusal.Subject) {
			return fromTranslate(refusal)
		}
	}
	text := strings.TrimSpace(e.Detail + " " + e.Hint)
	f := Finding{Level: Refused, Subject: "qsub", Reason: place().ReplaceAllString(text, "")}
	if at := place().FindStringSubmatch(text); at != nil {
		f.Line, _ = strconv.Atoi(at[1])
	}
	if f.Reason == "" {
		f.Reason = strings.TrimSpace(e.Error())
	}
	if subject, reason, found := strings.Cut(strings.TrimPrefix(f.Reason, "refused: "), ": "); found && e.Code == pbs.Unsupported {
		f.Subject, f.Reason = subject, strings.TrimPrefix(reason, "refused: ")
	}
	f.topic = topicOf(f.Subject)
	return f
}

func fromTranslate(f translate.Finding) Finding {
	converted := Finding{Line: f.Position.Line, Level: levelOf(f.Level), Subject: f.Subject, Reason: f.Reason}
	if converted.Level != Exact {
		converted.topic = topicOf(f.Subject)
	}
	return converted
}

// topicOf returns the option, resource or attribute of a subject, without its value.
func topicOf(subject string) string {
	option, value, _ := strings.Cut(subject, " ")
	switch {
	case option == "-W":
		name, value, _ := strings.Cut(value, "=")
		if extension, _, _ := strings.Cut(value, ":"); name == "x" {
			name, _, _ = strings.Cut(extension, "=")
			name = "x=" + strings.ToLower(name)
		}
		return "-W " + name
	case option == pbsscript.DefaultPrefix:
		return "directive below a command"
	case strings.HasPrefix(option, "@"):
		return "-q @SERVER"
	}
	name, _, _ := strings.Cut(option, "=")
	return name
}
