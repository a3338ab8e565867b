package jobenv

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/translate"
)

// TerminalCommand is the subcommand that gives an interactive job its terminal.
const TerminalCommand = "job-terminal"

// ExitNoShell is the exit status of a job whose shell cannot be run.
const ExitNoShell = 254

// Launch is how the job's first process starts.
type Launch struct {
	// Host is the only host that this launch is for, or empty.
	Host string
	// Shell is the value of SHELL.
	Shell string
	Argv  []string
	// Login asks for a login shell: with "-" before its name where that can be arranged, and else with "-l".
	Login bool
	// Feed is the process's standard input.
	Feed string
}

// LaunchOn returns the launch for a host.
func (p *Plan) LaunchOn(host string) Launch {
	isForHost := func(l Launch) bool { return l.Host == "" || translate.SameHost(l.Host, host) }
	return p.Launches[slices.IndexFunc(p.Launches, isForHost)]
}

// launches reads -S: "path[@host],...".
func (p *planner) launches() []Launch {
	if p.direct != nil {
		return []Launch{p.direct.launch()}
	}
	var launches []Launch
	fallback := p.launch("", p.user.Shell)
	for entry := range strings.FieldsFuncSeq(p.spec.Shells, func(r rune) bool { return r == ',' }) {
		if shell, host, _ := strings.Cut(entry, "@"); host != "" {
			launches = append(launches, p.launch(host, shell))
		} else {
			fallback = p.launch("", shell)
		}
	}
	return append(launches, fallback)
}

var (
	bourneShells = []string{"sh", "bash", "dash", "ash", "ksh", "ksh93", "mksh", "zsh", "yash", "rbash", "fish"}
	cShells      = []string{"csh", "tcsh", "bsd-csh"}
)

// cShellLogin reads what a login csh reads. A real one would warn on stdout that it has no terminal.
const cShellLogin = `if (-r /etc/csh.cshrc) source /etc/csh.cshrc
if (-r /etc/csh.login) source /etc/csh.login
if (-r ~/.tcshrc) source ~/.tcshrc
if (! -r ~/.tcshrc && -r ~/.cshrc) source ~/.cshrc
if (-r ~/.login) source ~/.login
`

func (p *planner) launch(host, shell string) Launch {
	if p.spec.Interactive {
		return Launch{Host: host, Shell: shell, Argv: p.terminal(shell)}
	}
	script, name := path.Join(p.site.Dir, ScriptFile), path.Base(shell)
	if slices.Contains(cShells, name) || slices.Contains(bourneShells, name) || shell == p.user.Shell {
		return p.throughLogin(host, shell, func(quote func(string) string) string { return p.execLine(script, quote) })
	}
	// -S names an interpreter, such as python3.
	l := p.throughLogin(host, "/bin/sh", func(quote func(string) string) string {
		return strings.Replace(p.execLine(script, quote), "exec ", "exec "+quote(shell)+" ", 1)
	})
	l.Shell = shell
	return l
}

// terminal returns the command that gives an interactive job its terminal.
func (p *planner) terminal(shell string) []string {
	line := p.spec.InteractiveCommand
	if line != "" && slices.Contains(bourneShells, path.Base(shell)) {
		line = p.pathLine("export PATH=", shellword.Quote) + line
	}
	return []string{p.site.Program, TerminalCommand, shell, line}
}

// throughLogin has the login shell read its profile and then replace itself with the script. So a signal reaches the
// script's own trap, and no shell in between dies of it first. The line comes on standard input, as under Torque,
// which also serves a profile that starts another shell.
func (p *planner) throughLogin(host, shell string, execLine func(quote func(string) string) string) Launch {
	name := path.Base(shell)
	if slices.Contains(cShells, name) {
		lines := cShellLogin + p.limitLine(name) + p.pathLine("setenv PATH ", cQuote) + execLine(cQuote)
		return Launch{Host: host, Shell: shell, Argv: []string{shell, "-f", "-c", lines}}
	}
	feed := p.limitLine(name) + p.pathLine("export PATH=", shellword.Quote) + execLine(shellword.Quote)
	return Launch{Host: host, Shell: shell, Argv: []string{shell}, Login: true, Feed: feed}
}

// limitLine has the shell limit its own file size, which a supervisor without CAP_SYS_RESOURCE cannot do for another
// user. Shells differ in the unit of ulimit.
func (p *planner) limitLine(shell string) string {
	if p.spec.Request.FileSize <= 0 || p.site.Slurm || shell == "fish" {
		return ""
	}
	return fmt.Sprintf("test -x /usr/bin/prlimit && /usr/bin/prlimit --pid $$ --fsize=%d\n", p.spec.Request.FileSize)
}

// pathLine comes after the profile, since Debian's resets PATH.
func (p *planner) pathLine(assign string, quote func(string) string) string {
	if !p.site.OffPath {
		return ""
	}
	return assign + quote(p.site.Shims+":") + `"$PATH"` + "\n"
}

// setPathAtPrompt does for an interactive bash what pathLine does for a script. No line can be fed to it after its
// profile.
func (p *planner) setPathAtPrompt() {
	if !p.site.OffPath {
		return
	}
	shims := shellword.Quote(p.site.Shims + ":")
	line := fmt.Sprintf(`case :$PATH: in *:%s*) ;; *) PATH=%[1]s$PATH ;; esac`, shims)
	p.setVariable("PROMPT_COMMAND", strings.TrimSpace(p.values["PROMPT_COMMAND"]+"\n"+line))
}

func (p *planner) execLine(script string, quote func(string) string) string {
	words := append([]string{quote(script)}, argumentWords(p.spec.Arguments, quote)...)
	if len(p.payload.Command) > 0 {
		words = nil
		for _, word := range p.payload.Command {
			words = append(words, quote(word))
		}
	}
	return "exec " + strings.Join(words, " ") + " </dev/null\n"
}

func cQuote(text string) string {
	return strings.NewReplacer("!", `\!`, "\n", "\\\n").Replace(shellword.Quote(text))
}

// argumentWords splits -F as a shell would, and returns words for the login shell in which variables, wildcards and
// "~" still work. Everything else is text: nothing in -F can start a command.
func argumentWords(text string, quote func(string) string) []string {
	s := &wordScanner{quote: quote}
	for text != "" {
		text = text[s.scan(text):]
	}
	s.endWord()
	return s.words
}

type wordScanner struct {
	quote func(string) string
	words []string
	// word is shell text, and literal what has yet to be quoted and added to it.
	word, literal string
	started       bool
	// inside is the open quote mark, or zero.
	inside byte
}

// scan takes one piece from the start of text, and returns its length.
func (s *wordScanner) scan(text string) int {
	c := text[0]
	name, length := variableAt(text)
	switch {
	case s.inside == 0 && strings.IndexByte(" \t\n", c) >= 0:
		s.endWord()
		return 1
	case s.inside != 0 && c == s.inside:
		s.inside = 0
	case s.inside == '\'':
		s.literal += text[:1]
	case c == '\\' && len(text) > 1 && (s.inside == 0 || strings.IndexByte(`"\$`+"`", text[1]) >= 0):
		s.literal, s.started = s.literal+text[1:2], true
		return 2
	case name != "" && s.inside != 0:
		s.addActive(`"${` + name + `}"`)
		return length
	case name != "":
		s.addActive("${" + name + "}")
		return length
	case s.inside == 0 && (c == '"' || c == '\''):
		s.inside = c
	case s.inside == 0 && (c == '*' || c == '?'):
		s.addActive(text[:1])
	case !s.started && strings.HasPrefix(text, "~/"):
		s.addActive("~/")
		return 2
	default:
		s.literal += text[:1]
	}
	s.started = true
	return 1
}

func (s *wordScanner) addActive(piece string) {
	if s.literal != "" {
		s.word += s.quote(s.literal)
	}
	s.word, s.literal, s.started = s.word+piece, "", true
}

func (s *wordScanner) endWord() {
	if s.started {
		s.addActive("")
		if s.word == "" {
			s.word = s.quote("")
		}
		s.words = append(s.words, s.word)
	}
	s.word, s.started = "", false
}
