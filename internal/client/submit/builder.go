package submit

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Builder is the job of a [FrontEnd] while its options are applied.
type Builder struct{ draft *draft }

// NewBuilder returns a job that has no settings.
func NewBuilder(in Invocation, dialect string) *Builder {
	d := newDraft(in)
	d.job.Dialect = dialect
	return &Builder{d}
}

// Set gives an attribute a value. An empty one cancels an earlier one.
func (b *Builder) Set(attribute, value string, at translate.Position) {
	b.draft.setOrClear(attribute, value, at)
}

// SetResource is [Builder.Set] for a resource, in Torque's words.
func (b *Builder) SetResource(name, value string, at translate.Position) {
	b.Set(pbs.ResourcePrefix+name, value, at)
}

// Get returns the zero value for an attribute that is not set.
func (b *Builder) Get(attribute string) api.Setting { return b.draft.get(attribute) }

// Export gives the job a variable. The later of two values wins.
func (b *Builder) Export(name, value string) {
	b.draft.variables = append(b.draft.variables, variable{name, value})
	b.draft.job.Written.Variables = append(b.draft.job.Written.Variables, Variable{Name: name, Value: value})
}

// ExportAll gives the job the submitter's variables, less those that skip names, if it is not nil.
func (b *Builder) ExportAll(skip func(name string) bool) {
	d := b.draft
	d.job.Written.AllVariables = true
	for _, entry := range d.Environ {
		name, value, assigned := strings.Cut(entry, "=")
		if assigned && name != "" && !DescribesJob(name) && (skip == nil || !skip(name)) {
			d.inherited = append(d.inherited, variable{name, value})
			d.variables = slices.DeleteFunc(d.variables, func(v variable) bool { return v.name == name })
		}
	}
}

// Honour records what an option does, for those who ask what would become of the script.
func (b *Builder) Honour(o Option, effect string) {
	honoured := &b.draft.job.Written.Honoured
	if len(*honoured) < maxSettings {
		*honoured = append(*honoured, translate.Finding{
			Level: translate.Exact, Position: o.Position, Subject: o.String(), Reason: effect, Attribute: o.Name,
		})
	}
}

// WordsAt returns the directive that a front end has read at a place in the script, or nothing.
func (j *Job) WordsAt(at translate.Position) string {
	for _, f := range slices.Concat(j.Written.Honoured, j.Submission.Findings) {
		if f.Position == at && at.Line > 0 {
			return f.Subject
		}
	}
	return ""
}

// Note adds a finding about an option that is approximated or ignored.
func (b *Builder) Note(o Option, level translate.Level, why error) {
	f := translate.Finding{Level: level, Position: o.Position, Subject: o.String(), Attribute: o.Name}
	b.draft.addFinding(f.Explain(why))
}

// Finish returns a job that runs the script. The error is an [*Error].
func (b *Builder) Finish(script Script) (*Job, error) {
	if len(script.Text) > pbs.MaxScriptBytes {
		return nil, (&source{name: script.Name}).tooLarge()
	}
	b.draft.job.Submission.Script = api.Text(script.Text)
	script.Name = cmp.Or(script.Name, stdinName)
	b.noteUnreadHeader(script)
	return b.finish(script.Name)
}

// noteUnreadHeader leaves a finding if all that a script asks for is written for another system's command.
func (b *Builder) noteUnreadHeader(script Script) {
	d := b.draft
	isOfScript := func(f translate.Finding) bool { return f.Position.File == script.Name }
	if slices.ContainsFunc(d.job.Written.Honoured, isOfScript) || slices.ContainsFunc(d.findings, isOfScript) {
		return
	}
	dialects := map[string]string{
		"#PBS": pbs.TorqueDialect, "#$": pbs.GridEngineDialect, "#BSUB": pbs.LSFDialect, "#SBATCH": pbs.SlurmDialect,
	}
	number, last := 0, FirstHereDocument(script.Text)
	for line := range bytes.Lines(script.Text) {
		number++
		prefix, _, _ := bytes.Cut(line, []byte(" -"))
		if dialect := dialects[string(prefix)]; dialect != "" && dialect != d.job.Dialect && number <= last {
			o := Option{Name: string(prefix), Position: translate.Position{File: script.Name, Line: number, Column: 1}}
			b.Note(o, translate.Ignored, translate.ForeignDirective.Because("another system's directives are not read").
				Advise("submit with %s=%s qsub", pbs.DialectVariable, dialect))
			return
		}
	}
}

// FinishCommand returns a job that runs a program with arguments. The error is an [*Error].
func (b *Builder) FinishCommand(words []string) (*Job, error) {
	b.draft.job.Submission.Command = api.Convert[api.Text](words)
	return b.finish(stdinName)
}

func (b *Builder) finish(scriptName string) (*Job, error) {
	d := b.draft
	d.job.ScriptName = scriptName
	d.job.Interactive = d.has(pbs.AttrInteractive)
	if !d.has(pbs.AttrJobName) {
		d.set(pbs.AttrJobName, FitName(filepath.Base(scriptName)), translate.Position{})
	}
	d.set(pbs.AttrDialect, d.job.Dialect, translate.Position{})
	return d.seal()
}
