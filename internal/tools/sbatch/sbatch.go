// Package sbatch rewrites a PBS job as one script for Slurm's sbatch, which needs nothing of pbsgate to run.
// Start with [New]. The package does no I/O.
package sbatch

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Job is a job as qsub read it, and its translation.
type Job struct {
	*submit.Job
	Settings pbs.Settings
	Queue    string
	Request  translate.Request
	Slurm    translate.SlurmJob
	// Home is the home folder of the user, and Host the name of this host.
	Home, Host string
	// Follows is set for a job of a [Chain] other than the first.
	Follows bool
}

// Remark says what becomes of a setting in the script.
type Remark struct {
	Level  translate.Level
	Reason string
}

// Script is a script for sbatch.
type Script struct {
	// Remarks are by the name of the setting. The one for the script as a whole has no name.
	// If one is [translate.Refused], the script is of no use.
	Remarks map[string]Remark

	job     Job
	options []string
}

// New plans the script.
func New(job Job) *Script {
	s := &Script{job: job, Remarks: map[string]Remark{}}
	if job.Settings.IsDirect() {
		s.addDirect()
	} else {
		s.addStreams()
	}
	s.addArray()
	s.addDependency()
	s.remarkOnSteps()
	s.addMail()
	s.addSwitches()
	s.remarkOnRest()
	if slices.ContainsFunc(slices.Concat(s.options, job.Slurm.Options()),
		func(o string) bool { return strings.ContainsFunc(o, unicode.IsControl) }) {
		s.remark("", translate.Refused, "a name or a path holds a control character, which an #SBATCH line cannot")
	}
	if body := string(job.Submission.Script); strings.Contains(body, "\x00") || strings.Contains(body, "\r\n") {
		s.remark("", translate.Refused, "sbatch takes no script that holds NUL or CRLF; keep data in a file of its own")
	}
	return s
}

func (s *Script) remark(setting string, level translate.Level, reason string) {
	s.Remarks[setting] = Remark{level, reason}
}

// add adds the options that a setting becomes.
func (s *Script) add(setting string, options ...string) {
	s.options = append(s.options, options...)
	if _, remarked := s.Remarks[setting]; setting != "" && !remarked {
		s.remark(setting, translate.Exact, "becomes "+strings.Join(options, " "))
	}
}

// writer collects the lines of a script.
type writer struct{ strings.Builder }

func (t *writer) line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// Text returns the script, with the findings as comments.
func (s *Script) Text(findings []translate.Finding) string {
	t := &writer{}
	t.line("#!/bin/sh")
	s.writeDirectives(t)
	t.line("\n# Translated from %s by pbsgate. Submit it with sbatch.", text.Printable(s.job.ScriptName))
	for _, f := range findings {
		t.line("# %s", text.Printable(f.String()))
	}
	plan := s.plan("/bin/sh" + ownShell)
	if s.job.Settings.IsDirect() {
		plan = s.directPlan()
	}
	s.writeSetting(t, plan)
	s.writeBody(t)
	if s.job.Settings.IsDirect() {
		s.writeStart(t, plan)
	}
	s.writeLaunch(t, plan)
	return t.String()
}

// writeDirectives repeats the job's options for each part, since sbatch carries only some of them over.
func (s *Script) writeDirectives(t *writer) {
	job := s.job.Slurm
	for i, part := range withOneKindOfMemory(job.Parts) {
		options := slices.Concat(job.Options(), part.Options(), s.options)
		if i > 0 {
			t.line("#SBATCH hetjob")
			job.Licenses = ""
			options = slices.Concat(job.Options(), part.Options())
		}
		for _, option := range options {
			t.line("#SBATCH %s", quoteOption(option))
		}
	}
}

// withOneKindOfMemory gives all parts their memory by the CPU if one has it so. sbatch carries --mem over from part to
// part, and then refuses --mem-per-cpu beside it.
func withOneKindOfMemory(parts []translate.SlurmPart) []translate.SlurmPart {
	if !slices.ContainsFunc(parts, func(p translate.SlurmPart) bool { return p.MemoryPerCPU > 0 }) {
		return parts
	}
	parts = slices.Clone(parts)
	for i, p := range parts {
		if cpus := int64(p.TasksPerNode * p.CPUsPerTask); p.MemoryPerNode > 0 {
			parts[i].MemoryPerNode, parts[i].MemoryPerCPU = 0, (p.MemoryPerNode+cpus-1)/cpus
		}
	}
	return parts
}

// quoteOption quotes for sbatch, which is no shell: it knows quotes, backslashes and comments, and expands nothing.
func quoteOption(option string) string {
	name, value, _ := strings.Cut(option, "=")
	if !strings.ContainsAny(value, ` "'\#`) {
		return option
	}
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}
