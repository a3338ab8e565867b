// Package htcondor is the front end for HTCondor's submit files of the vanilla universe, on a shared file system. Such
// a file is no script: it names a program, and its queue statements make the jobs that run it.
package htcondor

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// maxJobs bounds the jobs of a file that is no array.
	maxJobs = 5000
	maxKeys = 1000
)

// FrontEnd returns the front end.
func FrontEnd() submit.FrontEnd {
	return submit.FrontEnd{Name: pbs.CondorDialect, Title: "HTCondor", Recognise: recognise, Read: read}
}

// statement is "KEY = VALUE", or a word such as queue and what follows it.
type statement struct {
	submit.Option
	assigns bool
}

// key ignores case, and underscores in HTCondor's own words: WhenToTransferOutput is when_to_transfer_output.
func (s statement) key() string {
	name := strings.ToLower(s.Name)
	if custom, found := strings.CutPrefix(name, "my."); found {
		name = "+" + custom
	}
	return strings.ReplaceAll(name, "_", "")
}

func (s statement) isQueue() bool { return !s.assigns && s.key() == "queue" }

// statements joins continued lines, and the lines of a queue statement's list.
func statements(script submit.Script) iter.Seq[statement] {
	return func(yield func(statement) bool) {
		var joined strings.Builder
		number, first, inList := 0, 0, false
		for line := range bytes.Lines(script.Text) {
			number++
			text := strings.TrimSpace(string(line))
			if strings.HasPrefix(text, "#") || text == "" && joined.Len() == 0 {
				continue
			}
			if joined.Len() == 0 {
				first = number
				inList = parseStatement(text).isQueue() && strings.Count(text, "(") > strings.Count(text, ")")
			} else if inList {
				inList = !strings.HasPrefix(text, ")")
			}
			text, continued := strings.CutSuffix(text, `\`)
			joined.WriteString(text)
			if inList {
				joined.WriteByte('\n')
			}
			if !continued && !inList && !yield(placed(&joined, script.Name, first)) {
				return
			}
		}
		if joined.Len() > 0 {
			yield(placed(&joined, script.Name, first))
		}
	}
}

// placed takes the statement out of joined.
func placed(joined *strings.Builder, file string, line int) statement {
	s := parseStatement(joined.String())
	s.Position = translate.Position{File: file, Line: line, Column: 1}
	joined.Reset()
	return s
}

func parseStatement(text string) (s statement) {
	end := strings.IndexAny(text+" ", " \t=")
	s.Name = text[:end]
	value, assigns := strings.CutPrefix(strings.TrimSpace(text[end:]), "=")
	s.Values, s.assigns = []string{strings.TrimSpace(value)}, assigns && end > 0
	return s
}

// recognise wants a file that names its program or universe before anything that is no assignment, and that has a
// queue statement. A script may start with assignments too.
func recognise(text []byte) (line int, found bool) {
	named := false
	for s := range statements(submit.Script{Text: text}) {
		if line == 0 {
			line = s.Position.Line
		}
		switch {
		case s.isQueue():
			return line, named
		case s.assigns && (s.key() == "executable" || s.key() == "universe"):
			named = true
		case !s.assigns && !named && s.key() != "include" || strings.Contains(s.Value(), "<<"):
			return 0, false
		}
	}
	// No shell takes blanks around its =, so this is a submit file that lacks its last line.
	return line, named && !bytes.HasPrefix(text, []byte("#!")) &&
		bytes.Contains(bytes.ToLower(text), []byte("universe = vanilla"))
}

// file is a submit file, as far as it has been read.
type file struct {
	in     submit.Invocation
	name   string
	rows   header.Table[*job]
	macros header.Macros
	// perElement has the names of the rows whose values may differ within an array.
	perElement []string
	// assignments are those in force, one for each key.
	assignments []statement
	// used has the keys that macros have referred to.
	used map[string]bool
	jobs []*submit.Job
}

func read(in submit.Invocation, script submit.Script) ([]*submit.Job, error) {
	f := &file{in: in, name: script.Name, used: map[string]bool{}}
	f.rows, f.perElement = keys()
	queues := 0
	for s := range statements(script) {
		if s.isQueue() {
			queues++
		}
	}
	last := statement{Option: submit.Option{Position: translate.Position{File: script.Name, Line: 1, Column: 1}}}
	for s := range statements(script) {
		var err error
		switch last = s; {
		case s.isQueue():
			err = f.queue(s, queues == 1)
		case s.assigns:
			err = f.assign(s)
		default:
			s.Values = nil
			err = s.Refuse(submit.StatusUsage, "write KEY = VALUE or a queue statement; if and include are not read")
		}
		if err != nil {
			return nil, err
		}
	}
	if len(f.jobs) == 0 {
		o := submit.Option{Name: "queue", Position: last.Position}
		return nil, o.Refuse(submit.StatusUsage, "the file makes no job; it needs a queue statement that has a count or items")
	}
	return f.jobs, nil
}

func (f *file) find(key string) int {
	return slices.IndexFunc(f.assignments, func(s statement) bool { return s.key() == key })
}

// assign lets a value build on the key's earlier one.
func (f *file) assign(s statement) error {
	earlier := ""
	if i := f.find(s.key()); i >= 0 {
		earlier = f.assignments[i].Value()
		f.assignments = slices.Delete(f.assignments, i, i+1)
	}
	own := "$(" + s.Name + ")"
	if strings.Count(s.Value(), own)*len(earlier)+len(s.Value()) > pbs.MaxValueBytes || len(f.assignments) == maxKeys {
		return s.Refuse(submit.StatusUsage, "a file may have %d keys, with values of %d bytes", maxKeys, pbs.MaxValueBytes)
	}
	s.Values = []string{strings.ReplaceAll(s.Value(), own, earlier)}
	f.assignments = append(f.assignments, s)
	return nil
}
