package manual

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// flag is an option as a shell completes it. Its value is the help's word for what follows it, if anything does.
type flag struct{ name, meaning, value string }

// These commands print one choice a line, in bash, zsh and fish alike.
const (
	listJobs   = `qselect -u "$USER" 2>/dev/null`
	listQueues = `qstat -Q 2>/dev/null | tail -n +3 | cut -d" " -f1`
	listNodes  = `pbsnodes -l all 2>/dev/null | cut -d" " -f1`
)

// jobCommands are those whose operands are job ids.
var jobCommands = []string{
	"canceljob", "checkjob", "mjobctl", "qalter", "qdel", "qhist", "qhold", "qmove", "qmsg", "qorder", "qpeek", "qrerun",
	"qrls", "qrun", "qsig", "qstat", "releasehold", "sethold", "setqos", "setspri", "showstart", "tracejob",
}

// operandSource returns a shell command that prints the possible operands, or nothing if they are files.
func (p page) operandSource() string {
	switch {
	case slices.Contains(jobCommands, p.name):
		return listJobs
	case slices.Contains([]string{"qenable", "qdisable", "qstart", "qstop"}, p.name):
		return listQueues
	case p.name == "pbsnodes" || p.name == "checknode":
		return listNodes
	}
	return ""
}

func (f flag) takesQueue() bool { return f.name == "-q" && f.value != "" }

// flags returns the options in the sections of that title.
func (p page) flags(title string) []flag {
	var flags []flag
	add := func(f flag) {
		if !slices.ContainsFunc(flags, func(other flag) bool { return other.name == f.name }) {
			flags = append(flags, f)
		}
	}
	for _, e := range p.entries(title) {
		for form := range strings.SplitSeq(e.term, ", ") {
			if name, value, _ := strings.Cut(form, " "); strings.HasPrefix(name, "-") && strings.Trim(name, "-") != "" {
				add(flag{name, e.meaning, value})
			}
		}
	}
	add(flag{name: "--help", meaning: "show the options"})
	add(flag{name: "--version", meaning: "show the version"})
	return flags
}

// usage is what may follow a command, or one of its subcommands.
type usage struct {
	name  string
	flags []flag
	// operands is as [page.operandSource] returns it.
	operands string
}

func (p page) usage() usage { return usage{p.name, p.flags("Options"), p.operandSource()} }

func (p page) subcommands() (all []usage) {
	for _, e := range p.entries("Commands") {
		name, _, _ := strings.Cut(e.term, " ")
		all = append(all, usage{name: name, flags: p.flags("Options of " + name)})
	}
	return all
}

func namesOf(all []usage) string {
	names := make([]string, len(all))
	for i, u := range all {
		names[i] = u.name
	}
	return strings.Join(names, " ")
}

// Completion returns a script that makes bash, zsh or fish complete the options and operands of every command, and of
// those that more help texts describe.
func Completion(shell string, more ...string) string {
	write := map[string]func(io.Writer, page){"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[shell]
	var script strings.Builder
	if shell == "zsh" {
		script.WriteString("(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }\n")
	}
	for _, p := range pages(more...) {
		// A page such as qsub-gridengine is for a command that Torque's page already completes.
		if !strings.Contains(p.name, "-") {
			write(&script, p)
		}
	}
	return script.String()
}

func bashCompletion(w io.Writer, p page) {
	fmt.Fprintf(w, "_pbsgate_%s() {\n  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} choices=\n",
		p.name)
	if subcommands := p.subcommands(); subcommands == nil {
		bashChoices(w, p.usage())
	} else {
		fmt.Fprintf(w, "  case $COMP_CWORD:${COMP_WORDS[1]} in\n  1:*) choices='%s --help --version' ;;\n",
			namesOf(subcommands))
		for _, u := range subcommands {
			fmt.Fprintf(w, "  *:%s)\n", u.name)
			bashChoices(w, u)
			fmt.Fprint(w, "  ;;\n")
		}
		fmt.Fprint(w, "  esac\n")
	}
	fmt.Fprintf(w,
		"  mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\ncomplete -o default -F _pbsgate_%[1]s %[1]s\n",
		p.name)
}

func bashChoices(w io.Writer, u usage) {
	fmt.Fprint(w, "  case \"$before $word\" in\n")
	var names []string
	for _, f := range u.flags {
		names = append(names, f.name)
		if f.takesQueue() {
			fmt.Fprintf(w, "    '%s '*) choices=$(%s) ;;\n", f.name, listQueues)
		} else if f.value != "" {
			fmt.Fprintf(w, "    '%s '*) ;;\n", f.name)
		}
	}
	fmt.Fprintf(w, "    *' -'*) choices=%s ;;\n", shellword.Quote(strings.Join(names, " ")))
	if u.operands != "" {
		fmt.Fprintf(w, "    *) choices=$(%s) ;;\n", u.operands)
	}
	fmt.Fprint(w, "  esac\n")
}

func zshCompletion(w io.Writer, p page) {
	fmt.Fprintf(w, "_pbsgate_%s() {\n", p.name)
	if subcommands := p.subcommands(); subcommands == nil {
		zshArguments(w, p.usage())
	} else {
		fmt.Fprintf(w, "  (( CURRENT > 2 )) || { compadd -- %s --help --version; return }\n", namesOf(subcommands))
		fmt.Fprint(w, "  shift words; (( CURRENT-- ))\n  case $words[1] in\n")
		for _, u := range subcommands {
			fmt.Fprintf(w, "  %s)\n", u.name)
			zshArguments(w, u)
			fmt.Fprint(w, "  ;;\n")
		}
		fmt.Fprint(w, "  esac\n")
	}
	fmt.Fprintf(w, "}\ncompdef _pbsgate_%[1]s %[1]s\n", p.name)
}

func zshArguments(w io.Writer, u usage) {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`)
	fmt.Fprint(w, "  _arguments -s \\\n")
	for _, f := range u.flags {
		meaning := "[" + escape.Replace(f.meaning) + "]"
		spec := f.name + meaning
		switch {
		case f.takesQueue():
			spec = f.name + "+" + meaning + ":queue:{compadd -- $(" + listQueues + ")}"
		case f.value != "" && strings.HasPrefix(f.name, "--"):
			spec = f.name + "=" + meaning + ":value:_default"
		case f.value != "":
			spec = "*" + f.name + "+" + meaning + ":value:_default"
		}
		fmt.Fprintf(w, "    %s \\\n", shellword.Quote(spec))
	}
	operands := "*:file:_files"
	if u.operands != "" {
		operands = "*:operand:{compadd -- $(" + u.operands + ")}"
	}
	fmt.Fprintf(w, "    %s\n", shellword.Quote(operands))
}

func fishCompletion(w io.Writer, p page) {
	complete := "complete -c " + p.name
	subcommands := p.subcommands()
	if subcommands == nil {
		fishOptions(w, complete, p.usage())
		return
	}
	fmt.Fprintf(w, "%s -n __fish_use_subcommand -f -a '%s'\n", complete, namesOf(subcommands))
	for _, u := range subcommands {
		fishOptions(w, complete+" -n '__fish_seen_subcommand_from "+u.name+"'", u)
	}
}

func fishOptions(w io.Writer, complete string, u usage) {
	quote := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'" }
	for _, f := range u.flags {
		option := "-s " + f.name[1:]
		if long, isLong := strings.CutPrefix(f.name, "--"); isLong {
			option = "-l " + long
		} else if len(f.name) > 2 {
			option = "-o " + f.name[1:]
		}
		if f.takesQueue() {
			option += " -x -a " + quote("("+listQueues+")")
		} else if f.value != "" {
			option += " -r"
		}
		fmt.Fprintf(w, "%s %s -d %s\n", complete, option, quote(f.meaning))
	}
	if u.operands != "" {
		fmt.Fprintf(w, "%s -f -a %s\n", complete, quote("("+u.operands+")"))
	}
}
