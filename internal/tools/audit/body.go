package audit

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/base/shellscan"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/translate"
)

// maxBodyFindings bounds those of one file.
const maxBodyFindings = 100

type language int

const (
	unknownLanguage language = iota
	shell
	// otherLanguage is one whose comments start with #, such as Python or Perl.
	otherLanguage
	// prose may quote directives, and its headings look like comments.
	prose
)

func languageOf(path string, text []byte) language {
	if first, _, _ := bytes.Cut(text, []byte("\n")); bytes.HasPrefix(first, []byte("#!")) {
		if shellscan.NamesShell(first) {
			return shell
		}
		return otherLanguage
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".sh", ".bash", ".csh", ".tcsh", ".ksh", ".zsh", ".pbs", ".qsub", ".sub", ".job", ".bashrc", ".cshrc", ".profile":
		return shell
	case ".py", ".pl", ".pm", ".rb", ".r":
		return otherLanguage
	case ".md", ".rst":
		return prose
	}
	return unknownLanguage
}

// body is what a script does besides its directives.
type body struct {
	site     *Site
	text     []byte
	isJob    bool
	findings []Finding
	// related is set if the script uses Torque's commands or variables at all.
	related bool
	// lateDirectives is set if it has directives of its own below its first command.
	lateDirectives, started bool
	// assigned has the PBS_ and MOAB_ variables that it sets.
	assigned []string
	// spools has the spool folders that it names anywhere, which saves looking for the others in each word.
	spools []string
	// tunesMPI is set if it may choose how MPI starts its ranks.
	tunesMPI bool
	// settings says which of MPI's it has, of those that have been looked for.
	settings map[*regexp.Regexp]bool
}

func (s *Site) scanBody(text []byte, in language, isJob bool) *body {
	b := &body{site: s, text: text, isJob: isJob}
	for _, folder := range spoolFolders {
		if bytes.Contains(text, []byte(folder[1:])) {
			b.spools = append(b.spools, folder)
		}
	}
	b.tunesMPI = slices.ContainsFunc(mpiMarks, func(mark string) bool { return bytes.Contains(text, []byte(mark)) })
	if in == otherLanguage {
		b.scanProgram()
	} else {
		shellscan.Scan(text, b)
	}
	return b
}

func (b *body) add(f Finding, p translate.Problem) {
	f = f.because(p)
	f.topic, f.inBody = cmp.Or(f.topic, f.Subject), true
	if len(b.findings) < maxBodyFindings && !slices.Contains(b.findings, f) {
		b.findings = append(b.findings, f)
	}
}

// finish returns the findings, less those for the variables that the script sets or is given.
func (b *body) finish(given []submit.Variable) []Finding {
	return slices.DeleteFunc(b.findings, func(f Finding) bool {
		isGiven := slices.ContainsFunc(given, func(v submit.Variable) bool { return v.Name == f.variable })
		return f.variable != "" && (isGiven || slices.Contains(b.assigned, f.variable))
	})
}

// Comment implements [shellscan.Visitor].
func (b *body) Comment(text []byte) {
	b.lateDirectives = b.lateDirectives || b.started && bytes.HasPrefix(text, []byte("#PBS -"))
}

// pbsName splits off the name of one of Torque's or Moab's variables, if text starts with one.
func pbsName(text []byte) (name, rest []byte) {
	if !bytes.HasPrefix(text, []byte("PBS_")) && !bytes.HasPrefix(text, []byte("MOAB_")) {
		return nil, text
	}
	rest = bytes.TrimLeftFunc(text, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	return text[:len(text)-len(rest)], rest
}

// Variable implements [shellscan.Visitor].
func (b *body) Variable(line int, text []byte) {
	name, rest := pbsName(text)
	if name == nil {
		return
	}
	b.related = true
	hasDefault := slices.ContainsFunc([]string{":-", ":=", ":+"},
		func(mark string) bool { return bytes.HasPrefix(rest, []byte(mark)) })
	isGiven := slices.Contains(b.site.variables, string(name)) || slices.Contains(clientVariables, string(name))
	if slices.Contains(arrayVariables, string(name)) {
		isGiven = bytes.Contains(b.text, []byte(moabPrefix)) || bytes.Contains(b.text, []byte("msub"))
	}
	if !hasDefault && !isGiven {
		b.add(Finding{Line: line, Level: Fails, Subject: "$" + string(name), variable: string(name)},
			variableProblem(string(name)))
	}
}

// Command implements [shellscan.Visitor].
func (b *body) Command(line int, words [][]byte) {
	b.started = true
	for _, word := range words {
		if name, rest := pbsName(word); name != nil && (len(rest) == 0 || rest[0] == '=') &&
			len(b.assigned) < maxBodyFindings {
			b.assigned = append(b.assigned, string(name))
		}
		b.checkPath(line, word)
	}
	b.checkLaunch(line, words...)
	all := words
	words = shellscan.WithoutPrefixes(words, launchers)
	if len(words) == 0 {
		return
	}
	path := bytes.Trim(words[0], `"'`)
	slash := bytes.LastIndexByte(path, '/')
	name := path[slash+1:]
	isFunction := func() bool { return bytes.Contains(b.text, []byte(string(name)+"()")) }
	if slices.Contains(b.site.options.Commands, string(name)) {
		b.related = true
		arguments := argumentsOf(words[1:])
		if slices.ContainsFunc(all[:len(all)-len(words)], func(word []byte) bool { return string(word) == "xargs" }) {
			arguments = append(arguments, unknown)
		}
		if slash >= 0 {
			b.checkFolder(line, string(path[:slash]), string(name))
		}
		if !isFunction() {
			b.checkOptions(line, string(name), arguments)
		}
	} else if p, lacking := b.site.commandProblem(string(name)); lacking {
		if !isFunction() && (b.isJob || string(name) != "srun") {
			b.add(Finding{Line: line, Level: Fails, Subject: string(name)}, p)
		}
	} else if slices.Contains(tmCommands, string(name)) {
		level, p := b.site.rateTM()
		b.add(Finding{Line: line, Level: level, Subject: string(name)}, p)
	} else if logsIn(name, words[1:]) && bytes.Contains(b.text, []byte("PBS_NODEFILE")) {
		b.add(Finding{Line: line, Level: Approximated, Subject: string(name), topic: "ssh between nodes"}, sshProblem)
	}
}

// logsIn reports whether a command starts work on hosts that the script has worked out, and not on a fixed one.
func logsIn(name []byte, arguments [][]byte) bool {
	switch string(name) {
	case "pdsh", "clush", "mpirun_rsh":
		return true
	case "parallel":
		return slices.ContainsFunc(arguments, func(word []byte) bool {
			return bytes.HasPrefix(word, []byte("--sshlogin")) || bytes.HasPrefix(word, []byte("--slf"))
		})
	case "ssh", "rsh":
		for i := 0; i < len(arguments); i++ {
			if word := arguments[i]; word[0] != '-' {
				host := word[bytes.IndexByte(word, '@')+1:]
				return bytes.ContainsAny(host, "$`{") && !bytes.Contains(host, []byte("PBS_O_HOST"))
			} else if len(word) == 2 && bytes.ContainsAny(word, "oilpFLRJc") {
				i++
			}
		}
	}
	return false
}

func (b *body) checkPath(line int, text []byte) {
	b.checkOldCommands(line, text)
	for _, folder := range b.spools {
		if bytes.Contains(text, []byte(folder)) {
			b.add(Finding{Line: line, Level: Fails, Subject: folder, topic: "Torque's spool"}, spoolProblem)
			return
		}
	}
}

var (
	// binding matches how Python, Perl and Ruby load a module that calls Torque's libraries.
	binding = regexp.MustCompile(`^\s*(?:import\s+(?:[\w.]+\s*,\s*)*|from\s+|use\s+|require\s+['"]?)` +
		`(drmaa2?|DRMAA|pbs|PBSQuery|PBS|Schedule::DRMAAc)(?:[\s,;'".]|$)`)
	// fromEnvironment matches how they read a variable that has to be there.
	fromEnvironment = regexp.MustCompile(`(?:environ\[|ENV[\[{])['"]?((?:PBS|MOAB)_\w+)['"]?[\]}]\s*(=[^=]|\|\||//)?`)
)

// scanProgram reads a script that is not for a shell.
func (b *body) scanProgram() {
	number := 0
	for line := range bytes.Lines(b.text) {
		number++
		line, _, _ = bytes.Cut(line, []byte("#"))
		b.related = b.related || bytes.Contains(line, []byte("qsub"))
		b.checkPath(number, line)
		b.checkLaunch(number, line)
		lower := bytes.ToLower(line)
		has := func(text string) bool { return bytes.Contains(lower, []byte(text)) }
		if !has("pbs") && !has("drmaa") && !has("moab_") {
			continue
		}
		if match := binding.FindSubmatch(line); match != nil {
			library := "libtorque"
			if bytes.Contains(bytes.ToLower(match[1]), []byte("drmaa")) {
				library = "libdrmaa"
			}
			level, p, _ := b.site.rateLibrary(library)
			b.add(Finding{Line: number, Level: level, Subject: string(bytes.TrimSpace(line)), topic: library}, p)
		}
		for _, match := range fromEnvironment.FindAllSubmatch(line, -1) {
			if len(match[2]) == 0 {
				b.Variable(number, match[1])
			} else if match[2][0] == '=' {
				b.assigned = append(b.assigned, string(match[1]))
			}
		}
	}
}
