package audit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/translate"
)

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
			submission.Settings = slices.DeleteFunc(slices.Clone(submission.Settings),
				func(s api.Setting) bool { return s.Name == "queue" })
		}
		accepted, _, err := s.variants[l].Rehearse(&submission, admit.Users{ByName: s.accounts.ByName})
		if err == nil {
			a.accepted = accepted
			if l == withoutNodes {
				accepted.Findings = slices.DeleteFunc(accepted.Findings, func(f translate.Finding) bool {
					return f.Cause == translate.NoFit
				})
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
	layout := []string{
		resource + "nodes",
		resource + "select",
		resource + "procs",
		resource + "ncpus",
		resource + "size",
		"L_Request",
	}
	queue, _ := settingOf(&job.Submission, "queue")
	why := e.Finding
	switch {
	case e.Code == pbs.UnknownQueue:
		about("queue")
		f.topic = f.Subject
		f.Reason = "there is no such queue; create it, or a routing queue of that name that leads to another"
		return f, withoutLimits
	case e.Code == pbs.NoDefaultQueue:
		f.Subject, f.topic, f.Reason = "no -q", "no -q", "the server has no default queue; set its default_queue"
		return f, withoutLimits
	case why.Cause == translate.AboveMaximum, why.Cause == translate.BelowMinimum:
		about(append([]string{why.Attribute}, layout...)...)
		side := "max"
		if why.Cause == translate.BelowMinimum {
			side = "min"
		}
		f.topic = side + " for " + strings.TrimPrefix(why.Attribute, resource) + " in queue " + why.Word
		f.Reason = why.Reason + "; change the limit, or the request or its queue"
		next = withoutLimits
	case why.Cause == translate.NoSuchProperty:
		about(layout...)
		f.topic = "node property " + why.Word
		f.Reason = "no node has the name or property " + strconv.Quote(why.Word) +
			"; give it to some nodes, or drop it from the request"
		next = withoutNodes
	case why.Cause == translate.NoFit:
		about(layout...)
		f.topic, f.Reason = "request too large", why.Reason
		next = withoutNodes
	case slices.Contains([]pbs.Code{pbs.NoRoute, pbs.QueueDenied, pbs.QueueDisabled, pbs.QueueFull, pbs.UserQueueFull}, e.Code):
		about("queue")
		f.topic = strings.TrimSpace("queue " + string(queue.Value))
		f.Reason = why.Reason + "; change the queue's settings, or the request or its queue"
		next = withoutLimits
	case why.Cause == translate.ArrayTooLarge:
		about("job_array_request", "array_indices_submitted")
		f.topic = "array too large"
		f.Reason = why.Reason + "; raise the server's max_job_array_size or max_slot_limit, or split the array"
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
		if e.Finding.Cause == translate.NotHonoured && e.Finding.Subject == refusal.Subject {
			return fromTranslate(refusal)
		}
	}
	return fromTranslate(preview.Refusal(e).Findings[0])
}

func fromTranslate(f translate.Finding) Finding {
	converted := Finding{Line: f.Position.Line, Level: levelOf(f.Level), Subject: f.Subject, Reason: f.Reason}
	converted.cause = f.Cause
	if converted.Level != Exact {
		converted.topic = topicOf(f)
	}
	return converted
}

// topicOf returns what a finding has in common with like ones in other scripts.
func topicOf(f translate.Finding) string {
	switch f.Cause {
	case translate.StrayWords:
		return "stray words"
	case translate.CommentedOption:
		return "option behind #"
	case translate.LateDirective:
		return "directive below a command"
	case translate.OtherServer:
		return "-q @SERVER"
	default:
		if name, isResource := strings.CutPrefix(f.Attribute, pbs.ResourcePrefix); isResource {
			return name
		}
		return optionOf(f.Subject)
	}
}

// optionOf returns the option or resource that a user's words start with, without its value.
func optionOf(words string) string {
	option, value, _ := strings.Cut(words, " ")
	if option == "-W" {
		name, value, _ := strings.Cut(value, "=")
		if extension, _, _ := strings.Cut(value, ":"); name == "x" {
			name, _, _ = strings.Cut(extension, "=")
			name = "x=" + strings.ToLower(name)
		}
		return "-W " + name
	}
	name, _, _ := strings.Cut(option, "=")
	return name
}
