package audit

import (
	"bytes"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/client/dialects"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// unknown stands for the rest of an argument from where the shell, or a template, would fill something in.
const unknown = "\x00"

// argumentsOf returns what a command would be given: its words without quotes, and without redirections.
func argumentsOf(words [][]byte) (arguments []string) {
	for i := 0; i < len(words); i++ {
		argument, redirection := unquote(words[i])
		if redirection == nil || strings.Trim(argument, "0123456789") != "" {
			arguments = append(arguments, argument)
		}
		if redirection != nil && len(bytes.Trim(redirection, "<>!")) == 0 {
			i++
		}
	}
	return arguments
}

// unquote also cuts off a redirection.
func unquote(word []byte) (argument string, redirection []byte) {
	var text []byte
	var quote byte
	for i, c := range word {
		switch {
		case c == quote && quote != 0:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && (c == '<' || c == '>'):
			return string(text), word[i:]
		case strings.IndexByte("$`\\*?{", c) >= 0:
			return string(text) + unknown, nil
		default:
			text = append(text, c)
		}
	}
	if at := placeholder.FindIndex(text); at != nil {
		return string(text[:at[0]]) + unknown, nil
	}
	return string(text), nil
}

// checkOptions rates the command line of one of our commands.
func (b *body) checkOptions(line int, name string, arguments []string) {
	if !slices.ContainsFunc(arguments, func(a string) bool { return strings.HasPrefix(a, "-") }) {
		return
	}
	// Only Torque's and Maui's options are known here.
	if b.site.config.Server.Dialect == pbs.GridEngineDialect {
		return
	}
	f := Finding{Line: line, Level: Fails, topic: "options of " + name}
	f.Subject = strings.ReplaceAll(name+" "+strings.Join(arguments, " "), unknown, "...")
	if name == "qsub" || name == "msub" {
		for _, fault := range b.site.rateSubmission(arguments, name == "msub") {
			f.Level, f.topic = fault.Level, fault.quoting(nil).topic
			b.add(f, translate.Problem{Cause: fault.problem.Cause, Why: fault.why(), Fix: fault.fix()})
		}
		return
	}
	filled := func(value string) []string {
		all := slices.Clone(arguments)
		for i := range all {
			all[i] = strings.ReplaceAll(all[i], unknown, value)
		}
		return all
	}
	// A refusal that changes with what is filled in says nothing about the script.
	if why := b.site.options.Misuse(name, filled("1")); why != "" && why == b.site.options.Misuse(name, filled("2")) {
		b.add(f, translate.Problem{Why: why, Fix: "see " + name + " --help for what it takes"})
	}
}

// rateSubmission returns what would stop any job with those options of qsub's that are written out.
func (s *Site) rateSubmission(arguments []string, moab bool) []Finding {
	arguments = slices.DeleteFunc(arguments, func(a string) bool {
		return a == "--help" || a == "--version" || a == "--about" || (moab && (a == "--xml" || a == "--format=xml"))
	})
	if err := dialects.ForQsub("").CheckOptions(arguments); err != nil {
		return []Finding{{Level: Refused, topic: "another system's options of qsub", Reason: err.Error()}}
	}
	options, _, err := getopt.Parse(pbsscript.OptionSpec, arguments)
	if bad, ok := errors.AsType[*getopt.Error](err); ok {
		if strings.Contains(arguments[bad.Word], unknown) {
			return nil
		}
		return []Finding{{Level: Refused, topic: "options of qsub", Reason: bad.Reason}}
	}
	// Without -q, the script may name any queue.
	l, written := withoutLimits, []string(nil)
	for _, o := range options {
		if strings.Contains(o.Value, unknown) {
			continue
		}
		written = append(written, "-"+string(o.Letter))
		if _, rest, _ := strings.Cut(pbsscript.OptionSpec, string(o.Letter)); strings.HasPrefix(rest, ":") {
			written = append(written, o.Value)
		}
		if o.Letter == 'q' {
			l = strict
		}
	}
	job, err := submit.Prepare(
		submit.Invocation{Args: written, Stdin: strings.NewReader("true"), Dir: "/", Offline: true, Moab: moab})
	if err != nil {
		return []Finding{fromTranslate(preview.FindingOf(err))}
	}
	return s.admit(job, l).obstacles()
}

// inBinFolder matches the path of a program, which may begin with a variable.
var inBinFolder = regexp.MustCompile(`([\w$/{}.+~-]*/s?bin)/([\w-]+)(?:[^\w./-]|$)`)

// checkOldCommands finds our commands in other folders than ours, wherever such a path stands.
func (b *body) checkOldCommands(line int, text []byte) {
	if !bytes.Contains(text, []byte("bin/")) || !b.site.namesCommand(text) {
		return
	}
	for _, match := range inBinFolder.FindAllSubmatch(text, -1) {
		b.checkFolder(line, string(match[1]), string(match[2]))
	}
}

// namesCommand is a quick test for a path that may end in one of our commands.
func (s *Site) namesCommand(text []byte) bool {
	for part := range bytes.SplitSeq(text, []byte("bin/")) {
		name := part[:len(part)-len(bytes.TrimLeft(part, "abcdefghijklmnopqrstuvwxyz_"))]
		if slices.Contains(s.options.Commands, string(name)) {
			return true
		}
	}
	return false
}

var oldProduct = regexp.MustCompile(`(?i)torque|pbs|maui|moab`)

func (b *body) checkFolder(line int, folder, name string) {
	isOwn := !filepath.IsAbs(folder) || strings.HasPrefix(folder, "/home/")
	if !slices.Contains(b.site.options.Commands, name) || strings.Contains(folder, "pbsgate") ||
		(isOwn && !oldProduct.MatchString(filepath.Base(filepath.Dir(folder)))) {
		return
	}
	path := folder + "/" + name
	if target, err := filepath.EvalSymlinks(path); err == nil && strings.HasPrefix(filepath.Base(target), "pbsgate") {
		return
	}
	b.related = true
	level, p := b.site.rateOldCommand(name)
	b.add(Finding{Line: line, Level: level, Subject: path, topic: "commands in " + folder}, p)
}
