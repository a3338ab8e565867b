package preview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/sbatch"
	"github.com/pbsgate/pbsgate/translate"
)

// directives gives findings to the options other than resources.
type directives struct {
	job      *submit.Job
	settings *pbs.Settings
	slurm    *translate.SlurmJob
	// remarks is nil unless the findings speak of a script for sbatch.
	remarks  map[string]sbatch.Remark
	findings []translate.Finding
}

func (d *directives) given(name string) (translate.Position, bool) {
	i := slices.IndexFunc(d.job.Submission.Settings, func(s api.Setting) bool { return s.Name == name })
	if i < 0 {
		return translate.Position{}, false
	}
	return d.job.Submission.Settings[i].Position, true
}

// complete returns the findings for the resources, qsub's own, and one for each option that has none yet.
func (d *directives) complete(parsed, translated []translate.Finding) []translate.Finding {
	d.findings = append([]translate.Finding{},
		slices.Concat(d.job.Submission.Findings, d.settings.Inert(d.given), parsed, translated)...)
	d.placeAccountAndPriority()
	if d.remarks != nil {
		d.remarkOnScript()
	}
	for _, s := range d.job.Submission.Settings {
		if isOption(d.job, s) {
			d.addUnlessCovered(d.describe(s))
		}
	}
	requests, _ := submit.ReadDependencies(&d.job.Submission) // Reading the settings has refused a bad one.
	for _, request := range requests {
		f := d.describe(api.Setting{Name: pbs.AttrDepend, Position: request.Position})
		f.Subject = request.Subject
		d.findings = append(d.findings, f)
	}
	for _, o := range d.job.Written.Options {
		d.addUnlessCovered(d.describeOption(o))
	}
	return d.findings
}

// isOption reports whether a setting comes from an option that is no resource.
func isOption(job *submit.Job, s api.Setting) bool {
	switch s.Name {
	case pbs.AttrWorkDir, pbs.AttrSubmitArgs, pbs.AttrDialect, pbs.AttrDepend, pbs.AttrExtensions, pbs.AttrTasks,
		pbs.AttrInteractiveCommand, pbs.AttrInteractive:
		return false
	case pbs.AttrJobName:
		return s.Position.Line > 0
	case pbs.AttrRerunable:
		return !job.Interactive
	}
	return !strings.HasPrefix(s.Name, pbs.ResourcePrefix)
}

func (d *directives) placeAccountAndPriority() {
	for i := range d.findings {
		f := &d.findings[i]
		switch {
		case f.Position.Line > 0:
		case f.Attribute == translate.PriorityAttribute:
			f.Position, _ = d.given(f.Attribute)
		case f.Attribute == translate.AccountAttribute && d.settings.Account != "":
			f.Position, _ = d.given(f.Attribute)
		case f.Attribute == translate.AccountAttribute && d.settings.ProxyUser == d.settings.Project:
			f.Position, _ = d.given(pbs.AttrProxyUser)
			f.Attribute, f.Subject = pbs.AttrProxyUser, "-P "+d.settings.Project
		case f.Attribute == translate.AccountAttribute:
			f.Position, _ = d.given(pbs.AttrProject)
			f.Attribute, f.Subject = pbs.AttrProject, "-W project="+d.settings.Project
		}
	}
}

// remarkOnScript adds what concerns the script for sbatch as a whole, and corrects what qsub said of -v: that script
// takes a variable from the environment of sbatch, not from this one.
func (d *directives) remarkOnScript() {
	if r, found := d.remarks[""]; found {
		d.findings = append(d.findings, translate.Finding{Level: r.Level, Subject: d.job.ScriptName, Reason: r.Reason})
	}
	for _, v := range d.job.Written.Variables {
		if !jobenv.IsShellName(v.Name) && !v.Inherited {
			d.findings = append(d.findings, translate.Finding{
				Level: translate.Ignored, Subject: "-v " + v.Name, Reason: "a shell cannot set a variable of that name",
				Attribute: "-v", Word: v.Name,
			})
		}
	}
	d.forgetInherited()
}

// forgetInherited drops what qsub said of the variables that -v takes from an environment other than this one.
func (d *directives) forgetInherited() {
	inherited := map[string]bool{}
	for _, v := range d.job.Written.Variables {
		if jobenv.IsShellName(v.Name) {
			inherited[v.Name] = v.Inherited
		}
	}
	d.findings = slices.DeleteFunc(d.findings, func(f translate.Finding) bool {
		return f.Attribute == "-v" && inherited[f.Word]
	})
}

// addUnlessCovered adds f unless another finding speaks of its option. A refusal is always added.
func (d *directives) addUnlessCovered(f translate.Finding) {
	covered := slices.ContainsFunc(d.findings, func(old translate.Finding) bool {
		return old.Position == f.Position && old.Attribute == f.Attribute
	})
	if !covered || f.Level == translate.Refused {
		d.findings = append(d.findings, f)
	}
}

func (d *directives) describe(s api.Setting) translate.Finding {
	f := translate.Finding{Level: translate.Exact, Position: s.Position, Subject: submit.Spelling(s), Attribute: s.Name}
	if r, found := d.remarks[s.Name]; found {
		f.Level, f.Reason = r.Level, r.Reason
		return f
	}
	switch s.Name {
	case pbs.AttrJobName:
		f.Reason = "becomes --job-name"
	case pbs.AttrNodeExclusive:
		f.Reason = "becomes --exclusive"
	case pbs.AttrQueue:
		f.Reason = "becomes --partition=" + d.slurm.Partition
		if d.slurm.Partition == "" {
			f.Level = translate.Approximated
			f.Reason = "the site binds each queue to a partition; give --partition or --backend, or else Slurm's default one " +
				"applies"
		}
	case pbs.AttrServer:
		f.Level, f.Reason = translate.Approximated, "the job goes to the server that qsub talks to"
	case pbs.AttrProxyUser, pbs.AttrProject:
		f.Reason = "the job runs as that user, if a manager submits it"
		if d.settings.Project != "" && d.settings.Account != "" {
			f.Level, f.Reason = translate.Ignored, "-A gives the account"
		} else if d.settings.Project != "" {
			f.Reason = "the job's project"
		}
	case pbs.AttrUserList:
		f.Reason = "the server accepts the job only from that user"
	case pbs.AttrCheckpoint, pbs.AttrFaultTolerant, pbs.AttrPriority:
		f.Reason = "this is the default"
	case pbs.AttrOutputPath, pbs.AttrErrorPath, pbs.AttrJoinPath, pbs.AttrKeepFiles, pbs.AttrRemoveFiles,
		pbs.AttrShellPathList, pbs.AttrJobArguments, pbs.AttrStageIn, pbs.AttrStageOut, pbs.AttrUmask, pbs.AttrGroupList:
		f.Reason = "the job's wrapper sees to it"
		if d.remarks != nil && (s.Name == pbs.AttrJoinPath || s.Name == pbs.AttrKeepFiles) {
			f.Reason = "the names of the output files follow from it"
		}
	default:
		f.Reason = "the gateway sees to it"
		if d.remarks != nil {
			f.Reason = "the #SBATCH lines follow from it"
		}
	}
	return f
}

// describeOption covers an option that sets no attribute.
func (d *directives) describeOption(o translate.Resource) translate.Finding {
	const longest = 80
	o.Value = text.Shorten(o.Value, longest)
	reason := map[string]string{
		"-d": "the script starts there", "-w": "becomes PBS_O_WORKDIR", "-v": "the job gets these variables",
		"-V": "the job gets the submitter's variables", "-I": "the job gets qsub's terminal", "-D": "becomes PBS_O_ROOTDIR",
	}[o.Name]
	f := translate.Finding{
		Level: translate.Exact, Position: o.Position, Subject: strings.TrimSpace(o.Name + " " + o.Value),
		Reason: cmp.Or(reason, "it concerns only qsub"), Attribute: o.Name,
	}
	if d.remarks != nil && (reason == "" || o.Name == "-I" || o.Name == "-D") {
		f.Level, f.Reason = translate.Ignored, "it concerns only qsub"
	}
	return f
}
