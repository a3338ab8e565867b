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
	// provisos say that it runs only if certain people submit it.
	provisos []Finding
}

// closedQOS is a cause that only the audit knows.
const closedQOS translate.Cause = "closed-qos"

// obstacles returns all that would keep the job from starting.
func (a admission) obstacles() []Finding {
	all := slices.Clip(a.refusals)
	if a.accepted != nil {
		for _, f := range a.accepted.Findings {
			if f.Level == fails {
				all = append(all, fromTranslate(f))
			}
		}
	}
	return all
}

// admitAs tries a job again after each refusal that is due to the site's queues or nodes, to find what else is wrong.
func (s *Site) admitAs(job *submit.Job, identity []api.Setting, l leniency) (a admission) {
	submission := job.Submission
	submission.Settings = append(slices.Clip(submission.Settings), identity...)
	queue, _ := settingOf(&submission, pbs.AttrQueue)
	if len(s.config.Queues) == 0 {
		l = withoutLimits
	}
	for {
		if l >= withoutLimits && s.config.Queue(string(queue.Value)) == nil {
			submission.Settings = slices.DeleteFunc(slices.Clone(submission.Settings),
				func(s api.Setting) bool { return s.Name == pbs.AttrQueue })
		}
		accepted, _, err := s.variants[l].Rehearse(&submission, admit.Users{ByName: s.accounts.ByName})
		if err == nil {
			a.accepted = accepted
			if l == withoutNodes {
				accepted.Findings = slices.DeleteFunc(accepted.Findings, func(f translate.Finding) bool {
					return f.Cause == translate.NoFit
				})
			}
			s.markEndlessWaits(job, accepted, l)
			return a
		}
		refusal, next := explain(job, pbs.AsError(err))
		if !slices.ContainsFunc(a.refusals, func(f Finding) bool { return f.Reason == refusal.Reason }) {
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

// resourceOf returns the first of the named resources that a job asks for, with -l, -L or -W x.
func resourceOf(job *submit.Job, names ...string) (api.Setting, bool) {
	for _, name := range names {
		if setting, given := settingOf(&job.Submission, pbs.ResourcePrefix+name); given {
			return setting, true
		}
		for _, list := range job.Written.Lists {
			if list.Name == name || (list.Name == translate.Extensions && translate.ExtensionValues(list.Value, name) != nil) {
				return api.Setting{Name: list.Attribute(), Value: api.Text(list.Value), Position: list.Position}, true
			}
		}
	}
	return api.Setting{}, false
}

// sourcesOf returns the resources that may have brought in a host or a property, the likeliest first.
func sourcesOf(job *submit.Job, word string) []string {
	isSeparator := func(r rune) bool { return strings.ContainsRune(":+,=|&!^*;\"' ", r) }
	for _, name := range slices.Concat([]string{"hostlist", "host", "feature"}, layout) {
		setting, _ := resourceOf(job, name)
		if slices.Contains(strings.FieldsFunc(string(setting.Value), isSeparator), word) {
			return []string{name}
		}
	}
	// A range does not spell out its hosts.
	if setting, _ := resourceOf(job, "hostlist"); strings.Contains(string(setting.Value), "[") {
		return []string{"hostlist"}
	}
	return layout
}

// explain turns a server's refusal into a finding, and says what a job must be spared to get past it.
func explain(job *submit.Job, e *pbs.Error) (f Finding, next leniency) {
	const resource = pbs.ResourcePrefix
	// The refusal is about the first of these attributes that is given, or else of these resources.
	about, resources := []string(nil), layout
	queue, _ := settingOf(&job.Submission, pbs.AttrQueue)
	why := e.Finding
	p := translate.Problem{Cause: why.Cause, Why: why.Reason}
	next = withoutLimits
	switch {
	case e.Code == pbs.UnknownQueue:
		about, f.topic = []string{pbs.AttrQueue}, submit.Spelling(queue)
		p.Why, p.Fix = "there is no such queue", "create it, or a routing queue of that name that leads to another"
	case e.Code == pbs.NoDefaultQueue:
		resources, f.topic = nil, "no -q"
		p.Why, p.Fix = "the server has no default queue", "set its default_queue"
	case why.Cause == translate.AboveMaximum, why.Cause == translate.BelowMinimum:
		about = []string{why.Attribute}
		side := "max"
		if why.Cause == translate.BelowMinimum {
			side = "min"
		}
		f.topic = side + " for " + strings.TrimPrefix(why.Attribute, resource) + " in queue " + why.Word
		p.Fix = "change the limit, or the request or its queue"
	case why.Cause == translate.NoSuchProperty:
		resources, f.topic, next = sourcesOf(job, why.Word), "node property "+why.Word, withoutNodes
		p.Why = "no node has the name or property " + strconv.Quote(why.Word)
		p.Fix = "give it to some nodes, or drop it from the request"
	case why.Cause == translate.NoFit:
		f.topic, next = "request too large", withoutNodes
		resources = append(slices.Clip(layout), "hostlist", "feature", "partition", "nodeset", "gres", "excludenodes")
	case e.Code == pbs.Unauthorized && why.Attribute == resource+"qos":
		resources, f.topic, next = []string{"qos"}, "qos "+why.Word, strict
		p = closedQOS.Because("QOS %s is open to nobody who could submit this job", why.Word).
			Advise("add it to the allowed_qos of a user, group, account or queue, or drop it from the request")
	case slices.Contains(queueRefusals, e.Code):
		about, resources = []string{pbs.AttrQueue}, nil
		f.topic = strings.TrimSpace("queue " + string(queue.Value))
		p.Fix = "change the queue's settings, or the request or its queue"
	case why.Cause == translate.ArrayTooLarge:
		about, f.topic = []string{pbs.AttrArrayRequest, pbs.AttrProIndexes}, "array too large"
		p.Fix = "raise the server's max_job_array_size or max_slot_limit, or split the array"
	default:
		return fromTranslate(faultOf(job, e)), strict
	}
	f.Level, f.Subject = Refused, f.topic
	setting, given := settingOf(&job.Submission, about...)
	if !given {
		setting, given = resourceOf(job, resources...)
	}
	if given {
		f.Line, f.Subject, f.attribute = setting.Position.Line, preview.Subject(setting), setting.Name
	}
	return f.because(p), next
}

var queueRefusals = []pbs.Code{pbs.NoRoute, pbs.QueueDenied, pbs.QueueDisabled, pbs.QueueFull, pbs.UserQueueFull}

// faultOf is for a request that no site would take. The reader behind pbsgate translate knows its place best.
func faultOf(job *submit.Job, e *pbs.Error) translate.Finding {
	settings, _, err := job.Settings()
	var request translate.Request
	if err == nil {
		request, _, err = settings.Request()
	}
	if err != nil {
		return preview.FindingOf(err)
	}
	refusals := request.Refusals(func(string) bool { return false })
	if i := slices.IndexFunc(refusals, e.Finding.SameWord); i >= 0 && e.Finding.Cause == translate.NotHonoured {
		return refusals[i]
	}
	return preview.FindingOf(e)
}

func fromTranslate(f translate.Finding) Finding {
	converted := Finding{
		Line: f.Position.Line, Level: levelOf(f.Level), Subject: f.Subject, Reason: f.Reason, attribute: f.Attribute,
		problem: translate.Problem{Cause: f.Cause, Why: f.Why, Fix: f.Fix},
	}
	if converted.Level != Exact {
		converted.topic = topicOf(f)
	}
	return converted
}

// topics are those of the causes that concern no attribute.
var topics = map[translate.Cause]string{
	translate.StrayWords:       "stray words",
	translate.CommentedOption:  "option behind #",
	translate.LateDirective:    "directive below a command",
	translate.ForeignDirective: "directive for another system",
	translate.OtherServer:      "-q @SERVER",
	translate.TooMuchMemory:    "memory",
}

// topicOf returns what a finding has in common with like ones in other scripts: mostly its resource or option.
func topicOf(f translate.Finding) string {
	switch name, isResource := strings.CutPrefix(f.Attribute, pbs.ResourcePrefix); {
	case topics[f.Cause] != "":
		return topics[f.Cause]
	case f.Cause == translate.BeyondLimit:
		return "limit on " + f.Subject
	case name == "":
		return f.Subject
	case isResource, name[0] == '-':
		return name
	case name == pbs.AttrTasks:
		return translate.Tasks
	case name == pbs.AttrExtensions:
		extension, _ := translate.CutExtension(f.Word)
		return translate.Extensions + "=" + extension
	}
	return strings.TrimRight(submit.Spelling(api.Setting{Name: f.Attribute}), " =")
}
