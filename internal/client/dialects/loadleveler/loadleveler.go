// Package loadleveler is the front end for LoadLeveler's job command files, whose statements are "# @ keyword = value".
// Each step of a file becomes a job, and a step's dependency one on the jobs of the earlier steps.
package loadleveler

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	queueKeyword = "queue"
	maxSteps     = 200
	maxKeywords  = 200
)

func syntax() pbsscript.Syntax {
	return pbsscript.Syntax{Prefixes: []string{"#@"}, WholeFile: true, Indented: true, Gap: true, Continued: true}
}

// FrontEnd returns the front end.
func FrontEnd() submit.FrontEnd {
	return submit.FrontEnd{Name: pbs.LoadLevelerDialect, Title: "LoadLeveler", Recognise: recognise, Read: read}
}

// recognise wants a keyword that no tool for documentation has, since those write "# @" too. Below the first command,
// where such a line may be code that is commented out, it wants a queue statement and another of them.
func recognise(script []byte) (line int, found bool) {
	if !bytes.Contains(script, []byte("@")) {
		return 0, false
	}
	telling := []string{"job_name", "job_type", "step_name", "wall_clock_limit", "tasks_per_node"}
	has := func(where pbsscript.Syntax, keywords ...string) bool {
		_, found := where.First(script, func(text string) bool {
			o, isStatement := parseStatement(text)
			return isStatement && slices.Contains(keywords, keyword(o))
		})
		return found
	}
	top := syntax()
	top.WholeFile = false
	isSure := has(top, queueKeyword) || has(top, telling...) ||
		has(syntax(), queueKeyword) && has(syntax(), append(telling, "output", "class")...)
	if !isSure {
		return 0, false
	}
	return syntax().First(script, func(text string) bool {
		_, isStatement := parseStatement(text)
		return isStatement
	})
}

func keyword(o submit.Option) string { return strings.ToLower(o.Name) }

func parseStatement(text string) (o submit.Option, isStatement bool) {
	text, _, _ = strings.Cut(strings.NewReplacer("\t", " ", "\u00a0", " ").Replace(text), " #")
	name, value, assigns := strings.Cut(text, "=")
	o.Name = strings.TrimSpace(name)
	if !assigns {
		return o, keyword(o) == queueKeyword
	}
	o.Values = []string{strings.TrimSpace(value)}
	return o, o.Name != "" && strings.Trim(keyword(o), "abcdefghijklmnopqrstuvwxyz0123456789_.") == ""
}

func read(in submit.Invocation, script submit.Script) ([]*submit.Job, error) {
	lines, run, err := syntax().Lines(script.Text)
	if err != nil {
		return nil, submit.ScriptError(script.Name, err)
	}
	f := &file{in: in, script: submit.Script{Name: script.Name, Text: run}, rows: keywords()}
	var late []submit.Option
	for _, line := range lines {
		o, isStatement := parseStatement(line.Text)
		o.Position = submit.Place(script.Name, line.Position)
		switch {
		case !isStatement && !f.isKeyword(line):
			// It is a comment, such as "# @author A. Name".
		case !isStatement:
			return nil, o.Refuse(submit.StatusUsage, "write KEYWORD = VALUE")
		case keyword(o) == queueKeyword:
			if err := f.addStep(o); err != nil {
				return nil, err
			}
			late = nil
		case len(f.statements) == maxKeywords:
			return nil, o.Refuse(submit.StatusUsage, "a step may have at most %d keywords", maxKeywords)
		default:
			f.set(o)
			late = append(late, o)
		}
	}
	if len(f.jobs) == 0 {
		o := submit.Option{Name: "# @ queue", Position: translate.Position{File: script.Name, Line: 1, Column: 1}}
		return nil, o.Refuse(submit.StatusUsage, "this statement is missing; put it after the last keyword")
	}
	f.noteUnused(late)
	return f.jobs, nil
}

// file is a job command file, as far as it has been read.
type file struct {
	in     submit.Invocation
	script submit.Script
	rows   header.Table[*step]
	// statements are those in force, one for each keyword.
	statements []submit.Option
	jobs       []*submit.Job
	// stepStart is the line of the latest queue statement. What stands above it is inherited.
	stepStart int
	stepNames []string
	macros    header.Macros
}

func (f *file) isKeyword(line pbsscript.Line) bool {
	words := strings.Fields(strings.ToLower(line.Text))
	if len(words) == 0 || !strings.Contains(words[0], "_") {
		return false
	}
	_, known := f.rows.Find(words[0])
	return known
}

func (f *file) set(o submit.Option) {
	f.forget(keyword(o))
	f.statements = append(f.statements, o)
}

func (f *file) forget(names ...string) {
	isNamed := func(o submit.Option) bool { return slices.Contains(names, keyword(o)) }
	f.statements = slices.DeleteFunc(f.statements, isNamed)
}

func (f *file) find(name string) (submit.Option, bool) {
	i := slices.IndexFunc(f.statements, func(o submit.Option) bool { return keyword(o) == name })
	if i < 0 {
		return submit.Option{}, false
	}
	return f.statements[i], true
}

func (f *file) addStep(queue submit.Option) error {
	if len(f.jobs) == maxSteps {
		return queue.Refuse(submit.StatusUsage, "a file may have at most %d steps", maxSteps)
	}
	named, _ := f.find("step_name")
	name := cmp.Or(named.Value(), fmt.Sprint(len(f.jobs)))
	if slices.Contains(f.stepNames, name) {
		return named.Refuse(submit.StatusUsage, "an earlier step has this name")
	}
	f.forgetUnfitting()
	f.stepStart = queue.Position.Line
	s := newStep(f, name)
	s.Honour(queue, "the end of step "+name)
	job, err := s.build()
	if err != nil {
		return err
	}
	f.jobs, f.stepNames = append(f.jobs, job), append(f.stepNames, name)
	// A later step inherits all the others.
	f.forget("step_name", "dependency")
	return nil
}

// forgetUnfitting drops the counts of an earlier step that would contradict this one's own statements.
func (f *file) forgetUnfitting() {
	isOwn := func(name string) bool {
		o, found := f.find(name)
		return found && o.Position.Line > f.stepStart
	}
	var unfitting []string
	switch kind, _ := f.find("job_type"); {
	case strings.EqualFold(kind.Value(), "serial"):
		unfitting = []string{"node", "min_processors", "tasks_per_node", "total_tasks", "blocking"}
	case isOwn("blocking"):
		unfitting = []string{"node", "tasks_per_node"}
	case isOwn("total_tasks"):
		unfitting = []string{"tasks_per_node"}
	case isOwn("tasks_per_node"):
		unfitting = []string{"total_tasks", "blocking"}
	}
	f.forget(slices.DeleteFunc(unfitting, isOwn)...)
}

func (f *file) noteUnused(late []submit.Option) {
	if len(late) == 0 {
		return
	}
	finding := translate.Finding{Level: translate.Ignored, Position: late[0].Position, Subject: late[0].String()}
	why := translate.LateDirective.Because("no queue statement follows").Advise("move it above the last one")
	last := &f.jobs[len(f.jobs)-1].Submission
	last.Findings = append(last.Findings, finding.Explain(why))
}
