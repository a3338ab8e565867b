package submit

import (
	"cmp"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// readForeign has a front end read the script, and lays qsub's own options over each of its jobs.
func (d *draft) readForeign(f FrontEnd, src *source, options []getopt.Option, others []Header) ([]*Job, error) {
	if err := d.applyCommandLine(options); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.checkCombinations(), d.checkFolders()); err != nil {
		return nil, err
	}
	jobs, err := f.Read(d.Invocation, Script{src.name, src.text})
	if err != nil {
		return nil, f.Claim(err)
	}
	d.findings = append(d.findings, passedOver(src, others, "those for "+f.Title+" are")...)
	for _, job := range jobs {
		if err := d.override(job); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

func (d *draft) override(job *Job) error {
	merged := &draft{settings: job.Submission.Settings}
	for _, s := range d.settings {
		value := string(s.Value)
		switch isDefault := s.Position.File != ""; {
		case isDefault && merged.has(s.Name):
		case s.Name == pbs.AttrDepend:
			merged.extend(s.Name, ",", value, s.Position)
		case s.Name == pbs.AttrOutputPath || s.Name == pbs.AttrErrorPath:
			if !strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "$") {
				return errorf(StatusUsage, "%s: this job writes its output in place; name no host", Spelling(s))
			}
			merged.set(s.Name, d.pathTemplate(value), s.Position)
		default:
			merged.set(s.Name, value, s.Position)
		}
	}
	if d.has(pbs.AttrErrorPath) && !d.has(pbs.AttrJoinPath) {
		merged.setOrClear(pbs.AttrJoinPath, "", translate.Position{})
	}
	if d.startDir.value != "" {
		merged.set(pbs.AttrStartDir, pbs.Literal(d.startDir.value), translate.Position{})
	}
	job.Submission.Settings = merged.settings
	job.Submission.Findings = append(job.Submission.Findings, d.findings...)
	job.Quiet, job.Block, job.Patience = d.job.Quiet, job.Block || d.job.Block, d.job.Patience
	job.Written.Options = d.job.Written.Options
	job.Written.Variables = append(job.Written.Variables, d.job.Written.Variables...)
	job.Written.AllVariables = job.Written.AllVariables || d.exportAll
	return cmp.Or(d.overrideVariables(job), merged.checkLengths())
}

// overrideVariables puts those of -V below the job's own, and those of -v above.
func (d *draft) overrideVariables(job *Job) (err error) {
	if !d.exportAll && len(d.variables) == 0 {
		return nil
	}
	merged := *d
	for _, entry := range api.Convert[string](job.Submission.Environment) {
		name, value, _ := strings.Cut(entry, "=")
		merged.inherited = append(merged.inherited, variable{name, value})
	}
	job.Submission.Environment, err = merged.environment()
	return err
}

// pathTemplate turns the variables that Torque expands in the path of -o or -e into marks.
func (d *draft) pathTemplate(path string) string {
	var pairs []string
	for name, mark := range map[string]string{
		"PBS_JOBID": pbs.MarkNumber, "PBS_JOBNAME": pbs.MarkName, "PBS_ARRAYID": pbs.MarkIndex, "PBS_QUEUE": pbs.MarkQueue,
		"PBS_O_WORKDIR": pbs.Literal(d.Dir), "PBS_O_HOME": pbs.MarkHome, "HOME": pbs.MarkHome, "USER": pbs.MarkUser,
	} {
		pairs = append(pairs, "$"+name, mark, "${"+name+"}", mark)
	}
	return strings.NewReplacer(pairs...).Replace(pbs.Literal(path))
}
