package pbs

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

type dependGrammar struct {
	Clauses []struct {
		Words []string `parser:"@Word (':' @Word)*"`
	} `parser:"@@ (',' @@)*"`
}

var dependParser = sync.OnceValue(func() *participle.Parser[dependGrammar] {
	rules := []lexer.SimpleRule{
		{Name: "Word", Pattern: `[^:,\s]+`}, {Name: "Mark", Pattern: `[:,]`}, {Name: "space", Pattern: `\s+`},
	}
	return participle.MustBuild[dependGrammar](participle.Lexer(lexer.MustSimple(rules)))
})

// DependReader reads dependencies. Its zero value takes every id for one of this server's.
type DependReader struct {
	// IsOwn reports whether an id, which names the server, is of this one.
	IsOwn func(id, server string) bool
	// Foreign looks up an id whose server is a backend. It returns false for any other server.
	Foreign func(id ID, server string) (Dependency, bool, error)
	// Named returns the jobs that a job name stands for. Only Moab's form has names.
	Named func(name string) ([]ID, error)
}

// Add adds a value of -W depend to d, such as "afterok:1:2.head,afteranyarray:3[][2],on:1".
func (r DependReader) Add(d *Depends, text string) error {
	return eachClause(text, func(words []string) error { return d.add(words[0], words[1:], r.byID) })
}

// AddMoab adds a value of -l depend to d. There a job may be given by its name, and "1:2" waits for both jobs to end.
func (r DependReader) AddMoab(d *Depends, text string) error {
	return eachClause(text, func(words []string) error {
		kind := strings.ToLower(words[0])
		_, _, waits := parseDependType(kind)
		if waits || slices.Contains([]string{"on", "synccount", "syncwith"}, kind) {
			return d.add(kind, words[1:], r.byIDOrName)
		}
		return d.add("afterany", words, r.byIDOrName)
	})
}

func eachClause(text string, take func(words []string) error) error {
	if strings.Count(text, ":")+strings.Count(text, ",") > 2*MaxDependencies {
		return ErrTooManyDependencies
	}
	parsed, err := dependParser().ParseString("", text)
	if err != nil {
		return errors.New("write TYPE:ID[:ID...], with commas between types; an id may be missing")
	}
	for _, clause := range parsed.Clauses {
		if err := take(clause.Words); err != nil {
			return err
		}
	}
	return nil
}

func parseDependType(kind string) (event Event, before, known bool) {
	name, after := strings.CutPrefix(kind, "after")
	if !after {
		name, before = strings.CutPrefix(kind, "before")
	}
	event = Event(strings.TrimPrefix(strings.TrimSuffix(name, "array"), "start"))
	return event, before, (after || before) && slices.Contains([]Event{OnStart, OnSuccess, OnFailure, OnEnd}, event)
}

// parseOwnType reads the types that Torque does not have.
func parseOwnType(kind string) (like Dependency, known bool) {
	name, after := strings.CutPrefix(kind, "after")
	_, _, isExit := Event(name).ExitCodes()
	switch {
	case after && (isExit || Event(name) == OnGone):
		return Dependency{Event: Event(name)}, true
	case kind == "aftereach":
		return Dependency{Event: OnEnd, Count: Paired}, true
	case kind == "aftereachok":
		return Dependency{Event: OnSuccess, Count: Paired}, true
	}
	return Dependency{}, false
}

func (d *Depends) addOwn(kind string, like Dependency, jobs []string, read func(string) ([]Dependency, error)) error {
	if len(jobs) == 0 {
		return fmt.Errorf("%s names no job", kind)
	}
	for _, job := range jobs {
		found, err := read(job)
		if err != nil {
			return err
		}
		if found[0].IsForeign() || found[0].Count > 0 {
			return fmt.Errorf("%s takes only this server's jobs, and no count", kind)
		}
		like.Job = found[0].Job
		d.After = append(d.After, like)
	}
	if len(d.After)+len(d.Before) > MaxDependencies {
		return ErrTooManyDependencies
	}
	return nil
}

func (d *Depends) add(kind string, jobs []string, read func(string) ([]Dependency, error)) error {
	kind = strings.ToLower(kind)
	if kind == "on" {
		n, err := strconv.ParseUint(strings.Join(jobs, ":"), 10, 31)
		if err != nil {
			return errors.New("on takes one number")
		}
		d.On = min(d.On+int(n), math.MaxInt32)
		return nil
	}
	if like, isOwn := parseOwnType(kind); isOwn {
		return d.addOwn(kind, like, jobs, read)
	}
	event, before, known := parseDependType(kind)
	if !known {
		return fmt.Errorf("%s is not a supported type; use after, afterok, afternotok, afterany, "+
			"their before and array forms, or on", kind)
	}
	list := &d.After
	if before {
		list = &d.Before
	}
	if len(jobs) == 0 && !slices.Contains(d.Cleared, event) {
		d.Cleared = append(d.Cleared, event)
	}
	for _, job := range jobs {
		found, err := read(job)
		if err != nil {
			return err
		}
		for _, dependency := range found {
			if before && dependency.IsForeign() {
				return fmt.Errorf("%s is Slurm's own job, which cannot be made to wait", job)
			}
			dependency.Event = event
			*list = append(*list, dependency)
		}
		if len(d.After)+len(d.Before) > MaxDependencies {
			return ErrTooManyDependencies
		}
	}
	return nil
}

// countedArray matches "3[][2].head" and "3[].head[2]".
var countedArray = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+\[\])(?:\[([^\]]*)\]([.@][^\[\]]*)?|([.@][^\[\]]*)\[([^\]]*)\])$`)
})

var serverName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]*$`) })

// byID reads a job id. An array's may have a count.
func (r DependReader) byID(text string) ([]Dependency, error) {
	idText, count := text, 0
	if parts := countedArray().FindStringSubmatch(text); parts != nil {
		n, err := strconv.ParseUint(parts[2]+parts[5], 10, 31)
		if err != nil || n == 0 {
			return nil, fmt.Errorf("the count in %s is not a number above 0", text)
		}
		idText, count = parts[1]+parts[3]+parts[4], int(n)
	}
	id, server, ok := ParseID(idText)
	_, at, _ := strings.Cut(idText, "@")
	switch {
	case !ok || !serverName().MatchString(server) || !serverName().MatchString(at):
		return nil, fmt.Errorf("%s is not a job id", text)
	case r.IsOwn != nil && !r.IsOwn(idText, server):
		return r.elsewhere(text, id, server, count)
	}
	return []Dependency{{Job: id, Count: count}}, nil
}

func (r DependReader) elsewhere(text string, id ID, server string, count int) ([]Dependency, error) {
	if r.Foreign != nil {
		found, isBackend, err := r.Foreign(id, server)
		if isBackend && count > 0 {
			return nil, fmt.Errorf("%s: an array of Slurm's takes no count", text)
		}
		if isBackend {
			return []Dependency{found}, err
		}
	}
	return nil, fmt.Errorf("%s is not a job of this server", text)
}

// byIDOrName reads "12", "jobid.12", "Moab.12", "prepare" or "jobname.prepare".
func (r DependReader) byIDOrName(text string) ([]Dependency, error) {
	prefix, rest, _ := strings.Cut(text, ".")
	name := text
	switch strings.ToLower(prefix) {
	case "jobid":
		return r.byID(rest)
	case "jobname":
		name = rest
	default:
		id := text
		if prefix == "Moab" {
			id = rest
		}
		found, err := r.byID(id)
		if err == nil || r.Named == nil {
			return found, err
		}
	}
	if r.Named == nil {
		return nil, fmt.Errorf("%s is not a job id", text)
	}
	ids, err := r.Named(name)
	found := make([]Dependency, len(ids))
	for i, id := range ids {
		found[i].Job = id
	}
	return found, err
}
