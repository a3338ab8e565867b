package lsf

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	prefix = "#BSUB"
	// spacedPrefix counts only in a script that has no other, since it is also a way to comment a directive out.
	spacedPrefix = "# BSUB"
)

// work is what a job runs: a script with its arguments, or a line for a shell.
type work struct {
	script    submit.Script
	arguments string
	line      string
	// title is the default name. Without one, the script's commands are.
	title string
}

func (w work) isScript() bool { return w.line == "" }

func recognise(script []byte) (line int, found bool) {
	line = firstDirective(script, prefix)
	if line == 0 {
		line = firstDirective(script, spacedPrefix)
	}
	return line, line > 0
}

// firstDirective returns the number of the first line that has the prefix and an option, or zero.
func firstDirective(script []byte, prefix string) (number int) {
	if !bytes.Contains(script, []byte(prefix)) {
		return 0
	}
	for line := range bytes.Lines(script) {
		number++
		rest, found := bytes.CutPrefix(bytes.TrimLeft(line, " \t"), []byte(prefix))
		if found && header.IsOption(strings.TrimSpace(string(rest))) {
			return number
		}
	}
	return 0
}

// directives returns the script's options, and leaves in it the text to run.
func (j *job) directives(script *submit.Script) (options []submit.Option, err error) {
	syntax := pbsscript.Syntax{Prefixes: []string{prefix}, WholeFile: true, Indented: true, Continued: true}
	if spaced := firstDirective(script.Text, spacedPrefix); spaced > 0 && firstDirective(script.Text, prefix) == 0 {
		syntax.Prefixes = []string{spacedPrefix}
	} else if spaced > 0 {
		at := submit.Option{Name: spacedPrefix, Position: translate.Position{File: script.Name, Line: spaced, Column: 1}}
		j.Note(at, translate.Ignored, translate.CommentedOption.Because("with a blank after #, the line is a comment"))
	}
	lines, run, err := syntax.Lines(script.Text)
	if err != nil {
		return nil, submit.ScriptError(script.Name, err)
	}
	script.Text = run
	for _, line := range lines {
		text := strings.TrimSpace(line.Text)
		if text == "" || text[0] == '#' {
			continue
		}
		if text[0] != '-' || !header.IsOption(text) {
			j.skip(submit.Option{Name: text, Position: submit.Place(script.Name, line.Position)})
			continue
		}
		line.Words = markSections(line.Words)
		more, err := header.Options(optionTable(), script.Name, line)
		if err != nil {
			return nil, err
		}
		options = append(options, more...)
	}
	return options, nil
}

// markSections puts -R before each further section of a requirement that was written without quotes.
func markSections(words []pbsscript.Word) (marked []pbsscript.Word) {
	inRequirement := false
	for i, word := range words {
		isSection := i > 0 && strings.HasSuffix(word.Text, "]") && sectionStart().MatchString(word.Text)
		if isSection && inRequirement {
			marked = append(marked, pbsscript.Word{Text: "-R", Position: word.Position})
		}
		inRequirement = isSection && (inRequirement || words[i-1].Text == "-R")
		marked = append(marked, word)
	}
	return marked
}

// skip passes over a line that starts with no hyphen, as LSF does. A script that has run there did so without it.
func (j *job) skip(line submit.Option) {
	why := translate.StrayWords.Because("LSF skips a line that starts with no option")
	if header.IsOption(line.Name) {
		why = translate.StrayWords.Because("LSF skips a line that starts with a typographic dash").
			Advise("type a plain hyphen to have it count")
	}
	j.Note(line, translate.Ignored, why)
}

// findWork decides about the words after the options.
func (j *job) findWork(operands []string) (w work, err error) {
	if len(operands) == 0 {
		w.script, err = j.In.LoadScript("")
		return w, err
	}
	line := commandLine(operands)
	if strings.TrimSpace(line) == "" {
		return w, &submit.Error{Status: submit.StatusUsage, Text: "No command is specified"}
	}
	if script, found := j.scriptNamed(operands[0]); found {
		// The script's copy gets arguments, but no shell reads them.
		arguments := commandLine(slices.Concat([]string{""}, operands[1:]))
		if !slices.ContainsFunc(operands[1:], isShellSyntax) {
			return work{script: script, arguments: strings.TrimSpace(arguments), title: line}, nil
		}
		if at, has := recognise(script.Text); has {
			o := submit.Option{Name: prefix, Position: translate.Position{File: script.Name, Line: at, Column: 1}}
			j.Note(o, translate.Ignored, translate.NoEffect.Because("the script is part of a line for the shell"))
		}
	}
	return work{line: line, title: line}, nil
}

func isShellSyntax(word string) bool {
	return !strings.Contains(word, " ") && strings.ContainsAny(word, "<>|;&`(")
}

// commandLine joins words for a shell. The first stays as it is, and a later one with a blank stays one word.
func commandLine(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		switch {
		case i == 0 || word != "" && !strings.ContainsAny(word, " \t\n"):
		case strings.ContainsAny(word, `"\`):
			words[i] = shellword.Quote(word)
		default:
			words[i] = `"` + word + `"`
		}
	}
	return strings.Join(words, " ")
}

// scriptNamed takes a file for a script if it has directives, or if a shell could not run it by that name.
func (j *job) scriptNamed(name string) (submit.Script, bool) {
	info, err := os.Stat(j.In.Path(name))
	setting := strings.ToUpper(j.getenv("LSB_BSUB_PARSE_SCRIPT"))
	hasFolder := strings.Contains(name, "/")
	if err != nil || !info.Mode().IsRegular() || setting == "N" || name == "-" || !hasFolder && j.isOnPath(name) {
		return submit.Script{}, false
	}
	script, err := j.In.LoadScript(name)
	if err != nil {
		return script, false
	}
	_, hasDirectives := recognise(script.Text)
	return script, hasDirectives || setting == "Y" || !hasFolder || info.Mode()&0o111 == 0
}

// isOnPath looks only in full paths, so that a script in the current folder is none.
func (j *job) isOnPath(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(j.getenv("PATH")), func(dir string) bool {
		info, err := os.Stat(filepath.Join(dir, program))
		return filepath.IsAbs(dir) && dir != j.In.Dir && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
}

// summary returns the start of a script's commands, joined by semicolons.
func summary(script []byte) string {
	var commands []string
	size := 0
	for line := range bytes.Lines(script) {
		line = bytes.TrimSpace(line[:min(len(line), pbs.MaxNameBytes)])
		if len(line) > 0 && line[0] != '#' {
			commands = append(commands, string(line))
			size += len(line)
		}
		if size > pbs.MaxNameBytes {
			break
		}
	}
	return strings.Join(commands, ";")
}

// lateInterpreter returns what a #! line names that has slipped below the first, but is ahead of every command.
func lateInterpreter(script []byte) string {
	if bytes.HasPrefix(script, []byte("#!")) {
		return ""
	}
	for line := range bytes.Lines(script) {
		line = bytes.TrimSpace(line)
		if program, found := bytes.CutPrefix(line, []byte("#!/")); found {
			return "/" + string(program)
		}
		if len(line) > 0 && line[0] != '#' {
			break
		}
	}
	return ""
}

// checkLaunchers refuses a script that needs one of LSF's own programs, unless the site has put one in its place.
func (j *job) checkLaunchers(script submit.Script) error {
	for _, program := range []string{"blaunch", "jsrun", "mpirun.lsf"} {
		if call, found := header.FirstCall(script, program); found && !j.isOnPath(program) {
			return j.record(call, header.Refuse("only LSF has this program; use mpirun, which needs no host list, or pbsdsh"))
		}
	}
	return nil
}
