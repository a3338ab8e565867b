package slurm

import (
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestAnyBytesSurviveJSONAndTheShell(t *testing.T) {
	pieces := rapid.SampledFrom(
		[]string{"a", "'", "\"", "\\", "%s", "-", "$(id)", "`", "\n", "\r", "7", "é", "\ufffd", "\xff", "\xc3", " "})
	texts := rapid.SliceOfN(pieces, 0, 12)
	for seed := range 60 {
		text := strings.Join(texts.Example(seed), "")
		script := "printf %s " + word(text) + "; printf " + printfFormat(text+"\x00"+text)
		got, err := exec.Command("/bin/sh", "-c", script).Output()
		if want := text + text + "\x00" + text; err != nil || string(got) != want || !utf8.ValidString(script) {
			t.Errorf("%q printed %q, %v; want %q from valid UTF-8", script, got, err, want)
		}
	}
}

func TestWrapperOfTheLastReleaseGetsMessagesThatItCanRead(t *testing.T) {
	letters := New(Options{}).lettersFor(&attempt{Attempt: backends.Attempt{Spec: &backends.Spec{}}},
		backends.Order{Message: "hello", ToStdout: true})
	testbed.Equal(t, "the letters", []string{"stdout:aGVsbG8K"}, letters)
}

func TestOutcomeIsNeverSuccessWithoutProof(t *testing.T) {
	type outcome struct {
		Phase       backends.Phase
		Status      int
		Interrupted bool
	}
	preempted := time.Unix(1000, 0)
	ended := func(status int) outcome { return outcome{backends.Ended, status, false} }
	interrupted := func(status int) outcome { return outcome{backends.Lost, status, true} }
	graced := rest.Job{State: rest.Completed, Preempted: preempted}
	const success = "result1 ended 0 0 0 5 false"
	for _, tt := range []struct {
		name   string
		job    rest.Job
		result string
		want   outcome
	}{
		{"the wrapper's word counts", rest.Job{State: rest.Failed, ExitCode: 143}, "result1 ended 271 0 0 5 false",
			ended(271)},
		{"a time limit that the script trapped", rest.Job{State: rest.Timeout}, "result1 ended 0 0 0 5 true", ended(-11)},
		{"a time limit with no word", rest.Job{State: rest.Timeout}, "", ended(-11)},
		{"a cancelled job with no word", rest.Job{State: rest.Cancelled}, "", ended(271)},
		{"out of memory", rest.Job{State: rest.OutOfMemory, OutOfMemory: true}, "result1 ended 137 0 0 5 false", ended(-10)},
		{"a step that ran out of memory", rest.Job{State: rest.Completed, OutOfMemory: true}, success, ended(-10)},
		{"a script that failed in its grace time", rest.Job{State: rest.Failed, Preempted: preempted},
			"result1 ended 143 0 0 5 false", interrupted(143)},
		{"a script that went on after its step was preempted", graced, success + " steps:1001;", interrupted(0)},
		{"a script that finished undisturbed in its grace time", graced, success + " steps:999;", ended(0)},
		{"a failed node", rest.Job{State: rest.NodeFail}, "", interrupted(0)},
		{"accounting that has 0 for a failed job", rest.Job{State: rest.Failed}, "", outcome{backends.Lost, 0, false}},
		{"the exit code where there is no word", rest.Job{State: rest.Failed, ExitCode: 3}, "17:kill:2", ended(3)},
		{"a killed wrapper", rest.Job{State: rest.Failed, Signal: 9}, "", ended(265)},
		{"a start that failed", rest.Job{State: rest.Failed, ExitCode: 255}, "result1 failed -1 0 0 0 false no room",
			outcome{backends.Failed, -1, false}},
	} {
		p := New(Options{})
		p.Add(backends.Attempt{Spec: &backends.Spec{}})
		a := p.attempts[backends.Key{}]
		a.status.Started = time.Now()
		p.conclude(a, tt.job, parseResult(tt.result))
		got := p.unreported[0]
		testbed.Equal(t, tt.name, tt.want, outcome{got.Phase, got.ExitStatus, got.Interrupted})
	}
}
