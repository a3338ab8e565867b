package chaos

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

// probeName is the one job that is not part of the load.
const probeName = "all-cores"

var (
	noServer = regexp.MustCompile("cannot connect to server|may have been carried out")
	// lostOn finds the node of a job that was lost before the server had heard of its start.
	lostOn = regexp.MustCompile(`supervisor on (\S+) was killed`)
	noRoom = regexp.MustCompile("(?i)no space left on device")
)

var elementIndex = regexp.MustCompile(`\[\d+\]`)

// evidence is what was asked of a cluster, what was done to it, and what it did. Jobs go by their names.
type evidence struct {
	submissions []*submission
	harms       []harm
	runs        map[string][]run
	shown       map[string]shownJob
	// books are those of each server, and records the end records of the first.
	books   []books
	records map[string][]string
	// files are the delivered streams, as o/NAME and e/NAME, and the kept ones by their paths.
	files map[string]string
	// denials are qstat's wrong answers during the faults, and holds the comments of the jobs that had to be released.
	denials, holds []string
	leaks          []string
	// strays are temporary folders and files of output that nothing names any more. Each has its job's id in its name.
	strays []string
}

// shownJob is a job in qstat.
type shownJob struct {
	ID      string `xml:"Job_Id"`
	Name    string `xml:"Job_Name"`
	State   string `xml:"job_state"`
	Status  string `xml:"exit_status"`
	Comment string `xml:"comment"`
	Hint    string `xml:"sched_hint"`
	Hosts   string `xml:"exec_host"`
	SlurmID string `xml:"slurm_job_id"`
	times   int
}

// ending is how a job has to have ended, given the harms that it met.
type ending int

const (
	// completed jobs have run to their end, and show their true status.
	completed ending = iota
	// destroyed jobs show that they were lost or killed, and met a harm that does so.
	destroyed
	// dropped jobs depend on an end that their destroyed or dropped parent did not have.
	dropped
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// problems returns every broken promise.
func (e *evidence) problems() (problems []string) {
	add := func(subject string, flaws []string) {
		for _, flaw := range flaws {
			problems = append(problems, subject+" "+flaw)
		}
	}
	for _, s := range e.submissions {
		if s.answer == refused {
			add(s.name, e.flawsInRefusal(s))
		}
	}
	for _, j := range e.jobs() {
		add(j.name, slices.Concat(e.flawsInRuns(j), e.flawsInReport(j), e.flawsInRecords(j), e.flawsInOutput(j)))
	}
	for _, b := range e.books {
		add(b.server, e.flawsInBooks(b))
	}
	add("qstat denied the acknowledged job", e.denials)
	add("a job was held without cause:", slices.DeleteFunc(slices.Clone(e.holds), noRoom.MatchString))
	add("leaked", e.leaks)
	add("leaked the file", slices.DeleteFunc(slices.Clone(e.strays), e.isLeftByPowerCut))
	return problems
}

func (e *evidence) isStored(s *submission) bool {
	return slices.ContainsFunc(s.jobs(),
		func(j job) bool { return len(e.runs[j.name])+e.shown[j.name].times+len(e.records[j.name]) > 0 })
}

// jobs returns those that the cluster answers for.
func (e *evidence) jobs() (jobs []job) {
	for _, s := range e.submissions {
		if s.answer == acknowledged || (s.answer == unanswered && e.isStored(s)) {
			jobs = append(jobs, s.jobs()...)
		}
	}
	return jobs
}

func (e *evidence) flawsInRefusal(s *submission) []string {
	wasFull := noRoom.MatchString(s.said) && e.met(exposure{from: s.asked, to: s.answered}, databaseFull)
	switch {
	case e.isStored(s):
		return []string{"exists, though it was refused: " + s.said}
	case !wasFull && !noServer.MatchString(s.said):
		return []string{"was refused without cause: " + s.said}
	}
	return nil
}

// exposureOf lasts from a job's last start, or else its submission, until its end was stored.
func (e *evidence) exposureOf(j job) exposure {
	shown := e.shown[j.name]
	x := exposure{places: []string{j.of.queue, slurmJob(shown.SlurmID)}, from: j.of.asked, to: time.Now()}
	for slot := range strings.SplitSeq(shown.Hosts, "+") {
		host, _, _ := strings.Cut(slot, "/")
		x.places = append(x.places, host)
	}
	if match := lostOn.FindStringSubmatch(shown.Comment); match != nil {
		x.places = append(x.places, match[1])
	}
	if runs := e.runs[j.name]; len(runs) > 0 {
		x.from = runs[len(runs)-1].at
	}
	if records := e.records[j.name]; len(records) > 0 {
		x.to = stampOf(records[0]).Add(time.Second)
	}
	return x
}

func (e *evidence) endingOf(j job) ending {
	if j.of.parent != nil && !j.of.anyEnd && j.of.parent.elements == 0 {
		parent := j.of.parent.jobs()[0]
		if end := e.endingOf(parent); end == dropped || (end == destroyed && parent.status == 0) {
			return dropped
		}
	}
	status, _ := strconv.Atoi(e.shown[j.name].Status)
	x := e.exposureOf(j)
	lost, killed := status == backends.ExitLost, status > backends.ExitSignalled
	notRun := status == backends.ExitRefused && len(e.runs[j.name]) == 0
	if (lost && e.met(x, powerCut)) || (lost && j.of.once && e.met(x, preempted)) ||
		((lost || killed || notRun) && e.met(x, stateLost)) {
		return destroyed
	}
	return completed
}

// isLeftByPowerCut excuses the files of a job whose node lost its notes of them, which are not synced.
func (e *evidence) isLeftByPowerCut(path string) bool {
	return slices.ContainsFunc(e.jobs(), func(j job) bool {
		return strings.Contains(filepath.Base(path), "."+e.shown[j.name].ID+".") &&
			e.endingOf(j) == destroyed && e.met(e.exposureOf(j), powerCut)
	})
}

func (e *evidence) flawsInRuns(j job) (flaws []string) {
	runs, end := e.runs[j.name], e.endingOf(j)
	switch {
	case len(runs) == 0 && end == completed:
		return []string{"never ran"}
	case len(runs) == 0:
		return nil
	case end == dropped:
		return []string{"ran, though " + j.of.parent.name + " did not end as it required"}
	case end == completed && runs[len(runs)-1].ended == 0:
		flaws = append(flaws, "was cut short")
	}
	for i, again := range runs[1:] {
		before := runs[i]
		switch x := (exposure{[]string{slurmJob(before.slurmID)}, before.at, again.at}); {
		case j.of.once || !e.met(x, preempted):
			flaws = append(flaws, "ran again without cause")
		case before.ended > again.began:
			flaws = append(flaws, "ran twice at the same time")
		}
	}
	return append(flaws, e.flawsInOrder(j, runs[0])...)
}

func (e *evidence) flawsInOrder(j job, first run) (flaws []string) {
	if j.of.parent == nil {
		return nil
	}
	for _, parent := range j.of.parent.jobs() {
		runs := e.runs[parent.name]
		endedBefore := len(runs) > 0 && runs[len(runs)-1].ended > 0 && runs[len(runs)-1].ended < first.began
		if !endedBefore && e.endingOf(parent) == completed {
			flaws = append(flaws, "began before the end of "+parent.name)
		}
	}
	return flaws
}

func (e *evidence) flawsInReport(j job) []string {
	shown := e.shown[j.name]
	switch {
	case shown.times != 1:
		return []string{fmt.Sprintf("is in qstat %d times", shown.times)}
	case j.of.answer == acknowledged && elementIndex.ReplaceAllString(shown.ID, "[]") != j.of.said:
		return []string{fmt.Sprintf("was acknowledged as %s, and is %s", j.of.said, shown.ID)}
	case shown.State != "C":
		return []string{fmt.Sprintf("(%s) has state %s: %s", shown.ID, shown.State, shown.Comment)}
	case e.endingOf(j) == completed && shown.Status != strconv.Itoa(j.status):
		return []string{fmt.Sprintf("(%s) has status %s, not %d: %s", shown.ID, shown.Status, j.status, shown.Comment)}
	}
	return nil
}

func (e *evidence) summary() string {
	answers, queues, endings, reruns := map[answer]int{}, map[string]int{}, map[ending]int{}, 0
	for _, s := range e.submissions {
		answers[s.answer]++
	}
	for _, j := range e.jobs() {
		queues[j.of.queue]++
		endings[e.endingOf(j)]++
		reruns += max(len(e.runs[j.name])-1, 0)
	}
	const format = `submissions: %d acknowledged, %d refused, %d unanswered
jobs: %d native, %d on Slurm; %d destroyed by a fault that excuses it, %d dropped after those, %d further runs
%s`
	return fmt.Sprintf(format, answers[acknowledged], answers[refused], answers[unanswered], queues[nativeQueue],
		queues[slurmQueue], endings[destroyed], endings[dropped], reruns, e.outputSummary())
}
