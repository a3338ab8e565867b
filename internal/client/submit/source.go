package submit

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// stdinName names a job that has no script file.
const stdinName = "STDIN"

// source is what the operands stand for: a script, a command, or both in the case of -x.
type source struct {
	name string
	text []byte
	// operands is set unless the script came from standard input.
	operands  []string
	isCommand bool
	// changed is set if the submit filter has changed the text.
	changed bool
}

// shownName is the file of a position in the text.
func (src *source) shownName() string {
	if src.changed {
		return src.name + " (after the submit filter)"
	}
	return src.name
}

// source reads the script, if the command line has one.
func (d *draft) source(operands []getopt.Operand) (*source, error) {
	src := &source{name: stdinName}
	for _, operand := range operands {
		src.operands = append(src.operands, operand.Text)
	}
	switch {
	case len(operands) == 0 && (d.job.Interactive || d.runCommand.letter != 0):
		return src, nil
	case len(operands) == 0 || len(operands) == 1 && operands[0].Text == "-":
		src.operands = nil
		return src, src.read(d.Stdin)
	case d.runCommand.letter != 0:
		src.isCommand = true
		// The command may be a script with directives, and is none the worse if it is not.
		if script := (source{name: operands[0].Text}); d.isRegular(script.name) && script.load(d.Dir) == nil {
			src.name, src.text = script.name, script.text
		}
		return src, nil
	case operands[0].AfterDashes && !d.isScript(src.operands):
		src.isCommand = true
		return src, nil
	case len(operands) > 1:
		return nil, errorf(StatusUsage, "%q follows the script %q; a script's arguments go in -F \"ARGUMENTS\"",
			operands[1].Text, operands[0].Text)
	}
	src.name = operands[0].Text
	return src, src.load(d.Dir)
}

func (d *draft) isRegular(name string) bool {
	info, err := os.Stat(under(d.Dir, name))
	return err == nil && info.Mode().IsRegular()
}

// isScript decides about the words after "--": they start with a script if a shell could not run them as a command.
func (d *draft) isScript(words []string) bool {
	name := words[0]
	switch {
	case !d.isRegular(name) || !strings.Contains(name, "/") && d.findProgram(name) != "":
		return false
	case !isExecutable(under(d.Dir, name)):
		return true
	}
	return len(words) == 1 && !strings.Contains(name, "/") && (&source{name: name}).load(d.Dir) == nil
}

func (src *source) load(dir string) error {
	file, err := os.Open(under(dir, src.name))
	if err != nil {
		return src.unreadable(err)
	}
	defer file.Close()
	return src.read(file)
}

func (src *source) unreadable(err error) error {
	return errorf(StatusScript, "script file '%s' cannot be loaded - %s", src.name, FileCause(err))
}

func (src *source) read(from io.Reader) error {
	if from == nil {
		from = strings.NewReader("")
	}
	content, err := io.ReadAll(io.LimitReader(from, pbs.MaxScriptBytes+1))
	if err != nil {
		return src.unreadable(err)
	}
	if len(content) > pbs.MaxScriptBytes {
		return src.tooLarge()
	}
	src.text = text.Clean(content)
	// A script may carry binary data, but not on its first line.
	if first, _, _ := bytes.Cut(src.text, []byte("\n")); bytes.IndexByte(first, 0) >= 0 {
		return errorf(StatusScript, "%s is not a text file; to run a program, write qsub -- PROGRAM ARGUMENTS", src.name)
	}
	if len(bytes.TrimSpace(src.text)) == 0 {
		return errorf(StatusScript, "the script %s is empty", src.name)
	}
	return nil
}

func (src *source) tooLarge() error {
	return errorf(StatusScript, "the script %s is larger than %d MiB; keep data in a file of its own", src.name,
		pbs.MaxScriptBytes>>20)
}

func directiveError(err error, place func(pbsscript.Position) translate.Position) error {
	bad, ok := errors.AsType[*pbsscript.Error](err)
	switch {
	case !ok:
		return errorf(StatusScript, "%v", err)
	case bad.Option != "":
		return &Error{Status: StatusUsage, Text: bad.Reason, Position: place(bad.Position), Attribute: bad.Option}
	}
	return errorAt(StatusScript, place(bad.Position), "%s", bad.Reason)
}

func explainRemark(kind pbsscript.RemarkKind) translate.Problem {
	switch kind {
	case pbsscript.LateDirective:
		return translate.LateDirective.Because("directives are read only up to the first command").
			Advise("move this line above it")
	case pbsscript.ForeignDirective:
		return translate.ForeignDirective.Because("the directives of another batch system are not read").
			Advise("write #PBS lines")
	case pbsscript.CommentedOption:
		return translate.CommentedOption.Because("Torque obeyed an option behind #, but here it is a comment").
			Advise("move it before the # if it is meant")
	default:
		return translate.StrayWords.Because("these words belong to no option").
			Advise("quote a value that holds blanks, and put # before a comment")
	}
}

// setWork says what the job runs: a script, a command or a shell on the user's terminal.
func (d *draft) setWork(src *source) error {
	if arguments := d.get(pbs.AttrJobArguments); arguments.Value != "" && (d.job.Interactive || src.isCommand) {
		d.ignore(arguments.Position, "-F "+text.Shorten(string(arguments.Value), maxShownValue),
			"the job runs no script; put arguments after the command")
		d.setOrClear(arguments.Name, "", arguments.Position)
	}
	switch {
	case d.job.Interactive:
		return d.setInteractive(src)
	case src.isCommand:
		d.job.Submission.Command = api.Convert[api.Text](d.located(src.operands))
	case len(src.text) > pbs.MaxScriptBytes:
		return src.tooLarge()
	case len(bytes.TrimSpace(src.text)) == 0:
		return errorf(StatusScript, "the submit filter %s printed no script; tell the site's administrator", d.filter)
	default:
		d.job.Submission.Script = api.Text(src.text)
	}
	return nil
}

// located makes the path of a command absolute if it is a file here, because the job starts elsewhere.
func (d *draft) located(words []string) []string {
	if name := words[0]; d.isRegular(name) && (strings.Contains(name, "/") || d.findProgram(name) == "") {
		return append([]string{under(d.Dir, name)}, words[1:]...)
	}
	return words
}

func (d *draft) setInteractive(src *source) error {
	switch {
	case d.runCommand.letter != 0 && len(src.operands) == 0:
		return errorAt(StatusUsage, d.runCommand.at, "-x needs a command, as in qsub -I -x hostname")
	case d.runCommand.letter != 0 || src.isCommand:
		d.set(pbs.AttrInteractiveCommand, d.commandLine(src.operands), translate.Position{})
	case len(src.operands) > 0:
		d.ignore(translate.Position{}, src.name, "an interactive job takes only the directives of a script; add -x to run it")
	}
	if file, ok := d.Stdin.(*os.File); !d.Offline && (!ok || !term.IsTerminal(int(file.Fd()))) {
		return errorf(StatusScript,
			"standard input must be a terminal for an interactive job; to wait for a batch job, use -W block=true")
	}
	d.set(pbs.AttrInteractive, "True", translate.Position{})
	d.set(pbs.AttrRerunable, "False", translate.Position{})
	return nil
}

// commandLine returns the operands of -x for a shell. A single one that names no file is a command line already.
func (d *draft) commandLine(words []string) string {
	if len(words) == 1 && !d.isRegular(words[0]) {
		return words[0]
	}
	words = d.located(words)
	if strings.HasPrefix(words[0], "/") && d.isRegular(words[0]) && !isExecutable(words[0]) {
		return `"$SHELL" ` + shellword.Join(words...)
	}
	return shellword.Join(words...)
}
