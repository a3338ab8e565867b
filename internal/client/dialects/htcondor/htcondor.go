// Package htcondor is the front end for HTCondor's submit files of the vanilla universe, on a shared file system. Such
// a file is no script: it names a program, and its queue statements make the jobs that run it.
package htcondor

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellscan"
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// maxJobs bounds the jobs of a file that is no array.
	maxJobs       = 5000
	maxKeys       = 200
	maxStatements = 50_000
)

// FrontEnd returns the front end.
func FrontEnd() submit.FrontEnd {
	return submit.FrontEnd{Name: pbs.CondorDialect, Title: "HTCondor", Recognise: recognise, Read: read}
}

// statement is "KEY = VALUE", or a word such as queue and what follows it.
type statement struct {
	submit.Option
	// spaced is set if a blank precedes the =, which no shell allows.
	assigns, spaced bool
	key             string
	// row has no function for a key that only defines a macro.
	row header.Row[*job]
}

// keyOf ignores case, and underscores in HTCondor's own words: WhenToTransferOutput is when_to_transfer_output.
func keyOf(name string) string {
	name = strings.ToLower(name)
	if custom, found := strings.CutPrefix(name, "my."); found {
		name = "+" + custom
	}
	return strings.ReplaceAll(name, "_", "")
}

func (s statement) isQueue() bool { return !s.assigns && s.key == "queue" }

// statements joins continued lines, and the lines of a queue statement's list.
func statements(script submit.Script) iter.Seq[statement] {
	return func(yield func(statement) bool) {
		var joined strings.Builder
		number, first, inList := 0, 0, false
		for line := range bytes.Lines(script.Text) {
			number++
			text := strings.TrimSpace(strings.ReplaceAll(string(line), "\u00a0", " "))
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
	s.Name, s.key = text[:end], keyOf(text[:end])
	value, assigns := strings.CutPrefix(strings.TrimSpace(text[end:]), "=")
	s.Values, s.assigns = []string{strings.TrimSpace(value)}, assigns && end > 0
	s.spaced = s.assigns && text[end] != '='
	return s
}

// recognise wants a file that names its program or universe before anything that is no assignment. A script may start
// so too, so the file also needs a queue statement, or that assignment must be one that no script could have.
func recognise(text []byte) (line int, found bool) {
	first, _, _ := bytes.Cut(text, []byte("\n"))
	isProgram := bytes.HasPrefix(first, []byte("#!")) && !shellscan.NamesShell(first)
	named := false
	for s := range statements(submit.Script{Text: text}) {
		line = cmp.Or(line, s.Position.Line)
		switch {
		case s.isQueue():
			return line, named
		case s.assigns && (s.key == "executable" || s.key == "universe"):
			if s.spaced && !isProgram && !strings.ContainsAny(s.Value(), `"'([`) {
				return line, true
			}
			named = true
		case !s.assigns && !named && s.key != "include" || strings.Contains(s.Value(), "<<"):
			return 0, false
		}
	}
	return 0, false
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
	queues, all := 0, 0
	for s := range statements(script) {
		all++
		if s.isQueue() {
			queues++
		}
		if all > maxStatements || queues > maxJobs {
			s.Values = nil
			return nil, s.Refuse(submit.StatusUsage, "a file may have %d statements, and %d of them may be queue; split it",
				maxStatements, maxJobs)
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
		return nil, o.Refuse(submit.StatusUsage, "the file makes no job; it needs a queue statement with a count or items")
	}
	return f.jobs, nil
}

func (f *file) find(key string) int {
	return slices.IndexFunc(f.assignments, func(s statement) bool { return s.key == key })
}

// assign lets a value build on the key's earlier one.
func (f *file) assign(s statement) error {
	earlier := ""
	if i := f.find(s.key); i >= 0 {
		earlier = f.assignments[i].Value()
		f.assignments = slices.Delete(f.assignments, i, i+1)
	}
	own := "$(" + s.Name + ")"
	if strings.Count(s.Value(), own)*len(earlier)+len(s.Value()) > pbs.MaxValueBytes || len(f.assignments) == maxKeys {
		return s.Refuse(submit.StatusUsage, "a file may have %d keys, with values of %d bytes", maxKeys, pbs.MaxValueBytes)
	}
	s.Values = []string{strings.ReplaceAll(s.Value(), own, earlier)}
	s.row, _ = f.rows.Find(s.key)
	f.assignments = append(f.assignments, s)
	return nil
}
