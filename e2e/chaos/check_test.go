package chaos

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// probeName is the one job that is not part of the load.
const probeName = "all-cores"

// wholeRecord matches neither a record that was cut short nor two that ran together.
var wholeRecord = regexp.MustCompile(`^\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;E;[^;]+;[^;]+\n$`)

var fairRefusal = regexp.MustCompile("no space left on device|cannot connect to server")

var elementIndex = regexp.MustCompile(`\[\d+\]`)

// evidence is what was asked of a cluster, and what it did. Jobs go by their names.
type evidence struct {
	submissions []*submission
	// journal has the lines that the jobs wrote themselves, in order.
	journal []string
	shown   map[string]shownJob
	// records are the accounting log's end records.
	records map[string][]string
	// files are the delivered streams, as o/NAME and e/NAME, and the kept ones by their paths.
	files map[string]string
	leaks []string
}

// shownJob is a job in qstat.
type shownJob struct {
	ID      string `xml:"Job_Id"`
	Name    string `xml:"Job_Name"`
	State   string `xml:"job_state"`
	Status  string `xml:"exit_status"`
	Comment string `xml:"comment"`
	Hint    string `xml:"sched_hint"`
	times   int
}

// life is what the journal says of a job. began and ended are line numbers.
type life struct {
	began, ended []int
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func field(record, key string) string {
	_, rest, _ := strings.Cut(record, " "+key+"=")
	value, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return value
}

func (e *evidence) lives() map[string]life {
	lives := map[string]life{}
	for i, line := range e.journal {
		name, rest, _ := strings.Cut(line, " ")
		l := lives[name]
		switch event, _, _ := strings.Cut(rest, " "); event {
		case "began":
			l.began = append(l.began, i)
		case "ended":
			l.ended = append(l.ended, i)
		}
		lives[name] = l
	}
	return lives
}

// problems returns every broken promise.
func (e *evidence) problems() (problems []string) {
	lives := e.lives()
	exists := func(j job) bool { return len(lives[j.name].began)+e.shown[j.name].times+len(e.records[j.name]) > 0 }
	for _, s := range e.submissions {
		stored := slices.ContainsFunc(s.jobs(), exists)
		switch {
		case s.answer == refused && stored:
			problems = append(problems, fmt.Sprintf("%s exists, though it was refused: %s", s.name, s.said))
		case s.answer == refused && !fairRefusal.MatchString(s.said):
			problems = append(problems, fmt.Sprintf("%s was refused without cause: %s", s.name, s.said))
		case s.answer == acknowledged || stored:
			for _, j := range s.jobs() {
				for _, flaw := range slices.Concat(flawsInRun(s, j, lives), e.flawsInReport(s, j), e.flawsInOutput(j)) {
					problems = append(problems, j.name+" "+flaw)
				}
			}
		}
	}
	for _, leak := range e.leaks {
		problems = append(problems, "leaked "+leak)
	}
	return problems
}

func flawsInRun(s *submission, j job, lives map[string]life) (flaws []string) {
	l := lives[j.name]
	if len(l.began) != 1 || len(l.ended) != 1 {
		return []string{fmt.Sprintf("began %d times and ran to its end %d times", len(l.began), len(l.ended))}
	}
	if s.parent == nil {
		return nil
	}
	for _, parent := range s.parent.jobs() {
		if ended := lives[parent.name].ended; len(ended) == 0 || ended[0] > l.began[0] {
			flaws = append(flaws, "began before the end of "+parent.name)
		}
	}
	return flaws
}

func (e *evidence) flawsInReport(s *submission, j job) (flaws []string) {
	shown, records, status := e.shown[j.name], e.records[j.name], strconv.Itoa(j.status)
	array := elementIndex.ReplaceAllString(shown.ID, "[]")
	switch {
	case shown.times != 1:
		flaws = append(flaws, fmt.Sprintf("is in qstat %d times", shown.times))
	case s.answer == acknowledged && array != s.said:
		flaws = append(flaws, fmt.Sprintf("was acknowledged as %s, and is %s", s.said, shown.ID))
	case shown.State != "C" || shown.Status != status:
		const format = "(%s) has state %s and status %q, not C and %s: %s"
		flaws = append(flaws, fmt.Sprintf(format, shown.ID, shown.State, shown.Status, status, shown.Comment))
	}
	switch {
	case len(records) != 1:
		flaws = append(flaws, fmt.Sprintf("has %d end records", len(records)))
	case !wholeRecord.MatchString(records[0]):
		flaws = append(flaws, fmt.Sprintf("has a broken end record: %q", records[0]))
	case field(records[0], "Exit_status") != status:
		flaws = append(flaws, fmt.Sprintf("is accounted with status %s, not %s", field(records[0], "Exit_status"), status))
	}
	return flaws
}

func (e *evidence) summary() string {
	answers, jobs := map[answer]int{}, map[string]int{}
	for _, s := range e.submissions {
		answers[s.answer]++
		if s.answer == acknowledged {
			jobs[s.queue] += len(s.jobs())
		}
	}
	return fmt.Sprintf("submissions: %d acknowledged, %d refused, %d unanswered\njobs: %d native, %d on Slurm\n%s",
		answers[acknowledged], answers[refused], answers[unanswered], jobs[nativeQueue], jobs[slurmQueue], e.outputSummary())
}
