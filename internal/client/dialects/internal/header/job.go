// Package header is what the front ends share that read only a header: a [Job] to apply directives to, an [Outcome]
// for each, and the readers of the values that several systems write alike.
package header

import (
	"fmt"
	"strings"
	"sync"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Outcome is what becomes of one directive.
type Outcome struct {
	level translate.Level
	why   translate.Problem
}

// Exact says what a directive does.
func Exact(effect string) Outcome { return Outcome{translate.Exact, translate.Problem{Why: effect}} }

// Approximate says how the job differs from what a directive asks for.
func Approximate(format string, args ...any) Outcome {
	return Outcome{translate.Approximated, translate.Reinterpreted.Because(format, args...)}
}

// Ignore is only for a directive that cannot change the job's result.
func Ignore(why string) Outcome {
	return Outcome{translate.Ignored, translate.NoEffect.Because("%s", why)}
}

// Refuse gives the cause, and the way out.
func Refuse(format string, args ...any) Outcome {
	return Outcome{translate.Refused, translate.NotHonoured.Because(format, args...)}
}

// IsRefusal reports whether the directive is refused.
func (o Outcome) IsRefusal() bool { return o.level == translate.Refused }

// Unless returns a refusal for err, or else the outcome.
func (o Outcome) Unless(err error) Outcome {
	if err != nil {
		return Refuse("%v", err)
	}
	return o
}

// Job is one job while its directives are applied.
type Job struct {
	*submit.Builder
	In     submit.Invocation
	Layout Layout
	// variables are entries of the attribute start_variables.
	variables []string
}

// New returns a job that opens its own output files, empties them first, and sends no mail.
func New(in submit.Invocation, dialect string) *Job {
	j := &Job{Builder: submit.NewBuilder(in, dialect), In: in}
	j.Default(pbs.AttrLaunch, pbs.DirectLaunch)
	j.Default(pbs.AttrReplaceFiles, "oe")
	j.Default(pbs.AttrMailPoints, "n")
	return j
}

// Default sets an attribute that no directive has asked for.
func (j *Job) Default(attribute, value string) { j.Set(attribute, value, translate.Position{}) }

// Record keeps the outcome of a directive, or returns it as a [*submit.Error] if it is a refusal.
func (j *Job) Record(o submit.Option, outcome Outcome) error {
	switch outcome.level {
	case translate.Refused:
		return o.Refuse(submit.StatusUsage, "%v", outcome.why)
	case translate.Exact:
		j.Honour(o, outcome.why.Why)
	default:
		j.Note(o, outcome.level, outcome.why)
	}
	return nil
}

var submittersUmask = sync.OnceValue(func() int {
	const private = 0o077
	mask := syscall.Umask(private)
	syscall.Umask(mask)
	return mask
})

// KeepUmask gives the job the submitter's umask.
func (j *Job) KeepUmask() {
	if !j.In.Offline {
		j.Default(pbs.AttrUmask, fmt.Sprintf("%04o", submittersUmask()))
	}
}

// Define gives the job a variable whose template is filled in when it starts. It must hold no semicolon.
func (j *Job) Define(name, template string) {
	j.variables = append(j.variables, name+"="+template)
	j.Default(pbs.AttrStartVariables, strings.Join(j.variables, ";"))
}

// Assign gives the job a variable of the user's, whose value may hold marks.
func (j *Job) Assign(name, template string) error {
	value, isPlain := Plain(template)
	switch {
	case name == "" || strings.ContainsAny(name, " \t%"):
		return fmt.Errorf("%.80q is no name of a variable", name)
	case isPlain:
		j.Export(name, value)
	case strings.Contains(template, ";"):
		return fmt.Errorf("the value of %.80s cannot hold both a semicolon and a job's number", name)
	default:
		j.Define(name, template)
	}
	return nil
}

// Inherit passes on one of the submitter's variables, if it is set.
func (j *Job) Inherit(name string) {
	if value, set := j.In.LookupEnv(name); set {
		j.Export(name, value)
	}
}

// Folder returns the template of a folder that the submitter gave.
func (j *Job) Folder(template string) string { return pbs.Anchored(template, pbs.Literal(j.In.Dir)) }

// Finish lays out the job's cores and memory, and returns the job that runs the script.
func (j *Job) Finish(script submit.Script) (*submit.Job, error) {
	if err := j.layOut(); err != nil {
		return nil, err
	}
	return j.Builder.Finish(script)
}
