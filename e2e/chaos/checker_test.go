package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func endRecord(id, name string, status int) string {
	return fmt.Sprintf("01/02/2026 03:04:05;E;%s;user=alice jobname=%s Exit_status=%d\n", id, name, status)
}

// soundEvidence is of an array, a job that follows it, a refused job and an unanswered one that was never stored.
func soundEvidence() *evidence {
	array := &submission{name: "a", elements: 2, status: 3, said: "0[].head"}
	e := &evidence{shown: map[string]shownJob{}, records: map[string][]string{}, files: map[string]string{}}
	e.submissions = []*submission{
		array, {name: "b", parent: array, said: "1.head"},
		{name: "r", answer: refused, said: "no space left on device"}, {name: "u", answer: unanswered},
	}
	e.ran("0[0].head", "a-0", 3)
	e.ran("0[1].head", "a-1", 4)
	e.ran("1.head", "b", 0)
	return e
}

func (e *evidence) ran(id, name string, status int) {
	e.journal = append(e.journal, name+" began /tmp/x", name+" ended")
	e.shown[name] = shownJob{ID: id, Name: name, State: "C", Status: fmt.Sprint(status), times: 1}
	e.records[name] = []string{endRecord(id, name, status)}
	e.files["o/"+name], e.files["e/"+name] = "output of "+name+"\n", "errors of "+name+"\n"
}

func TestCheckerFindsEachBrokenPromise(t *testing.T) {
	showB := func(id, state, status string, times int) func(*evidence) {
		return func(e *evidence) { e.shown["b"] = shownJob{id, "b", state, status, "why", "", times} }
	}
	recordB := func(records ...string) func(*evidence) { return func(e *evidence) { e.records["b"] = records } }
	sound := endRecord("1.head", "b", 0)
	accounted := strings.Replace(sound, " Exit", " output_lost=7 Exit", 1)
	cutB := func(comment, record string) func(*evidence) {
		return func(e *evidence) {
			e.shown["b"] = shownJob{"1.head", "b", "C", "0", comment, "", 1}
			e.records["b"] = []string{record}
			e.files["o/b"] = "outpu"
		}
	}
	keepB := func(text string) func(*evidence) {
		return func(e *evidence) {
			e.shown["b"] = shownJob{"1.head", "b", "C", "0", "", "it is kept as a1:/kept/1.OU; more", 1}
			e.files["/kept/1.OU"] = text
			delete(e.files, "o/b")
		}
	}
	cutInSilence := `b has 5 bytes that are not the 12 of its output, without a word: "outpu"`
	noFile := "b has no file for its output, without a word"
	for _, tt := range []struct {
		name string
		harm func(*evidence)
		want string
	}{
		{"nothing is wrong", func(*evidence) {}, ""},
		{"an unanswered job may run", func(e *evidence) { e.ran("2.head", "u", 0) }, ""},
		{"but only once", func(e *evidence) { e.ran("2.head", "u", 0); e.ran("2.head", "u", 0) },
			"u began 2 times and ran to its end 2 times"},
		{"a job never ran", func(e *evidence) { e.journal = e.journal[:4] }, "b began 0 times and ran to its end 0 times"},
		{"a job was cut short", func(e *evidence) { e.journal = e.journal[:5] },
			"b began 1 times and ran to its end 0 times"},
		{"a job overtook its parent", func(e *evidence) { slices.Reverse(e.journal[3:5]) }, "b began before the end of a-1"},
		{"a refused job ran", func(e *evidence) { e.ran("2.head", "r", 0) },
			"r exists, though it was refused: no space left on device"},
		{"a refusal is unclear", func(e *evidence) { e.submissions[2].said = "oops" }, "r was refused without cause: oops"},
		{"a job is forgotten", showB("", "", "", 0), "b is in qstat 0 times"},
		{"a job is stored twice", showB("1.head", "C", "0", 2), "b is in qstat 2 times"},
		{"a job changes its id", showB("7.head", "C", "0", 1), "b was acknowledged as 1.head, and is 7.head"},
		{"a job is lost", showB("1.head", "C", "-4", 1), `b (1.head) has state C and status "-4", not C and 0: why`},
		{"a job never ends", showB("1.head", "R", "", 1), `b (1.head) has state R and status "", not C and 0: why`},
		{"a record is missing", recordB(), "b has 0 end records"},
		{"a record is repeated", recordB(sound, sound), "b has 2 end records"},
		{"a record is torn", recordB("1;E;1"), `b has a broken end record: "1;E;1"`},
		{"a record is false", recordB(endRecord("1.head", "b", 9)), "b is accounted with status 9, not 0"},
		{"output is missing", func(e *evidence) { delete(e.files, "o/b") }, noFile},
		{"output is cut", cutB("", sound), cutInSilence},
		{"output is cut, and said to be", cutB("stdout lost 7 bytes", accounted), ""},
		{"only the comment says so", cutB("stdout lost 7 bytes", sound), cutInSilence},
		{"only the record says so", cutB("", accounted), cutInSilence},
		{"they speak of the other stream", cutB("stderr lost 7 bytes", accounted), cutInSilence},
		{"output is kept whole", keepB("output of b\n"), ""},
		{"what is kept is cut", keepB("outpu"), noFile},
		{"output has a gap", func(e *evidence) {
			e.submissions[1].lines, e.files["e/b"] = map[string]int{"e": 3}, "errors of b\n1\n3\n"
		}, `b has 16 bytes that are not the 18 of its errors, without a word: "errors of b\n1\n3\n"`},
		{"something is left", func(e *evidence) { e.leaks = []string{"a process"} }, "leaked a process"},
	} {
		e := soundEvidence()
		tt.harm(e)
		testbed.Equal(t, tt.name, tt.want, strings.Join(e.problems(), "\n"))
	}
}
