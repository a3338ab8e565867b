package sbatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// firstJobVariable has, in each later job of a chain, the number of the first.
const firstJobVariable = "pbs_first"

// Chain returns a shell script that gives sbatch the script of each job, with its dependencies on the earlier ones.
// It submits all of them or none.
func Chain(jobs []*submit.Job, scripts []string) string {
	t := &writer{}
	t.line("#!/bin/sh\n# Translated from %s by pbsgate. Run it to submit its jobs with sbatch.",
		text.Printable(jobs[0].ScriptName))
	t.line(`unset %s
ids=
submit() {
	id=$(sbatch --parsable --hold "$@") || { [ -z "$ids" ] || scancel $ids; exit 1; }
	id=${id%%%%;*}
	ids="$ids $id"
	export %[1]s="${%[1]s:-$id}"
}`, firstJobVariable)
	for i, job := range jobs {
		var clauses []string
		for _, step := range job.After {
			clauses = append(clauses, fmt.Sprintf("%s:$job%d", step.Type, step.Index))
		}
		options := ""
		if clauses != nil {
			options = " --kill-on-invalid-dep=yes --dependency=" + strings.Join(clauses, ",")
		}
		t.line("\nsubmit%s <<'%s'\n%s%[2]s\njob%[4]d=$id", options, endMark(scripts[i]), scripts[i], i)
	}
	t.line("")
	for i, job := range jobs {
		if !isHeld(job) {
			t.line("scontrol release $job%d", i)
		}
	}
	t.line(`printf '%%s\n' $ids`)
	return t.String()
}

// shareNumber gives a later job's files and variables the number of the first.
func (s *Script) shareNumber(d *backends.Direct) {
	if !s.job.Follows || !s.job.SharesNumber {
		return
	}
	fill := pbs.Facts{pbs.MarkNumber: late(firstJobVariable)}.Fill
	for _, path := range []*string{&d.StartDir, &d.Stdin, &d.Stdout.Path, &d.Stderr.Path} {
		*path = fill(*path)
	}
	for i, entry := range d.Variables {
		d.Variables[i] = fill(entry)
	}
}

func (s *Script) remarkOnSteps() {
	if slices.ContainsFunc(s.job.After, func(step submit.Step) bool { return strings.Contains(step.Type, "=") }) {
		s.remark("", translate.Refused, "Slurm cannot wait for a certain exit status of a step; submit with qsub")
	}
}

func isHeld(job *submit.Job) bool {
	return slices.ContainsFunc(job.Submission.Settings, func(s api.Setting) bool { return s.Name == pbs.AttrHoldTypes })
}
