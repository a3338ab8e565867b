package manual

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// flag is an option as a shell completes it.
type flag struct {
	name, meaning string
	takesValue    bool
}

// jobCommands are those whose operands are job ids.
var jobCommands = []string{"qalter", "qdel", "qhold", "qmove", "qmsg", "qorder", "qrerun", "qrls", "qrun", "qsig", "qstat", "tracejob"}

// operandSource returns a shell command that prints the possible operands, or nothing if they are files.
func (p page) operandSource() string {
	switch {
	case slices.Contains(jobCommands, p.name):
		return `qselect -u "$USER" 2>/dev/null`
	case slices.Contains([]string{"qenable", "qdisable", "qstart", "qstop"}, p.name):
		return `qstat -Q 2>/dev/null | tail -n +3 | cut -d" " -f1`
	case p.name == "pbsnodes":
		return `pbsnodes -l all 2>/dev/null | cut -d" " -f1`
	}
	return ""
}

func (p page) flags() []flag {
	var flags []flag
	add := func(f flag) {
		if !slices.ContainsFunc(flags, func(other flag) bool { return other.name == f.name }) {
			flags = append(flags, f)
		}
	}
	for _, s := range p.sections {
		if s.title != "Options" {
			continue
		}
		for _, e := range s.entries() {
			for form := range strings.SplitSeq(e.term, ", ") {
				if name, value, _ := strings.Cut(form, " "); strings.HasPrefix(name, "-") && strings.Trim(name, "-") != "" {
					add(flag{name, e.meaning, value != ""})
				}
			}
		}
	}
	add(flag{name: "--help", meaning: "show the options"})
	add(flag{name: "--version", meaning: "show the version"})
	return flags
}

// Completion returns a script that makes bash, zsh or fish complete the options and operands of every command.
func Completion(shell string) (string, error) {
	write, known := map[string]func(io.Writer, page){"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[shell]
	if !known {
		return "", fmt.Errorf("no completion for the shell %q; there is one for bash, zsh and fish", shell)
	}
	all, err := pages()
	if err != nil {
		return "", err
	}
	var script strings.Builder
	for _, p := range all {
		write(&script, p)
	}
	return script.String(), nil
}

func bashCompletion(w io.Writer, p page) {
	var names []string
	for _, f := range p.flags() {
		names = append(names, f.name)
	}
	fmt.Fprintf(w, "_pbsgate_%s() {\n  local word=${COMP_WORDS[COMP_CWORD]} choices=\n  case $word in\n", p.name)
	fmt.Fprintf(w, "    -*) choices=%s ;;\n", shellQuote(strings.Join(names, " ")))
	if source := p.operandSource(); source != "" {
		fmt.Fprintf(w, "    *) choices=$(%s) ;;\n", source)
	}
	fmt.Fprintf(w, "  esac\n  mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\ncomplete -o default -F _pbsgate_%[1]s %[1]s\n", p.name)
}

func zshCompletion(w io.Writer, p page) {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`)
	fmt.Fprintf(w, "_pbsgate_%s() {\n  _arguments -s \\\n", p.name)
	for _, f := range p.flags() {
		spec := f.name + "[" + escape.Replace(f.meaning) + "]"
		if f.takesValue {
			spec = "*" + f.name + "+[" + escape.Replace(f.meaning) + "]:value:_default"
		}
		fmt.Fprintf(w, "    %s \\\n", shellQuote(spec))
	}
	operands := "*:file:_files"
	if source := p.operandSource(); source != "" {
		operands = "*:operand:{compadd -- $(" + source + ")}"
	}
	fmt.Fprintf(w, "    %[2]s\n}\ncompdef _pbsgate_%[1]s %[1]s\n", p.name, shellQuote(operands))
}

func fishCompletion(w io.Writer, p page) {
	quote := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'" }
	for _, f := range p.flags() {
		option := "-s " + f.name[1:]
		if long, isLong := strings.CutPrefix(f.name, "--"); isLong {
			option = "-l " + long
		} else if len(f.name) > 2 {
			option = "-o " + f.name[1:]
		}
		if f.takesValue {
			option += " -r"
		}
		fmt.Fprintf(w, "complete -c %s %s -d %s\n", p.name, option, quote(f.meaning))
	}
	if source := p.operandSource(); source != "" {
		fmt.Fprintf(w, "complete -c %s -f -a %s\n", p.name, quote("("+source+")"))
	}
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
