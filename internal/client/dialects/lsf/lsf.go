// Package lsf is the front end for LSF. It reads #BSUB lines and bsub's command line into neutral settings, and adds
// LSF's defaults and variables. [FrontEnd] serves the other dialects and the tools, and [Prepare] serves bsub.
package lsf

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// FrontEnd returns the row for the table of dialects.
func FrontEnd() submit.FrontEnd {
	alone := func(s *Submission, err error) ([]*submit.Job, error) {
		if err != nil {
			return nil, err
		}
		return []*submit.Job{s.Job}, nil
	}
	return submit.FrontEnd{
		Name: pbs.LSFDialect, Title: "LSF", Recognise: recognise,
		Read: func(in submit.Invocation, script submit.Script) ([]*submit.Job, error) {
			return alone(read(in, script))
		},
		Prepare: func(in submit.Invocation) ([]*submit.Job, error) { return alone(Prepare(in)) },
	}
}

// Submission is a job, and what bsub needs for its answers.
type Submission struct {
	*submit.Job
	// Queue is empty for the default queue.
	Queue string
	// Terminal is set if an interactive job wants one.
	Terminal bool
	// Parents are the jobs that -w names by their ids.
	Parents []pbs.ID
}

// Error is a refusal for which LSF has words of its own, which tools match.
type Error struct {
	Refusal *submit.Error
	Words   string
	// Complete is set if the words say all that the refusal does, but for its place.
	Complete bool
}

func (e *Error) Error() string { return e.Refusal.Error() }

func (e *Error) Unwrap() error { return e.Refusal }

// job is a job while its options are applied.
type job struct {
	*header.Job
	site *siteinfo.Site
	// given has the option that counts, under the first name of its row.
	given map[string]submit.Option
	words Words
	// phrase is what LSF would say of the option that is being refused.
	phrase Error

	indexes pbs.IndexSet
	parents []pbs.ID
	needs
}

func newJob(in submit.Invocation) *job {
	j := &job{Job: header.New(in, pbs.LSFDialect), site: siteinfo.New(in.Server), given: map[string]submit.Option{}}
	j.least, j.most, j.coresEach = 1, 1, 1
	return j
}

func (j *job) has(name string) bool { return j.given[name].Name != "" }

func (j *job) getenv(name string) string {
	value, _ := j.In.LookupEnv(name)
	return value
}

// record is [header.Job.Record] with LSF's words. A refusal means nothing if the site could not be learnt.
func (j *job) record(o submit.Option, outcome header.Outcome) error {
	err := j.Record(o, outcome)
	if refusal, refused := errors.AsType[*submit.Error](err); refused && j.phrase.Words != "" {
		err = &Error{refusal, j.phrase.Words, j.phrase.Complete}
	}
	return cmp.Or(j.site.Err(), err)
}

func read(in submit.Invocation, script submit.Script) (*Submission, error) {
	j := newJob(in)
	directives, err := j.directives(&script)
	if err != nil {
		return nil, err
	}
	if o := slices.IndexFunc(directives, func(o submit.Option) bool { return keyOf(o) == "-I" }); o >= 0 {
		return nil, j.record(directives[o], header.Refuse("submit an interactive job with bsub"))
	}
	return j.finish(directives, nil, work{script: script, title: path.Base(script.Name)})
}

// Prepare reads bsub's command line, and the script that it names or that is on standard input. A refusal is an
// [*Error], a [*submit.Error] or, if the server could not be asked, a [*pbs.Error].
func Prepare(in submit.Invocation) (*Submission, error) {
	commandLine, operands, err := parseCommandLine(in.Args, optionTable())
	if err != nil {
		return nil, err
	}
	j := newJob(in)
	w, err := j.findWork(operands)
	if err != nil {
		return nil, err
	}
	var directives []submit.Option
	if w.isScript() {
		if directives, err = j.directives(&w.script); err != nil {
			return nil, err
		}
	}
	return j.finish(directives, commandLine, w)
}

func parseCommandLine(args []string, table submit.OptionTable) (options []submit.Option, operands []string, err error) {
	options, rest, err := table.Parse(submit.CommandWords(args))
	if bad, ok := errors.AsType[*submit.OptionError](err); ok {
		return nil, nil, bad.Refusal(submit.StatusUsage)
	}
	for i, word := range rest {
		if i > 0 || word.Text != "--" {
			operands = append(operands, word.Text)
		}
	}
	return options, operands, nil
}

// apply carries out the last option of each kind, and every -R.
func (j *job) apply(options []submit.Option) error {
	for _, o := range options {
		j.given[keyOf(o)] = o
	}
	last := map[string]int{}
	for i, o := range options {
		last[keyOf(o)] = i
	}
	for i, o := range options {
		row, _ := table().Find(o.Name)
		switch {
		case o.Name != "-R" && last[keyOf(o)] != i:
			j.Note(o, translate.Ignored, translate.Overridden.Because("%v takes its place", j.given[keyOf(o)]))
		case row.Apply != nil:
			if err := j.record(o, row.Apply(j, o)); err != nil {
				return err
			}
		}
	}
	isOther := func(o submit.Option) bool { return o.Name != "-R" }
	return j.readRequirements(slices.DeleteFunc(slices.Clone(options), isOther))
}

func (j *job) finish(directives, commandLine []submit.Option, w work) (*Submission, error) {
	j.setDefaults()
	if err := j.apply(slices.Concat(directives, commandLine)); err != nil {
		return nil, err
	}
	for _, settle := range []func() error{j.settleNeeds, j.settleHosts, j.settleDependencies} {
		if err := settle(); err != nil {
			return nil, err
		}
	}
	j.settleName(w)
	j.settleFiles()
	j.settleVariables()
	j.Default(pbs.AttrDialectWords, j.words.encode())
	made, err := j.launch(w)
	if err := cmp.Or(j.site.Err(), err); err != nil {
		return nil, err
	}
	made.Block = j.has("-K")
	// A tool that killed job 0 would kill all of the user's.
	made.Submission.SkipZero = true
	return &Submission{
		Job: made, Queue: string(j.Get(pbs.AttrQueue).Value), Parents: j.parents,
		Terminal: j.has("-I") && j.given["-I"].Name != "-I",
	}, nil
}
