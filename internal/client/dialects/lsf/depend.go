package lsf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Remembered is how long a job that has ended is still listed, and still counts among the jobs of its name.
const Remembered = time.Hour

// NoSuchJob returns LSF's words for a job that is not known.
func NoSuchJob(job string) string { return fmt.Sprintf("%.200s: No matching job found", job) }

// waiting is the dependencies of -w while they are read.
type waiting struct {
	*job
	// byKind has the ids for each type of the attribute "depend".
	byKind map[string][]string
	count  int
	// recent returns the caller's jobs that are unfinished, or have ended lately.
	recent func() []api.Job
	// unresolved is set if a name could not be looked up.
	unresolved bool
}

func (j *job) settleDependencies() error {
	o := j.given["-w"]
	if strings.TrimSpace(o.Value()) == "" {
		return nil
	}
	j.words.Dependency = api.Text(o.Value())
	w := &waiting{job: j, byKind: map[string][]string{}}
	w.recent = sync.OnceValue(func() []api.Job {
		return j.site.OwnJobsSince(time.Now().Add(-Remembered), WordsAttributes...)
	})
	return j.record(o, w.read(o))
}

func (w *waiting) read(o submit.Option) header.Outcome {
	conditions, err := conditionsOf(o.Value())
	if err != nil {
		w.phrase.Words = "Dependency condition syntax error"
		return header.Refuse("%v", err)
	}
	for _, c := range conditions {
		t, err := soleTest(c)
		if err == nil {
			err = w.add(t)
		}
		if err != nil {
			return header.Refuse("%v", err)
		}
	}
	var clauses []string
	for _, kind := range slices.Sorted(maps.Keys(w.byKind)) {
		clauses = append(clauses, kind+":"+strings.Join(w.byKind[kind], ":"))
	}
	w.Set(pbs.AttrDepend, strings.Join(clauses, ","), o.Position)
	if w.unresolved {
		w.Note(o, translate.Approximated, translate.NamedJobs.Because("the jobs of these names are looked up at submission"))
	}
	return header.Exact("the job waits for these")
}

// soleTest returns the one test that a condition amounts to. A job that is done or has exited has ended.
func soleTest(c condition) (test, error) {
	plain := func(part condition, name string) bool {
		return part.test != nil && !part.negated && strings.ToLower(part.Name) == name && part.Value == "" &&
			part.Subject != "" && part.Subject == c.tests()[0].Subject
	}
	switch p := c.parts; {
	case len(p) == 2 && (plain(p[0], "done") && plain(p[1], "exit") || plain(p[0], "exit") && plain(p[1], "done")):
		return test{Name: "ended", Subject: p[0].Subject}, nil
	case c.test == nil || c.negated:
		return test{}, errors.New("|| and ! cannot be honoured; join the conditions with &&")
	case c.Compared != "":
		return test{}, errors.New("write conditions such as done(JOB) or exit(JOB, > 1)")
	case c.Subject == "":
		return test{Name: "done", Subject: c.Name}, nil
	}
	return *c.test, nil
}

// kindOf returns the type of dependency for a test, and the number of an array's elements that suffice, if not all.
func kindOf(t test) (kind string, count int, err error) {
	name := strings.ToLower(t.Name)
	event, counts := strings.CutPrefix(name, "num")
	kind, known := map[string]string{
		"done": "afterok", "post_done": "afterok", "ended": "afterany", "exit": "afternotok", "started": "after",
		"start": "after",
	}[event]
	value, valueErr := strconv.Atoi(t.Value)
	switch {
	case !known:
		return "", 0, fmt.Errorf("%.40s() cannot be honoured; use done, ended, exit, started or numdone", name)
	case t.Value+t.Operator == "" && !counts, t.Value == "*" && counts:
		return kind, 0, nil
	case valueErr != nil || value < 0 || value > pbs.MaxArrayElements || !counts && event != "exit":
		return "", 0, fmt.Errorf("%s() does not take this value", name)
	case !counts:
		kind, err = exitKind(t.Operator, value)
		return kind, 0, err
	case t.Operator == ">":
		return kind, value + 1, nil
	case value > 0 && slices.Contains([]string{">=", "==", "=", ""}, t.Operator):
		return kind, value, nil
	}
	return "", 0, fmt.Errorf("%s() can only wait until a count is reached; write >= N", name)
}

func exitKind(operator string, value int) (string, error) {
	const highest = 255
	if operator == "!=" && value == 0 {
		return "afternotok", nil
	}
	bounds, known := map[string][2]int{
		"": {value, value}, "=": {value, value}, "==": {value, value}, ">": {value + 1, highest}, ">=": {value, highest},
		"<": {1, value - 1}, "<=": {1, value},
	}[operator]
	least, most := max(bounds[0], 1), min(bounds[1], highest)
	if !known || least > most {
		return "", errors.New("exit() can wait for one range of exit codes, from 1 to 255")
	}
	return fmt.Sprintf("afterexit=%d-%d", least, most), nil
}

func (w *waiting) add(t test) error {
	kind, count, err := kindOf(t)
	if err != nil {
		return err
	}
	word, request := CutIndexes(unquote(t.Subject))
	request = strings.TrimSpace(request)
	if id, _, isID := pbs.ParseID(word); isID && id.IsElement() {
		request = strconv.FormatInt(id.Index, 10)
	}
	numbers, err := w.numbersOf(word, t.Subject != unquote(t.Subject))
	if err != nil {
		return err
	}
	suffixes := []string{""}
	switch {
	case count > 0:
		suffixes = []string{fmt.Sprintf("[][%d]", count)}
	case request == "*" && w.indexes != nil:
		if kind, err = w.pair(kind, numbers); err != nil {
			return err
		}
	case request != "" && request != "*":
		indexes, err := pbs.ParseIndexSet(request)
		if err != nil || indexes.Len() > pbs.MaxDependencies {
			return cmp.Or(err, pbs.ErrTooManyDependencies)
		}
		suffixes = nil
		for index := range indexes.All() {
			suffixes = append(suffixes, fmt.Sprintf("[%d]", index))
		}
	}
	if w.count += len(numbers) * len(suffixes); w.count > pbs.MaxDependencies {
		return pbs.ErrTooManyDependencies
	}
	for _, number := range numbers {
		for _, suffix := range suffixes {
			w.byKind[kind] = append(w.byKind[kind], strconv.FormatInt(number, 10)+suffix)
		}
	}
	return nil
}

// pair returns the type of dependency by which each element waits for the parents' element of the same index.
func (w *waiting) pair(kind string, numbers []int64) (string, error) {
	paired, known := map[string]string{"afterok": "aftereachok", "afterany": "aftereach"}[kind]
	if !known {
		return "", errors.New("only done() and ended() can pair the elements of two arrays")
	}
	for _, number := range numbers {
		parent, found := w.site.Find(number, pbs.AttrArrayRequest)
		theirs, _, _ := pbs.ParseArrayRequest(parent.Attributes.Get(pbs.AttrArrayRequest)) // A plain job has none.
		if shared, _ := w.indexes.Split(theirs); found && shared.Len() != w.indexes.Len() {
			return "", fmt.Errorf("elements are paired by their indexes, and job %d lacks some of this array's", number)
		}
	}
	return paired, nil
}

// numbersOf returns the jobs that an id or a name stands for. The id may be one that qsub has printed.
func (w *waiting) numbersOf(word string, isQuoted bool) (numbers []int64, err error) {
	if id, _, isID := pbs.ParseID(word); isID && !isQuoted {
		w.parents = append(w.parents, pbs.ID{Seq: id.Seq, Index: pbs.Plain})
		return []int64{id.Seq}, nil
	}
	for _, listed := range w.recent() {
		if MatchesName(word, string(WordsOf(listed).Name)) {
			numbers = append(numbers, siteinfo.IDOf(listed).Seq)
		}
	}
	if len(numbers) == 0 && word != "" {
		// A pipeline may have paused for longer than LSF remembers.
		q := api.HistoryQuery{Mine: true, Name: submit.FitName(word), Descending: true, Limit: 1}
		for _, latest := range w.site.Finished(q) {
			numbers = append(numbers, siteinfo.IDOf(latest).Seq)
		}
	}
	if len(numbers) == 0 && !w.In.Offline {
		w.phrase = Error{Words: NoSuchJob(word), Complete: true}
		return nil, fmt.Errorf("you have no job named %.80s", word)
	}
	w.unresolved = w.unresolved || len(numbers) == 0
	slices.Sort(numbers)
	return slices.Compact(numbers), nil
}
