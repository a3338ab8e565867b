package preview

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/translate"
)

// InOwnWords takes findings about the job of a front end, and returns them in the words of the script's directives.
// It adds an exact one for each directive of which they say nothing.
func InOwnWords(job *submit.Job, findings []translate.Finding) []translate.Finding {
	var all []translate.Finding
	for _, f := range findings {
		isOwn := slices.ContainsFunc(job.Submission.Findings, f.Same)
		if !isOwn {
			f.Subject = cmp.Or(job.WordsAt(f.Position), f.Subject)
		}
		if (isOwn || f.Level != translate.Exact) && !slices.ContainsFunc(all, f.Same) {
			all = append(all, f)
		}
	}
	others := slices.Clip(all)
	for _, honoured := range job.Written.Honoured {
		covers := func(f translate.Finding) bool {
			return f.Position == honoured.Position && f.Subject == honoured.Subject
		}
		if !slices.ContainsFunc(others, covers) {
			all = append(all, honoured)
		}
	}
	return all
}

// foreign is [directives.complete] for the job of a front end.
func (d *directives) foreign(parsed, translated []translate.Finding) []translate.Finding {
	d.findings = slices.Concat(d.job.Submission.Findings, d.settings.Inert(d.given), parsed, translated)
	d.placeAccountAndPriority()
	for i, f := range d.findings {
		if f.Cause == translate.NamedJobs && d.remarks != nil {
			f.Level = translate.Refused
			d.findings[i] = f.Explain(translate.NamedJobs.Because("sbatch cannot wait for a job by its name").
				Advise("remove this, and give sbatch the ids with --dependency"))
		}
	}
	if r, found := d.remarks[""]; found {
		d.findings = append(d.findings, translate.Finding{Level: r.Level, Subject: d.job.ScriptName, Reason: r.Reason})
	}
	for _, s := range d.job.Submission.Settings {
		if f := d.describe(s); s.Position.Line > 0 || f.Level == translate.Refused {
			d.findings = append(d.findings, f)
		}
	}
	return append([]translate.Finding{}, InOwnWords(d.job, d.findings)...)
}
