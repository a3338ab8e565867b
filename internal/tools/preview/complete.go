package preview

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Complete returns the findings of a job that a server has accepted, each in its place in the script, and an exact
// one without a reason for each directive of which they say nothing. It is for a script that somebody else would
// submit, so it takes the variables that -v names without a value to be set.
func Complete(job *submit.Job, accepted *pbs.Job) []translate.Finding {
	d := &directives{job: job, settings: &accepted.Settings, findings: slices.Clone(accepted.Findings)}
	d.placeAccountAndPriority()
	d.forgetInherited()
	d.placeResources()
	if job.Dialect != "" {
		return InOwnWords(job, d.findings)
	}
	add := func(at translate.Position, attribute, subject string) {
		if at.Line > 0 && !slices.ContainsFunc(d.findings, func(f translate.Finding) bool { return f.Position == at }) {
			d.findings = append(d.findings,
				translate.Finding{Level: translate.Exact, Position: at, Subject: subject, Attribute: attribute})
		}
	}
	for _, list := range job.Written.Lists {
		separator := " "
		if list.Name == translate.Extensions {
			separator = "="
		}
		add(list.Position, list.Attribute(), list.Name+separator+list.Value)
	}
	for _, o := range job.Written.Options {
		add(o.Position, o.Name, strings.TrimSpace(o.Name+" "+o.Value))
	}
	for _, s := range job.Submission.Settings {
		add(s.Position, s.Name, Subject(s))
	}
	return d.findings
}

// Subject returns the user's words for a setting, as a finding quotes them.
func Subject(s api.Setting) string {
	if name, isResource := strings.CutPrefix(s.Name, pbs.ResourcePrefix); isResource {
		return name + "=" + string(s.Value)
	}
	return submit.Spelling(s)
}

// placeResources places the findings that a server makes without knowing the line, as for -L and -W x.
func (d *directives) placeResources() {
	for i := range d.findings {
		f := &d.findings[i]
		if f.Position.Line > 0 {
			continue
		}
		at := slices.IndexFunc(d.job.Written.Lists, func(r translate.Resource) bool { return isFrom(f, r) })
		if at >= 0 {
			f.Position = d.job.Written.Lists[at].Position
			continue
		}
		names := []string{f.Attribute}
		if f.Cause == translate.TooMuchMemory {
			const resource = pbs.ResourcePrefix
			names = []string{resource + "mem", resource + "pmem", resource + "select", translate.TasksAttribute}
		}
		for _, name := range slices.Backward(names) {
			if at, given := d.given(name); given {
				f.Position = at
			}
		}
	}
}

// isFrom reports whether a finding is about the given -L or -W x, or about a resource in the latter.
func isFrom(f *translate.Finding, list translate.Resource) bool {
	if name, isResource := strings.CutPrefix(f.Attribute, pbs.ResourcePrefix); isResource {
		return list.Name == translate.Extensions && len(translate.ExtensionValues(list.Value, name)) > 0
	}
	return f.Attribute == list.Attribute() && f.Word == list.Value
}
