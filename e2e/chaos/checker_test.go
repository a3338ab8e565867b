package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// In the samples, jobs are submitted at second 0, begin at 10, and have their end stored at 20.
func second(n int) time.Time { return time.Unix(int64(n), 0) }

func endRecord(id, name, status string) string {
	return fmt.Sprintf("%s;E;%s;user=alice jobname=%s Exit_status=%s\n", second(20).UTC().Format(stampLayout), id, name,
		status)
}

// sample is of an array a, a job b that follows it, a job c that needs b's success, a refused job, and an unanswered
// one that was never stored. Two servers keep its books.
type sample struct {
	evidence
	journal []string
	b       *submission
}

func newSample() *sample {
	s := &sample{}
	s.shown, s.records, s.files = map[string]shownJob{}, map[string][]string{}, map[string]string{}
	a := &submission{name: "a", elements: 2, status: 3, said: "0[].head"}
	s.b = &submission{name: "b", queue: slurmQueue, parent: a, said: "1.head"}
	s.submissions = []*submission{
		a, s.b, {name: "c", parent: s.b, said: "2.head"},
		{name: "r", answer: refused, said: "cannot connect to server"}, {name: "u", answer: unanswered},
	}
	for _, submitted := range s.submissions {
		submitted.asked, submitted.answered = second(0), second(1)
	}
	s.ran("0[0].head", "a-0", "3")
	s.ran("0[1].head", "a-1", "4")
	s.ran("1.head", "b", "0")
	s.ran("2.head", "c", "0")
	return s
}

func (s *sample) ran(id, name, status string) {
	s.journal = append(s.journal, name+" began 10.000000 7 /tmp/x", name+" ended 10.000000")
	s.shown[name] = shownJob{ID: id, Name: name, State: "C", Status: status, Hosts: "a1/0", SlurmID: "7", times: 1}
	s.records[name] = []string{endRecord(id, name, status)}
	s.files["o/"+name], s.files["e/"+name] = "output of "+name+"\n", "errors of "+name+"\n"
}

func (s *sample) keepBooks() {
	for _, server := range []string{"s1", "s2"} {
		b := books{server: server, ends: map[string][]string{}}
		for _, name := range sortedKeys(s.records) {
			b.log = append(b.log, s.records[name]...)
			b.ends[name] = []string{field(s.records[name][0], "Exit_status")}
		}
		s.books = append(s.books, b)
	}
}

// change is one thing that has gone otherwise in a sample.
type change func(*sample)

func harmed(kind harmKind, place string, from, to int) change {
	return func(s *sample) { s.harms = append(s.harms, harm{kind, place, second(from), second(to)}) }
}

func unwritten(prefix string) change {
	return func(s *sample) {
		s.journal = slices.DeleteFunc(s.journal, func(line string) bool { return strings.HasPrefix(line, prefix) })
	}
}

func shownAs(change func(*shownJob)) change {
	return func(s *sample) {
		b := s.shown["b"]
		change(&b)
		s.shown["b"] = b
	}
}

func endsWith(status string) change {
	return func(s *sample) {
		shownAs(func(j *shownJob) { j.Status, j.Comment = status, "why" })(s)
		s.records["b"] = []string{endRecord("1.head", "b", status)}
	}
}

// runsAgain has b begin once more after a line of the journal.
func runsAgain(after int) change {
	return func(s *sample) {
		s.journal = slices.Insert(s.journal, after, "b began 15.000000 8 /tmp/y", "b ended 15.000000")
		s.files["o/b"] = "outp" + s.files["o/b"]
	}
}

func isCut(comment string, accounted bool) change {
	return func(s *sample) {
		shownAs(func(j *shownJob) { j.Comment = comment })(s)
		s.files["o/b"] = "outpu"
		if accounted {
			s.records["b"][0] = strings.Replace(s.records["b"][0], " Exit", " output_lost=1 Exit", 1)
		}
	}
}

func isKept(text string) change {
	return func(s *sample) {
		shownAs(func(j *shownJob) { j.Hint = "it is kept as a1:/kept/1.OU; more" })(s)
		s.files["/kept/1.OU"] = text
		delete(s.files, "o/b")
	}
}

func stray(path string) change { return func(s *sample) { s.strays = []string{path} } }

func inBooks(change func(second *books)) change {
	return func(s *sample) {
		s.keepBooks()
		change(&s.books[1])
	}
}

type verdict struct {
	name    string
	changes []change
	want    string
}

func when(changes ...change) []change { return changes }

func checkVerdicts(t *testing.T, verdicts []verdict) {
	for _, v := range verdicts {
		s := newSample()
		for _, change := range v.changes {
			change(s)
		}
		if s.books == nil {
			s.keepBooks()
		}
		s.runs = readJournal(s.journal)
		testbed.Equal(t, v.name, v.want, strings.Join(s.problems(), "\n"))
	}
}

func TestCheckerFindsEachBrokenPromise(t *testing.T) {
	const cutInSilence = `b has 5 bytes that are not the 12 of its output, without a word: "outpu"`
	const noFile = "b has no file for its output, without a word"
	full := harmed(outputFull, anywhere, 11, 12)
	checkVerdicts(t, []verdict{
		{"nothing is wrong", nil, ""},
		{"an unanswered job may run", when(func(s *sample) { s.ran("3.head", "u", "0") }), ""},
		{"but only once", when(func(s *sample) { s.ran("3.head", "u", "0"); s.ran("3.head", "u", "0") }),
			"u ran again without cause"},
		{"a job never ran", when(unwritten("c ")), "c never ran"},
		{"a job was cut short", when(unwritten("c ended")), "c was cut short"},
		{"a job overtook its parent", when(func(s *sample) { slices.Reverse(s.journal[3:5]) }),
			"b began before the end of a-1"},
		{"a refused job ran", when(func(s *sample) { s.ran("3.head", "r", "0") }),
			"r exists, though it was refused: cannot connect to server"},
		{"a refusal is unclear", when(func(s *sample) { s.submissions[3].said = "oops" }),
			"r was refused without cause: oops"},
		{"a job is forgotten", when(shownAs(func(j *shownJob) { j.times = 0 })), "b is in qstat 0 times"},
		{"a job is stored twice", when(shownAs(func(j *shownJob) { j.times = 2 })), "b is in qstat 2 times"},
		{"a job changes its id", when(shownAs(func(j *shownJob) { j.ID = "7.head" })),
			"b was acknowledged as 1.head, and is 7.head"},
		{"a job is lost", when(endsWith("-4")), "b (1.head) has status -4, not 0: why"},
		{"a job never ends", when(shownAs(func(j *shownJob) { j.State, j.Comment = "R", "why" })),
			"b (1.head) has state R: why"},
		{"a job is denied", when(func(s *sample) { s.denials = []string{"1.head: Unknown Job Id"} }),
			"qstat denied the acknowledged job 1.head: Unknown Job Id"},
		{"a job is held", when(func(s *sample) { s.holds = []string{"Held: No space left on device", "Held"} }),
			"a job was held without cause: Held"},
		{"a record is missing", when(func(s *sample) { delete(s.records, "b") }), "b has 0 end records"},
		{"a record is repeated", when(func(s *sample) { s.records["b"] = slices.Repeat(s.records["b"], 2) }),
			"b has 2 end records"},
		{"a record is false", when(func(s *sample) { s.records["b"][0] = endRecord("1.head", "b", "9") }),
			"b is accounted with status 9, not 0"},
		{"a standby lacks a record", when(inBooks(func(b *books) { b.log = b.log[:3] })),
			"s2 has 3 accounting records, and s1 has 4; the first 3 agree"},
		{"a record is torn", when(inBooks(func(b *books) { b.log[1] = "1;E;1" })),
			"s2 has 4 accounting records, and s1 has 4; the first 1 agree\n" + `s2 has a broken record: "1;E;1"`},
		{"a history lacks a job", when(inBooks(func(b *books) { delete(b.ends, "b") })),
			"s2 has the ends [] of b in its history, not [0]"},
		{"a history has a job twice", when(inBooks(func(b *books) { b.ends["b"] = []string{"0", "0"} })),
			"s2 has the ends [0 0] of b in its history, not [0]"},
		{"output is missing", when(func(s *sample) { delete(s.files, "o/b") }), noFile},
		{"output is cut", when(full, isCut("", false)), cutInSilence},
		{"output is cut, and said to be", when(full, isCut("stdout lost 7 bytes", true)), ""},
		{"only the comment says so", when(full, isCut("stdout lost 7 bytes", false)), cutInSilence},
		{"only the record says so", when(full, isCut("", true)), cutInSilence},
		{"they speak of the other stream", when(full, isCut("stderr lost 7 bytes", true)), cutInSilence},
		{"output is kept whole", when(isKept("output of b\n")), ""},
		{"what is kept is cut", when(isKept("outpu")), noFile},
		{"output has a gap", when(func(s *sample) {
			s.b.lines, s.files["e/b"] = map[string]int{"e": 3}, "errors of b\n1\n3\n"
		}), `b has 16 bytes that are not the 18 of its errors, without a word: "errors of b\n1\n3\n"`},
		{"something is left", when(func(s *sample) { s.leaks = []string{"a process"} }), "leaked a process"},
	})
}

func TestCheckerExcusesOnlyWhatAFaultCanHaveDone(t *testing.T) {
	const isLost, again = "b (1.head) has status -4, not 0: why", "b ran again without cause"
	lost, childDropped, once := endsWith("-4"), unwritten("c "), func(s *sample) { s.b.once = true }
	cut, victim := harmed(powerCut, "a1", 11, 12), harmed(preempted, slurmJob("7"), 11, 12)
	forgotten := harmed(stateLost, slurmQueue, 11, 12)
	noRoom := func(s *sample) { s.submissions[3].said = "no space left on device" }
	checkVerdicts(t, []verdict{
		{"a power cut loses a job", when(cut, lost, unwritten("b ended"), childDropped), ""},
		{"and may leave its files", when(cut, lost, childDropped, stray("/o/.1.head.abc.OU")), ""},
		{"but no other's", when(cut, lost, childDropped, stray("/o/.0[1].head.abc.OU")),
			"leaked the file /o/.0[1].head.abc.OU"},
		{"the lost job's child must not run", when(cut, lost), "c ran, though b did not end as it required"},
		{"but not on another node", when(harmed(powerCut, "a2", 11, 12), lost), isLost},
		{"nor before the job began", when(harmed(powerCut, "a1", 8, 9), lost), isLost},
		{"nor after its end was stored", when(harmed(powerCut, "a1", 22, 23), lost), isLost},
		{"it excuses no false status", when(cut, endsWith("9")), "b (1.head) has status 9, not 0: why"},
		{"no success of a part", when(cut, unwritten("c ended")), "c was cut short"},
		{"and no second run", when(cut, runsAgain(6)), again},
		{"lost state loses a job that waits", when(harmed(stateLost, slurmQueue, 2, 3), lost, unwritten("b "), childDropped),
			""},
		{"and kills one that runs", when(forgotten, endsWith("271"), childDropped), ""},
		{"and may end one as not run", when(forgotten, endsWith("-1"), unwritten("b "), childDropped), ""},
		{"which has to be true", when(forgotten, endsWith("-1")), "b (1.head) has status -1, not 0: why"},
		{"and runs none again", when(forgotten, runsAgain(6)), again},
		{"a preempted job runs again", when(victim, runsAgain(6)), ""},
		{"but not beside itself", when(victim, runsAgain(5)), "b ran twice at the same time"},
		{"nor for another job's sake", when(harmed(preempted, slurmJob("6"), 11, 12), runsAgain(6)), again},
		{"nor with -r n", when(victim, once, runsAgain(6)), again},
		{"with which it is lost", when(victim, once, lost, childDropped), ""},
		{"and only then", when(victim, lost), isLost},
		{"a full disk loses no job", when(harmed(spoolFull, "a1", 11, 12), lost), isLost},
		{"and cuts no output elsewhere", when(harmed(spoolFull, "a2", 11, 12), isCut("stdout lost 7 bytes", true)),
			"b had its output cut, though no disk was full: stdout lost 7 bytes"},
		{"a full database refuses a job", when(harmed(databaseFull, anywhere, 0, 1), noRoom), ""},
		{"but not later", when(harmed(databaseFull, anywhere, -3, -2), noRoom),
			"r was refused without cause: no space left on device"},
	})
}
