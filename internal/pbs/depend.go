package pbs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// Event is what a dependency waits for. Its value is the end of the type's name, as in "afterok".
type Event string

// The events.
const (
	OnStart   Event = ""
	OnSuccess Event = "ok"
	OnFailure Event = "notok"
	OnEnd     Event = "any"
)

// Dependency ties a job to an event of another job, or of the elements of an array.
type Dependency struct {
	Event Event
	Job   ID
	// Count is the number of elements that suffice. Zero is all.
	Count int
}

// Tally counts what has become of a job or of an array's elements. A job that a dependency dropped has neither
// succeeded nor failed.
type Tally struct{ Total, Started, Succeeded, Failed, Dropped int }

// Ended returns how many have ended in any way.
func (t Tally) Ended() int { return t.Succeeded + t.Failed + t.Dropped }

// Judge says whether the dependency is met, and whether it is or can still be.
func (d Dependency) Judge(t Tally) (met, possible bool) {
	needed := d.Count
	if needed == 0 {
		needed = t.Total
	}
	have := t.Ended()
	switch d.Event {
	case OnStart:
		have = t.Started
	case OnSuccess:
		have = t.Succeeded
	case OnFailure:
		have = t.Failed
	case OnEnd:
	}
	return have >= needed, have+t.Total-t.Ended() >= needed
}

// Depends is a value of -W depend.
type Depends struct {
	// After holds the jobs that this one waits for, and Before those that wait for it.
	After, Before []Dependency
	// On is the number of jobs that have yet to name this one in a before dependency.
	On int
	// Cleared holds the events that were named without a job, which removes such dependencies.
	Cleared []Event
}

// Waits reports whether the job is held back.
func (d *Depends) Waits() bool { return len(d.After) > 0 || d.On > 0 }

type dependGrammar struct {
	Clauses []struct {
		Type string   `parser:"@Word"`
		Jobs []string `parser:"(':' @Word)*"`
	} `parser:"@@ (',' @@)*"`
}

var dependParser = sync.OnceValue(func() *participle.Parser[dependGrammar] {
	rules := []lexer.SimpleRule{{Name: "Word", Pattern: `[^:,\s]+`}, {Name: "Mark", Pattern: `[:,]`}, {Name: "space", Pattern: `\s+`}}
	return participle.MustBuild[dependGrammar](participle.Lexer(lexer.MustSimple(rules)))
})

// ParseDepends reads "afterok:1:2.head,afteranyarray:3[][2],on:1".
func ParseDepends(text string) (Depends, error) {
	var d Depends
	parsed, err := dependParser().ParseString("", text)
	if err != nil {
		return d, errors.New("write TYPE:ID[:ID...], with commas between types; an id may be missing")
	}
	for _, clause := range parsed.Clauses {
		if err := d.add(strings.ToLower(clause.Type), clause.Jobs); err != nil {
			return d, err
		}
	}
	return d, nil
}

func (d *Depends) add(kind string, jobs []string) error {
	if kind == "on" {
		n, err := strconv.ParseUint(strings.Join(jobs, ":"), 10, 31)
		if err != nil {
			return errors.New("on takes one number")
		}
		d.On = int(n)
		return nil
	}
	list := &d.After
	name, known := strings.CutPrefix(kind, "after")
	if !known {
		list = &d.Before
		name, known = strings.CutPrefix(kind, "before")
	}
	event := Event(strings.TrimPrefix(strings.TrimSuffix(name, "array"), "start"))
	if !known || !slices.Contains([]Event{OnStart, OnSuccess, OnFailure, OnEnd}, event) {
		return fmt.Errorf("%s is not a supported type; use after, afterok, afternotok, afterany, their before and array forms, or on", kind)
	}
	if len(jobs) == 0 {
		d.Cleared = append(d.Cleared, event)
	}
	for _, job := range jobs {
		dependency, err := parseParent(job)
		if err != nil {
			return err
		}
		dependency.Event = event
		*list = append(*list, dependency)
	}
	return nil
}

// parseParent reads a job id. An array's may have a count: "3[][2].head" or "3[].head[2]".
func parseParent(text string) (Dependency, error) {
	var d Dependency
	idText := text
	if head, tail, isArray := strings.Cut(text, "[]"); isArray && strings.Contains(tail, "[") {
		_, rest, _ := strings.Cut(tail, "[")
		digits, _, _ := strings.Cut(rest, "]")
		count, err := strconv.ParseUint(digits, 10, 31)
		if err != nil || count == 0 {
			return d, fmt.Errorf("the count in %s is not a number above 0", text)
		}
		idText, d.Count = head+"[]", int(count)
	}
	var ok bool
	if d.Job, _, ok = ParseID(idText); !ok || (d.Count > 0 && d.Job.Index != WholeArray) {
		return d, fmt.Errorf("%s is not a job id", text)
	}
	return d, nil
}

// Format writes the dependencies as qstat shows them, with name giving each job's id.
func (d *Depends) Format(name func(ID) string) string {
	var kinds []string
	jobs := map[string]string{}
	add := func(side string, list []Dependency) {
		for _, dependency := range list {
			kind, id := side+string(dependency.Event), name(dependency.Job)
			if dependency.Job.Index == WholeArray && side == "after" {
				if dependency.Event == OnStart {
					kind += "start"
				}
				kind += "array"
			}
			if dependency.Count > 0 {
				id = strings.Replace(id, "[]", fmt.Sprintf("[][%d]", dependency.Count), 1)
			}
			if jobs[kind] == "" {
				kinds = append(kinds, kind)
			}
			jobs[kind] += ":" + id
		}
	}
	add("after", d.After)
	add("before", d.Before)
	for i, kind := range kinds {
		kinds[i] += jobs[kind]
	}
	if d.On > 0 {
		kinds = append(kinds, "on:"+strconv.Itoa(d.On))
	}
	return strings.Join(kinds, ",")
}
