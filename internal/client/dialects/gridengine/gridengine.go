// Package gridengine is the front end for Grid Engine. It reads #$ lines, sge_request files and the command lines of
// qsub and qalter into neutral settings, and adds Grid Engine's defaults and variables. [FrontEnd] serves the other
// dialects and the tools; [Prepare] and [PrepareChange] serve Grid Engine's own commands, which also ask a [Site].
package gridengine

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// FrontEnd returns the row for the table of dialects.
func FrontEnd() submit.FrontEnd {
	return submit.FrontEnd{
		Name: pbs.GridEngineDialect, Title: "Grid Engine", Recognise: recognise,
		Read: func(in submit.Invocation, script submit.Script) ([]*submit.Job, error) {
			return forOthers(readHeader(in, script))
		},
		Prepare: func(in submit.Invocation) ([]*submit.Job, error) { return forOthers(prepare(in, false)) },
		Options: []string{
			"-cwd", "-wd", "-pe", "-hold_jid", "-hold_jid_ad", "-tc", "-sync", "-terse", "-notify", "-shell", "-hard", "-soft",
			"-clear", "-now", "-binding", "-verify", "-help", "-b y", "-b n", "-R y", "-R n",
		},
	}
}

// Submission is a job, and what qsub is to do about it.
type Submission struct {
	*submit.Job
	Manner
	Name string
	// Tasks is nil unless the job is an array.
	Tasks *Range
	// Warnings are lines for standard output, ahead of the answer.
	Warnings []string

	given map[string]submit.Option
}

// forOthers hands a job to a command that knows nothing of its manner.
func forOthers(s *Submission, err error) ([]*submit.Job, error) {
	switch {
	case err != nil:
		return nil, neutral(err)
	case s.Now:
		err = rejectf(s.given["-now"], "only Grid Engine's qsub can refuse a job that would wait")
	case s.Verify || s.Validation == "v" || s.Validation == "p":
		o := s.given["-w"]
		if s.Verify {
			o = s.given["-verify"]
		}
		err = rejectf(o, "this asks for a check in place of a job").advise("leave it out")
	default:
		s.Block = s.Sync
		return []*submit.Job{s.Job}, nil
	}
	return nil, neutral(err)
}

// recognise finds the first #$ line that starts with one of qsub's options, even if its dash will be refused.
func recognise(script []byte) (line int, found bool) {
	if !bytes.Contains(script, []byte(directivePrefix)) {
		return 0, false
	}
	for text := range bytes.Lines(script) {
		line++
		rest, isDirective := bytes.CutPrefix(text, []byte(directivePrefix))
		if !isDirective {
			continue
		}
		for first := range bytes.FieldsSeq(rest) {
			if _, known := table()[getopt.WithHyphen(string(first))]; known {
				return line, true
			}
			break
		}
	}
	return 0, false
}

func readHeader(in submit.Invocation, script submit.Script) (*Submission, error) {
	d := newDraft(in, NewSite(in.Server))
	reader := optionReader{Invocation: in, values: qsubValues, allowsProse: true}
	options, run, err := reader.lines(script, directivePrefix)
	if err != nil {
		return nil, err
	}
	if _, err := d.apply(options); err != nil {
		return nil, err
	}
	for _, line := range reader.skipped {
		d.note(line, translate.Ignored, translate.StrayWords.Because("the line starts with no option, so it is a comment"))
	}
	script.Text = run
	return d.finish(script, []string{script.Name}, false)
}

// Prepare reads the files of defaults, the script's directives and qsub's command line, each overriding those before.
// A refusal is an [*Error], a [*submit.Error] or, if the server could not be asked, a [*pbs.Error].
func Prepare(in submit.Invocation) (*Submission, error) { return prepare(in, true) }

// prepare is strict for qsub itself, which refuses a name that the user has not chosen, as Grid Engine does.
func prepare(in submit.Invocation, strict bool) (*Submission, error) {
	d := newDraft(in, NewSite(in.Server))
	commandLine, rest, err := d.reader().words(submit.CommandWords(in.Args))
	if err != nil {
		return nil, err
	}
	var operands []string
	for i, word := range rest {
		if i > 0 || word.Text != "--" {
			operands = append(operands, word.Text)
		}
	}
	var defaults [][]submit.Option
	for _, file := range d.defaultFiles() {
		options, err := d.reader().file(file)
		if err != nil {
			return nil, err
		}
		defaults = append(defaults, options)
	}
	// A trial run finds -b and -C, and refuses a bad command line before qsub waits for a script on standard input.
	if _, err := d.applyAll(defaults, commandLine); err != nil {
		return nil, err
	}
	var script submit.Script
	var directives []submit.Option
	if !d.words.Binary {
		if script, directives, err = d.readScript(operands); err != nil {
			return nil, err
		}
	}
	warnings, err := d.applyAll(defaults, directives, commandLine)
	if err != nil {
		return nil, err
	}
	s, err := d.finish(script, operands, strict)
	if err == nil {
		s.Warnings = warnings
	}
	return s, err
}

func (d *draft) reader() *optionReader {
	return &optionReader{Invocation: d.Invocation, values: qsubValues}
}

// applyAll starts afresh. The queues of the files of defaults add up, and those of a stronger source replace them.
func (d *draft) applyAll(defaults [][]submit.Option, stronger ...[]submit.Option) (warnings []string, err error) {
	d.clear()
	for i, options := range slices.Concat(defaults, stronger) {
		if i >= len(defaults) {
			d.words.Hard.queuesYield, d.words.Soft.queuesYield = true, true
		}
		more, err := d.apply(options)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
	}
	return warnings, nil
}

func (d *draft) readScript(operands []string) (script submit.Script, directives []submit.Option, err error) {
	var name string
	if len(operands) > 0 {
		name = operands[0]
	}
	if script, err = d.loadScript(name); err != nil {
		return script, nil, err
	}
	prefix := directivePrefix
	if o, given := d.given["-C"]; given {
		prefix = o.Value()
	}
	if prefix != "" {
		directives, script.Text, err = d.reader().lines(script, prefix)
	}
	return script, directives, err
}

// finish makes the job. The operands are the script's name and arguments, or the words of -b y.
func (d *draft) finish(script submit.Script, operands []string, strict bool) (*Submission, error) {
	d.words.Script = api.Text(script.Name)
	if d.words.Binary {
		if len(operands) == 0 || strings.TrimSpace(operands[0]) == "" {
			return nil, refusef(StatusUsage, d.given["-b"], "command required for a binary job")
		}
		// Others can read the words, so the program's arguments stay out of them.
		d.words.Script = api.Text(strings.Fields(operands[0])[0])
	}
	if err := d.settleName(strict); err != nil {
		return nil, err
	}
	if err := d.settle(); err != nil {
		return nil, err
	}
	d.settleLaunch()
	d.settleStartVariables(d.has(pbs.AttrAccountName))
	if !d.words.Binary {
		d.settleShell(script.Text)
		if len(operands) > 1 {
			d.set(submit.Option{}, pbs.AttrJobArguments, shellword.Join(operands[1:]...))
		}
	}
	if strict && cmp.Or(d.Validation, "n") == "n" && !d.Now {
		d.set(submit.Option{}, pbs.AttrWaitForNodes, pbs.FormatBool(true))
	}
	d.set(submit.Option{}, pbs.AttrDialectWords, d.words.encode())
	s := &Submission{Manner: d.Manner, Name: d.get(pbs.AttrJobName), Tasks: d.tasks, given: d.given}
	var err error
	if d.words.Binary {
		s.Job, err = d.build().FinishCommand(d.command(operands))
	} else {
		s.Job, err = d.build().Finish(script)
	}
	return s, err
}

func (d *draft) settleName(strict bool) error {
	o, named := d.given["-N"]
	if !named {
		d.set(o, pbs.AttrJobName, submit.FitName(filepath.Base(string(d.words.Script))))
	}
	if refusal := checkName(o, d.get(pbs.AttrJobName)); refusal != nil && (named || strict) {
		return refusal
	}
	return nil
}

func (d *draft) build() *submit.Builder {
	b := submit.NewBuilder(d.Invocation, pbs.GridEngineDialect)
	for _, s := range d.settings {
		b.Set(s.Name, string(s.Value), s.Position)
	}
	slices.SortStableFunc(d.remarks, func(a, b remark) int {
		return cmp.Compare(a.option.Position.Line, b.option.Position.Line)
	})
	noted := map[string]bool{}
	for _, r := range d.remarks {
		// Of an option that is noted, that is all there is to say.
		if key := r.option.Position.String() + r.option.String(); r.level != translate.Exact {
			noted[key] = true
			b.Note(r.option, r.level, r.why)
		} else if !noted[key] {
			b.Honour(r.option, r.effect)
		}
	}
	d.export(b)
	return b
}
