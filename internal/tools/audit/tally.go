package audit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

type causeKey struct {
	level Level
	topic string
	cause translate.Cause
}

// namesakes is the scripts that give their jobs one name.
type namesakes struct {
	files  []*File
	causes map[*Cause]int
	levels [levelCount]int
	// mixed is set if the files have several owners.
	mixed     bool
	coreHours float64
}

type ownedName struct{ owner, name string }

// tally weighs the causes.
type tally struct {
	report *Report
	causes map[causeKey]*Cause
	users  map[string]*User
	// scripts has an entry without an owner for all scripts of a name.
	scripts  map[ownedName]*namesakes
	requests map[*request][]*Cause
}

func (t *tally) causeOf(f *Finding) *Cause {
	key := causeKey{f.Level, f.topic, f.problem.Cause}
	if t.causes[key] == nil {
		t.causes[key] = &Cause{Level: f.Level, Topic: f.topic, Why: f.why(), Fix: f.fix(), users: map[string]bool{}}
	}
	return t.causes[key]
}

// causesOf returns each cause of the findings once, and notes its place. A line of zero stands for the finding's own.
func (t *tally) causesOf(findings []Finding, path string, line int) (causes []*Cause) {
	for i := range findings {
		f := &findings[i]
		if f.Level == Exact {
			continue
		}
		if c := t.causeOf(f); !slices.Contains(causes, c) {
			causes = append(causes, c)
			if len(c.Places) < maxExamples {
				c.Places = append(c.Places, Place{path, cmp.Or(line, f.Line), f.Subject})
			}
		}
	}
	return causes
}

func (t *tally) user(name string) *User {
	if t.users[name] == nil {
		t.users[name] = &User{Name: name}
	}
	return t.users[name]
}

func (t *tally) addFile(file *File) {
	r, user := t.report, t.user(file.Owner)
	r.Kinds[file.Kind]++
	r.Levels[file.Verdict].Scripts++
	user.Scripts++
	if file.Verdict >= Fails {
		user.BlockedScripts++
	}
	for _, f := range file.Findings {
		if !f.inBody && f.Line > 0 {
			r.Levels[f.Level].Directives++
		}
	}
	causes := t.causesOf(file.Findings, file.Path, 0)
	for _, c := range causes {
		c.Scripts++
		c.users[file.Owner] = true
	}
	if file.JobName == "" || r.Logs.Files == 0 {
		return
	}
	for _, key := range []ownedName{{file.Owner, file.JobName}, {name: file.JobName}} {
		n := t.scripts[key]
		if n == nil {
			n = &namesakes{causes: map[*Cause]int{}}
			t.scripts[key] = n
		}
		n.files = append(n.files, file)
		n.mixed = n.mixed || n.files[0].Owner != file.Owner
		n.levels[file.Verdict]++
		for _, c := range causes {
			n.causes[c]++
		}
	}
}

// tie returns the scripts that a batch of jobs may have come from, or nil. The name alone will do if only one owner
// has scripts of that name, as in a copied tree or a group's shared script.
func (t *tally) tie(b *batch) *namesakes {
	if n := t.scripts[ownedName{b.user, b.name}]; n != nil {
		t.report.Logs.TiedByOwner += b.jobs
		return n
	}
	if n := t.scripts[ownedName{name: b.name}]; n != nil && !n.mixed {
		t.report.Logs.TiedByName += b.jobs
		return n
	}
	return nil
}

// addBatch counts jobs in full for the causes in their own request, and in equal parts for each script of their name.
func (t *tally) addBatch(b *batch) {
	r, user := t.report, t.user(b.user)
	r.Logs.Jobs += b.jobs
	r.Logs.CoreHours += b.coreHours
	user.CoreHours += b.coreHours
	own, rated := t.requests[b.request]
	if !rated {
		own = t.causesOf(b.request.findings, b.request.file, b.request.line)
		t.requests[b.request] = own
	}
	touch := func(c *Cause, part float64) {
		c.jobs, c.CoreHours, c.users[b.user] = c.jobs+part*float64(b.jobs), c.CoreHours+part*b.coreHours, true
	}
	rate := func(level Level, part float64) {
		level = max(level, worst(b.request.findings))
		r.Levels[level].CoreHours += part * b.coreHours
		if level >= Fails {
			user.BlockedCoreHours += part * b.coreHours
		}
	}
	for _, c := range own {
		touch(c, 1)
	}
	n := t.tie(b)
	if n == nil {
		rate(Exact, 1)
		return
	}
	n.coreHours += b.coreHours
	for level, count := range n.levels {
		rate(Level(level), float64(count)/float64(len(n.files)))
	}
	for c, count := range n.causes {
		if !slices.Contains(own, c) {
			touch(c, float64(count)/float64(len(n.files)))
		}
	}
}

func (t *tally) finish() {
	r := t.report
	for _, file := range r.Files {
		for _, key := range []ownedName{{file.Owner, file.JobName}, {name: file.JobName}} {
			if n := t.scripts[key]; n != nil {
				file.CoreHours += n.coreHours / float64(len(n.files))
			}
		}
	}
	t.rankCauses()
	for _, file := range r.Files {
		for i := range file.Findings {
			if f := &file.Findings[i]; f.Level != Exact {
				f.Cause = t.causeOf(f).Rank
			}
		}
	}
	r.Users = slices.AppendSeq([]*User{}, maps.Values(t.users))
	slices.SortFunc(r.Users, func(a, b *User) int {
		return cmp.Or(cmp.Compare(b.BlockedCoreHours, a.BlockedCoreHours), b.BlockedScripts-a.BlockedScripts,
			strings.Compare(a.Name, b.Name))
	})
}

// rankCauses puts those that stop jobs before those that only change them.
func (t *tally) rankCauses() {
	r := t.report
	r.Causes = slices.AppendSeq([]*Cause{}, maps.Values(t.causes))
	for _, c := range r.Causes {
		c.Users, c.Jobs = len(c.users), int(math.Round(c.jobs))
		c.weight = ratio(c.Scripts, len(r.Files)) + ratio(c.Users, len(t.users)) + ratio(c.CoreHours, r.Logs.CoreHours)
	}
	stops := func(c *Cause) int { return int(c.Level / Fails) }
	slices.SortFunc(r.Causes, func(a, b *Cause) int {
		return cmp.Or(stops(b)-stops(a), cmp.Compare(b.weight, a.weight), cmp.Compare(b.Level, a.Level),
			strings.Compare(a.Topic, b.Topic), strings.Compare(a.Why, b.Why), strings.Compare(a.Fix, b.Fix))
	})
	for i, c := range r.Causes {
		c.Rank = i + 1
	}
}

func ratio[N int | float64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
