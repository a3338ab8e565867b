// Package submit turns a qsub command line, with the script that it names, into a submission for the server, and a
// qalter command line into an action. It checks what Torque's qsub checks before it connects; whether resources
// exist and their values are good is for the server to say. Start with [Prepare].
package submit

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// Torque's exit statuses for what qsub refuses by itself.
const (
	StatusScript   = 1
	StatusUsage    = 2
	StatusConflict = 4
)

// Invocation is a command line and what surrounds it.
type Invocation struct {
	// Args are without the command's name.
	Args  []string
	Stdin io.Reader
	// Stderr gets what the submit filter prints.
	Stderr  io.Writer
	Environ []string
	// Dir is the absolute path of the current folder.
	Dir string
	// ConfigFile is the site's torque.cfg, which need not exist. It is empty for none.
	ConfigFile string
	// Offline is for a job that will not be run: its folders need not exist, and -I needs no terminal.
	Offline bool
	// Moab is for msub, which reads #MSUB lines along with the #PBS lines. qsub reads them only where there is no #PBS
	// line.
	Moab bool
	// Server is nil if there is none to ask.
	Server Server
}

// Job is a submission, and the options that concern only the command.
type Job struct {
	Submission api.Submission
	// ScriptName is the script's path as it was given, or "STDIN".
	ScriptName                string
	Quiet, Block, Interactive bool
	// Patience is how long to keep trying the server. It is zero if neither the user nor the site said.
	Patience time.Duration
	Written  Written
	// Dialect is that of the front end which made the job. It is empty for PBS.
	Dialect string
	After   []Step
	// SharesNumber makes [pbs.MarkNumber] stand for the number of the script's first job.
	SharesNumber bool
}

// Written is what the options said, where the submission has only what followed from it here and now.
type Written struct {
	// Lists has each -L and -W x, which the submission joins into two settings.
	Lists []translate.Resource
	// Options has those that set no attribute, each named like "-d". Of a repeated one other than -v it has the last.
	Options []translate.Resource
	// Variables are those of -v.
	Variables []Variable
	// Relative has the paths, as submitted, that were given relative to the folder of submission.
	Relative []string
	// Honoured has a finding for each option that a front end carries out exactly.
	Honoured []translate.Finding
	// AllVariables is set if a front end passes on the submitter's variables.
	AllVariables bool
}

// Variable is one entry of -v.
type Variable struct {
	Name, Value string
	// Inherited is set for a name without a value, which takes the submitter's.
	Inherited bool
}

// Has reports whether an option that sets no attribute, such as "-V", was given.
func (w *Written) Has(option string) bool {
	return slices.ContainsFunc(w.Options, func(o translate.Resource) bool { return o.Name == option })
}

// Error is a refusal with its exit status. Text is without the command's name, and may have several lines.
type Error struct {
	Status int
	// Text says what is wrong, without the place.
	Text     string
	Position translate.Position
	// Subject is the user's words, if Text starts with them and a colon.
	Subject string
	// Attribute is the attribute or the option, such as "-j", that is refused. It is empty if no single one is.
	Attribute string
	// Dialect is that of the front end which refuses. It is empty for PBS.
	Dialect string
}

func (e *Error) Error() string {
	if place := e.Position.String(); place != "" {
		return place + ": " + e.Text
	}
	return e.Text
}

func errorAt(status int, at translate.Position, format string, args ...any) *Error {
	return &Error{Status: status, Text: fmt.Sprintf(format, args...), Position: at}
}

func errorf(status int, format string, args ...any) *Error {
	return errorAt(status, translate.Position{}, format, args...)
}

// Prepare reads the site's defaults, the script's directives and the command line, each overriding the one before.
// It reads no other system's header. The error is an [*Error].
func Prepare(in Invocation) (*Job, error) {
	jobs, err := Choice{}.Prepare(in)
	if err != nil {
		return nil, err
	}
	return jobs[0], nil
}

// Prepare is like the function of that name. But if the script has another system's header and no #PBS line, and the
// command line asks for no resources or array, that system's front end makes the jobs.
func (c Choice) Prepare(in Invocation) ([]*Job, error) {
	if err := c.CheckOptions(in.Args); err != nil {
		return nil, err
	}
	options, operands, err := getopt.Parse(pbsscript.OptionSpec, in.Args)
	if err != nil {
		return nil, errorf(StatusUsage, "%v", err)
	}
	// A trial run refuses a bad command line before qsub waits for a script on its standard input.
	trial := newDraft(in)
	if err := pbs.CheckDialect(trial.getenv(pbs.DialectVariable)); err != nil {
		return nil, errorf(StatusUsage, "%v", err)
	}
	if err := trial.applyCommandLine(options); err != nil {
		return nil, err
	}
	d := newDraft(in)
	if err := d.readConfig(); err != nil {
		return nil, err
	}
	src, err := trial.source(operands)
	if err != nil {
		return nil, err
	}
	if err := d.filterScript(src); err != nil {
		return nil, err
	}
	headers, why := c.Headers(src.text), trial.keepsToPBS(options, src)
	if f, isForeign := c.reader(src.text, headers); isForeign && why == "" {
		others := slices.DeleteFunc(headers, func(h Header) bool { return h.Name == f.Name })
		return d.readForeign(f, src, options, others)
	}
	if len(headers) == 0 && !hasPBSLine(src.text) {
		headers, why = c.lateHeaders(src.text), "they stand below the first command"
	}
	if trial.prefix == pbsscript.DefaultPrefix {
		d.findings = append(d.findings, passedOver(src, headers, cmp.Or(why, "the script has #PBS lines"))...)
	}
	if err := d.applyScript(src, trial.prefix); err != nil {
		return nil, err
	}
	if err := d.applyCommandLine(options); err != nil {
		return nil, err
	}
	job, err := d.finish(src)
	if err != nil {
		return nil, err
	}
	return []*Job{job}, nil
}

func (d *draft) applyCommandLine(options []getopt.Option) error {
	for _, o := range options {
		if err := d.apply(option{letter: o.Letter, value: o.Value}); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) filterScript(src *source) error {
	if d.filter == "" {
		return nil
	}
	filtered, err := d.runFilter(src.text)
	src.changed = string(filtered) != string(src.text)
	src.text = filtered
	return err
}

// applyScript applies the directives, and leaves the text to run in src.
func (d *draft) applyScript(src *source, prefix string) error {
	place := func(p pbsscript.Position) translate.Position { return Place(src.shownName(), p) }
	script, err := d.parseScript(src.text, prefix)
	if err != nil {
		return directiveError(err, place)
	}
	src.text = script.Text
	for _, o := range script.Options {
		if err := d.apply(option{letter: o.Letter, value: o.Value, at: place(o.Position)}); err != nil {
			return err
		}
	}
	for _, r := range script.Remarks {
		if r.Kind == pbsscript.StrayWords && isDecisive(r, script.Options) {
			const form = "%q belongs to no option, and would change when, how often or where the job runs; " +
				"join it to its value without blanks, or put # before a comment"
			return errorAt(StatusUsage, place(r.Position), form, r.Text)
		}
		isTold := func(f translate.Finding) bool { return f.Cause == translate.ForeignDirective }
		if r.Kind != pbsscript.ForeignDirective || !slices.ContainsFunc(d.findings, isTold) {
			f := translate.Finding{Level: translate.Ignored, Position: place(r.Position), Subject: r.Text}
			d.addFinding(f.Explain(explainRemark(r.Kind)))
		}
	}
	for _, r := range script.Foreign {
		// Those for Slurm and the like are for another cluster.
		if strings.HasPrefix(r.Text, moabPrefix) {
			d.unread = append(d.unread, unreadLine{r.Text, place(r.Position)})
		}
	}
	return nil
}

// newKey returns 128 random bits. A key must be unlike its user's others, but is no secret. The kernel seeds this
// generator for each process, and it costs far less to start than crypto/rand.
func newKey() string {
	return strconv.FormatUint(rand.Uint64(), 36) + "-" + strconv.FormatUint(rand.Uint64(), 36)
}

// finish checks what depends on several options, and adds what follows from them.
func (d *draft) finish(src *source) (*Job, error) {
	job := &d.job
	job.ScriptName = src.name
	setWork := func() error { return d.setWork(src) }
	for _, step := range []func() error{d.checkCombinations, d.checkUnread, d.checkResources, d.checkFolders, setWork} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	d.noteOutput()
	if !d.has(pbs.AttrJobName) {
		d.set(pbs.AttrJobName, FitName(filepath.Base(src.name)), translate.Position{})
	}
	// Another system's dialect is not this job's.
	if dialect := pbs.DialectNamed(d.getenv(pbs.DialectVariable)); dialect != "" && pbs.IsPBS(dialect) {
		d.set(pbs.AttrDialect, dialect, translate.Position{})
	}
	d.addMoabArrayRange()
	return d.seal()
}

// seal adds what the jobs of every dialect have, and checks the limits.
func (d *draft) seal() (*Job, error) {
	job := &d.job
	d.set(pbs.AttrWorkDir, d.submitDir(), translate.Position{})
	if len(d.Args) > 0 {
		d.set(pbs.AttrSubmitArgs, text.Shorten(strings.Join(d.Args, " "), maxShownArgs), translate.Position{})
	}
	environment, err := d.environment()
	if err := cmp.Or(err, d.checkLengths()); err != nil {
		return nil, err
	}
	job.Written.Lists = append(job.Written.Lists, d.tasks...)
	job.Submission.Key = newKey()
	job.Submission.Settings = d.settings
	job.Submission.Environment = environment
	job.Submission.Findings = d.findings
	return job, nil
}
