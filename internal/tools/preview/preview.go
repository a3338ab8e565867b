// Package preview says what would become of a job on Slurm, without a server: what it asks for, what Slurm is asked
// for, and a finding for each directive. Start with [New]. The package does no I/O but to write a preview out.
package preview

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/tools/sbatch"
	"github.com/pbsgate/pbsgate/translate"
)

// Options say where the job would go.
type Options struct {
	Site        translate.SlurmSite
	Conventions pbs.Conventions
	// Partitions has the partition of each queue that has its own, and under "" that of the default queue.
	Partitions map[string]string
	// Standalone asks for a script for sbatch, and for findings that speak of that script.
	Standalone bool
	// Home is the home folder of the user, and Host the name of this host.
	Home, Host string
	// IsUser reports whether a user has that name, which decides what -P means.
	IsUser func(name string) bool

	follows bool
}

// Preview is what would become of a job. One that is refused has only what was worked out until then.
type Preview struct {
	// Dialect is the one in which the script was read.
	Dialect  string              `json:"dialect"`
	Accepted bool                `json:"accepted"`
	Request  *translate.Request  `json:"request,omitempty"`
	Slurm    *translate.SlurmJob `json:"slurm,omitempty"`
	// Findings are in the order of the script, after those for the command line.
	Findings []translate.Finding `json:"findings"`
	// Later has the further jobs of a script that makes several. If one of them is refused, so is the script.
	Later []*Preview `json:"later,omitempty"`
	// Script is the script for sbatch, if it was asked for and the job is accepted.
	Script string `json:"-"`
}

// Refusal returns the preview of a job that qsub refuses with err.
func Refusal(err error) *Preview {
	f := FindingOf(err)
	f.Subject = cmp.Or(f.Subject, "qsub")
	p := &Preview{Dialect: pbs.TorqueDialect, Findings: []translate.Finding{f}}
	if refusal, ok := errors.AsType[*submit.Error](err); ok && refusal.Dialect != "" {
		p.Dialect = refusal.Dialect
	}
	return p
}

// FindingOf returns the finding for a refusal. It has no subject if the refusal does not quote the user's words.
func FindingOf(err error) translate.Finding {
	f := translate.Finding{Reason: err.Error()}
	if refusal, ok := errors.AsType[*translate.Error](err); ok {
		f = refusal.Finding
	} else if refusal, ok := errors.AsType[*submit.Error](err); ok {
		f.Position, f.Attribute, f.Reason = refusal.Position, refusal.Attribute, refusal.Text
		if refusal.Subject != "" {
			f.Subject, f.Reason = refusal.Subject, strings.TrimPrefix(refusal.Text, refusal.Subject+": ")
		}
	} else if refusal, ok := errors.AsType[*pbs.Error](err); ok {
		f = refusal.Finding
		f.Reason = cmp.Or(f.Reason, strings.TrimSpace(refusal.Detail+" "+refusal.Hint), strings.TrimSpace(err.Error()))
	}
	f.Level = translate.Refused
	return f
}

// New returns the preview of a script's jobs.
func New(jobs []*submit.Job, o Options) *Preview {
	p := ofJob(jobs[0], o)
	scripts := []string{p.Script}
	o.follows = true
	for _, job := range jobs[1:] {
		later := ofJob(job, o)
		p.Later, scripts = append(p.Later, later), append(scripts, later.Script)
		p.Accepted = p.Accepted && later.Accepted
	}
	switch {
	case !p.Accepted:
		p.Script = ""
	case o.Standalone && len(jobs) > 1:
		p.Script = sbatch.Chain(jobs, scripts)
	}
	return p
}

func ofJob(job *submit.Job, o Options) *Preview {
	p := weigh(job, o)
	p.Dialect = cmp.Or(job.Dialect, pbs.TorqueDialect)
	if p.Request != nil && p.Request.Pro && job.Dialect == "" {
		p.Dialect = pbs.ProDialect
	}
	if p.Request == nil {
		p.Findings[0].Subject = cmp.Or(job.WordsAt(p.Findings[0].Position), p.Findings[0].Subject)
	}
	return p
}

func weigh(job *submit.Job, o Options) *Preview {
	settings, queue, err := job.Settings()
	if err != nil {
		return Refusal(err)
	}
	// -P names a user under Torque and a project under PBS Pro.
	if user, _, _ := strings.Cut(settings.ProxyUser, ":"); user != "" &&
		(settings.Dialect == pbs.ProDialect || !o.IsUser(user)) {
		settings.Project = settings.ProxyUser
	}
	settings.Conventions = o.Conventions
	request, parsed, err := settings.Request()
	if err != nil {
		return Refusal(err)
	}
	if err := admit.Check(&job.Submission, o.Conventions); err != nil {
		return Refusal(err)
	}
	o.Site.Partition = cmp.Or(o.Partitions[queue], o.Site.Partition)
	o.Site.NodesFollow = !o.Standalone
	input := translate.SlurmInput{
		Request: request, Name: settings.Name, Account: cmp.Or(settings.Account, settings.Project),
		Priority: int(settings.Priority),
	}
	slurm, translated := translate.ToSlurm(input, o.Site)

	refusals := request.Refusals(func(name string) bool { return o.Site.Resources[name] != "" })
	isRefused := func(f translate.Finding) bool { return slices.ContainsFunc(refusals, f.SameWord) }
	parsed = append(slices.DeleteFunc(parsed, isRefused), refusals...)
	translated = slices.DeleteFunc(translated, isRefused)

	d := &directives{job: job, settings: &settings, slurm: &slurm}
	var script *sbatch.Script
	if o.Standalone {
		script = sbatch.New(sbatch.Job{
			Job: job, Settings: settings, Queue: queue, Request: request, Slurm: slurm, Home: o.Home, Host: o.Host,
			Follows: o.follows,
		})
		d.remarks = script.Remarks
	}
	p := &Preview{Request: &request, Slurm: &slurm}
	if job.Dialect == "" {
		p.Findings = d.complete(parsed, translated)
	} else {
		p.Findings = d.foreign(parsed, translated)
	}
	slices.SortStableFunc(p.Findings, func(a, b translate.Finding) int {
		return cmp.Or(cmp.Compare(a.Position.Line, b.Position.Line), cmp.Compare(a.Position.Column, b.Position.Column))
	})
	p.Accepted = !slices.ContainsFunc(p.Findings, func(f translate.Finding) bool { return f.Level == translate.Refused })
	if p.Accepted && script != nil {
		p.Script = script.Text(p.Findings)
	}
	return p
}
