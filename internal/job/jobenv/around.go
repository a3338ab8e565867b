package jobenv

import (
	"fmt"
	"path"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// hookSeconds is Torque's limit on a prologue or epilogue.
const hookSeconds = 300

// script is POSIX sh in the making.
type script struct{ strings.Builder }

// code is a piece of sh.
type code string

// codef formats sh. Arguments of type string are quoted; those of type code are not.
func codef(format string, args ...any) code {
	for i, arg := range args {
		if text, isText := arg.(string); isText {
			args[i] = shellword.Quote(text)
		}
	}
	return code(fmt.Sprintf(format, args...))
}

// linef adds a line, as [codef] makes it.
func (s *script) linef(format string, args ...any) { fmt.Fprintln(s, codef(format, args...)) }

// finish puts the definitions that the lines use ahead of them, unless there are no lines.
func (p *planner) finish(s *script, last string) string {
	if s.Len() == 0 {
		return ""
	}
	return "notes=" + shellword.Quote(path.Join(p.site.Dir, NotesFile)) + `
note() { printf '%s\n' "$1" >>"$notes"; }
sound() {
  [ -f "$1" ] && [ -x "$1" ] && [ -n "$(find -L "$1" -prune -user "$(id -u)" ! -perm -002)" ] ||
    { note "$1 must be an executable file that the job's owner owns and others cannot write"; return 2; }
}
` + s.String() + last + "\n"
}

func (p *planner) hookPath(given string) string {
	given = p.expand(given)
	if path.IsAbs(given) {
		return given
	}
	return path.Join(p.values["PBS_O_WORKDIR"], given)
}

func (p *planner) before() string {
	s, spec := &script{}, p.spec
	for _, t := range spec.StageIn {
		local, remote := p.place(backends.Place{Path: t.Local}), p.place(t.Remote)
		s.linef("%s || { note %s; exit 2; }", p.transferCommand(remote, local), "stagein of "+remote.Path+" failed")
	}
	if spec.Request.Prologue != "" {
		hook := p.hookPath(spec.Request.Prologue)
		s.linef("sound %s || exit 2", hook)
		s.linef("timeout %d %s %s %s %s %s %s %s %s %s </dev/null", hookSeconds, hook,
			spec.ID, spec.User, spec.Group, spec.Name, spec.Asked, spec.Queue, spec.Account, path.Join(p.site.Dir, ScriptFile))
		s.linef(`status=$?; [ $status = 0 ] || { note "the prologue exited with status $status"; exit %s; }`,
			// The statuses from 20 on would pass for verdicts.
			code("$((status < 20 ? status : 2))"))
	}
	if p.direct != nil {
		p.direct.check(s)
	}
	return p.finish(s, "exit 0")
}

func (p *planner) epilogue() string {
	s, spec := &script{}, p.spec
	if spec.Request.Epilogue != "" {
		s.linef(`sound %[1]s && timeout %d %[1]s %[3]s %s %s %s "$1" %s "$2" %s %s "$3" %s </dev/null`,
			p.hookPath(spec.Request.Epilogue), hookSeconds, spec.ID, spec.User, spec.Group, spec.Name, spec.Asked, spec.Queue,
			spec.Account, path.Join(p.site.Dir, ScriptFile))
	}
	return p.finish(s, "exit 0")
}

func (p *planner) stageOut() string {
	s := &script{}
	for _, t := range p.spec.StageOut {
		local, remote := p.place(backends.Place{Path: t.Local}), p.place(t.Remote)
		if strings.HasPrefix(local.Path+"/", p.site.TmpDir+"/") {
			p.plan.StagesFromTmpDir = true
		}
		s.linef("if %s; then %s; else note %s; failed=1; fi", p.transferCommand(local, remote), removeCommand(local, remote),
			"stageout of "+local.Path+" failed, so it was left in place")
	}
	for _, t := range p.spec.StageIn {
		s.linef("%s", removeCommand(p.place(backends.Place{Path: t.Local}), p.place(t.Remote)))
	}
	if s.Len() == 0 {
		return ""
	}
	return "failed=0\n" + p.finish(s, "exit $failed")
}

// transferCommand copies by whichever way leads there. It does nothing where both ends are one file, as they may be
// on a shared file system.
func (p *planner) transferCommand(from, to backends.Place) code {
	switch {
	case p.relays(from):
		return codef(`%s %s get %s %s 2>>"$notes"`, p.site.Program, code(CopyCommand), from.Path, to.Path)
	case p.relays(to):
		return codef(`%s %s put %s %s 2>>"$notes"`, p.site.Program, code(CopyCommand), to.Path, operand(from))
	case from.Host != "" || to.Host != "":
		return codef(`scp -Bqrp -- %s %s 2>>"$notes"`, operand(from), operand(to))
	}
	return codef(`{ [ %s -ef %s ] || cp -Rp -- %s %s; } 2>>"$notes"`, from.Path, to.Path, operand(from), to.Path)
}

// removeCommand removes the job's copy of a staged file. Folders stay: one may have been there before the job.
func removeCommand(local, remote backends.Place) code {
	return codef("{ [ %s -ef %s ] || rm -f -- %s; } 2>/dev/null", local.Path, remote.Path, operand(local))
}

// operand quotes a place, but lets the shell expand "*" in a local path.
func operand(at backends.Place) code {
	if at.Host != "" {
		return codef("%s", at.Host+":"+at.Path)
	}
	return code(strings.ReplaceAll(shellword.Quote(at.Path), "*", "'*'"))
}

// CopyCommand is the subcommand that copies files between a node and a job's submit host.
const CopyCommand = "job-copy"

// relays reports whether a place is reached through the server. Slurm's nodes have no daemon of ours, and are taken
// to share the submit host's files.
func (p *planner) relays(at backends.Place) bool {
	here := p.spec.SubmitHost == ""
	if p.site.Joined {
		here = p.spec.SubmitHost == p.site.Host
	}
	return at.OnSubmitHost && !p.site.Slurm && !here
}
