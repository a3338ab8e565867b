package pbs

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// waitingJob has its own number, name, folder, script and parent.
func waitingJob(seq int64) *Job {
	name, folder := fmt.Sprintf("run%d.pbs", seq), fmt.Sprint("/home/alice/sweep/", seq)
	at := translate.Position{File: name, Line: 2, Column: 9}
	return &Job{
		ID: ID{seq, Plain}, Owner: "alice", UID: new(uint32(1000)), SubmitHost: "head", Queue: "batch",
		SubmitKey: fmt.Sprint(seq, "key"), Cookie: fmt.Sprint(seq, "cookie"), Created: 1_700_000_000 + seq, Tries: 1,
		Settings: Settings{
			Name: name, WorkDir: folder, Holds: UserHold, Priority: seq, Extras: &Extras{DialectWords: name},
			OutputPath: fmt.Sprintf("head:%s/%s.o%d", folder, name, seq), ErrorPath: "head:/scratch/" + name,
			Resources: Resources{{Resource: translate.Resource{Name: "walltime", Value: "01:00:00", Position: at}}},
		},
		Findings: []translate.Finding{{Position: at, Reason: "stored only"}}, ExitStatus: new(0),
		Story:   []Happening{{seq, "Submitted with holds u"}},
		Depends: Depends{After: []Dependency{{Job: ID{seq - 1, Plain}}}},
		Attempt: &Attempt{Status: backends.Status{
			Key: backends.Key{Job: seq, Index: Plain, Try: 1}, Phase: backends.Waiting,
		}},
	}
}

// eachField visits the numbers, texts, flags and times in a value, and its empty lists and pointers.
func eachField(v reflect.Value, path string, visit func(reflect.Value, string)) {
	switch {
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			eachField(v.Field(i), path+"."+v.Type().Field(i).Name, visit)
		}
	case v.Kind() == reflect.Pointer && !v.IsNil():
		eachField(v.Elem(), path, visit)
	case v.Kind() == reflect.Slice && v.Len() > 0:
		eachField(v.Index(0), path+"[0]", visit)
	default:
		visit(v, path)
	}
}

func alter(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[Holds]():
		v.SetString(string(SystemHold))
	case v.Kind() == reflect.String:
		v.SetString(v.String() + "x")
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	case v.CanUint():
		v.SetUint(v.Uint() + 1)
	case v.CanFloat():
		v.SetFloat(v.Float() + 1)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	default:
		v.Set(reflect.ValueOf(time.Unix(1, 0)))
	}
}

// A field that is added to Job fails here until packing keeps it.
func TestPackingKeepsEveryField(t *testing.T) {
	first := Pack(waitingJob(1))
	eachField(reflect.ValueOf(waitingJob(2)), "job", func(_ reflect.Value, changed string) {
		want := waitingJob(2)
		eachField(reflect.ValueOf(want), "job", func(field reflect.Value, path string) {
			if path == changed {
				alter(field)
			}
		})
		if diff := cmp.Diff(want, Pack(want).Unpack()); diff != "" {
			t.Errorf("with another %s (-want +got):\n%s", changed, diff)
		}
	})
	if diff := cmp.Diff(waitingJob(1), first.Unpack()); diff != "" {
		t.Errorf("the first job (-want +got):\n%s", diff)
	}
}

func TestJobsOfOneKindKeepOnlyTheirDifferences(t *testing.T) {
	first, next := Pack(waitingJob(1)), Pack(waitingJob(123456))
	if next.pattern != first.pattern || len(next.difference) > 128 {
		t.Errorf("the second job has the pattern %p, not %p, or too much of its own: %q",
			next.pattern, first.pattern, next.difference)
	}
}

func TestARunOfJobsSharesALongValue(t *testing.T) {
	withArguments := func(seq int64, arguments string) Packed {
		job := waitingJob(seq)
		job.Arguments = arguments
		return Pack(job)
	}
	long := strings.Repeat("word ", 1000)
	short, first, next := withArguments(1, "short"), withArguments(2, long), withArguments(3, long)
	if got := len(first.difference) + len(next.difference); got > 256 || next.Unpack().Arguments != long {
		t.Errorf("two jobs with the same long arguments have %d bytes of their own, or have lost them", got)
	}
	runtime.KeepAlive(short)
}

func TestLikenessGoesByAllButOutlineAndLabels(t *testing.T) {
	first := Pack(waitingJob(1))
	likeFirst, _ := first.Likeness()
	for _, tt := range []struct {
		name   string
		change func(*Job)
		isLike bool
	}{
		{"another name, folder and parent", func(*Job) {}, true},
		{"another priority", func(j *Job) { j.Priority++ }, false},
		{"another walltime", func(j *Job) { j.Resources[0].Value = "02:00:00" }, false},
		{"eligible", func(j *Job) { j.Eligible = 5 }, false},
	} {
		job := waitingJob(2)
		job.Priority, job.Extras = 1, waitingJob(1).Extras
		tt.change(job)
		if got, _ := Pack(job).Likeness(); (got == likeFirst) != tt.isLike {
			t.Errorf("%s: alike is %t, want %t", tt.name, !tt.isLike, tt.isLike)
		}
	}
}
