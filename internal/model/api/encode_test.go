package api

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// arbitrary fills every field by reflection, so that a field that is added to a type and not to its encoder is noticed.
func arbitrary[T any](t *testing.T, random *rand.Rand) (value T) {
	t.Helper()
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		if random.Intn(8) == 0 {
			return
		}
		switch v.Kind() {
		case reflect.String:
			pieces := []string{"a", "job", `"`, `\`, "\n", "\x01", "<", "é", "\u2028", "\xff", `{"id":`, "]}", "\x7f"}
			for range random.Intn(4) {
				v.SetString(v.String() + pieces[random.Intn(len(pieces))])
			}
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		case reflect.Slice:
			for i := range random.Intn(4) {
				v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
				fill(v.Index(i))
			}
		case reflect.Int:
			v.SetInt(random.Int63n(3))
		default:
			other, ok := quick.Value(v.Type(), random)
			if !ok {
				t.Fatalf("cannot make a %v", v.Type())
			}
			v.Set(other)
		}
	}
	fill(reflect.ValueOf(&value).Elem())
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sameJSON(t *testing.T, value any, got []byte) {
	t.Helper()
	var wanted, found any
	if err := errors.Join(json.Unmarshal(must(json.Marshal(value)), &wanted), json.Unmarshal(got, &found)); err != nil {
		t.Fatalf("%s: %v", got, err)
	}
	if diff := cmp.Diff(wanted, found); diff != "" {
		t.Fatalf("(-encoding/json +got):\n%s", diff)
	}
}

func feedOf(list JobList, last error) *JobFeed {
	return &JobFeed{Server: list.Server, Dialect: list.Dialect, Jobs: func(yield func(*Job, error) bool) {
		for i := range list.Jobs {
			if !yield(&list.Jobs[i], nil) {
				return
			}
		}
		if last != nil {
			yield(nil, last)
		}
	}}
}

func written(list JobList) string {
	var out strings.Builder
	must(feedOf(list, nil).WriteTo(&out))
	return out.String()
}

func TestSubmissionsAndListsAreWrittenAsEncodingJSONWouldWriteThem(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for range 200 {
		submission := arbitrary[Submission](t, random)
		sameJSON(t, &submission, must(encode(&submission)))
		list := arbitrary[JobList](t, random)
		list.Jobs = append([]Job{}, list.Jobs...)
		sameJSON(t, list, []byte(written(list)))
	}
}

func TestTextKeepsItsBytes(t *testing.T) {
	for text, want := range map[Text]string{"é\t\"<\x01": `"é\t\"\u003c\u0001"`, "a\xff": `{"base64":"Yf8="}`, "": `""`} {
		var back Text
		got := must(json.Marshal(text))
		if err := json.Unmarshal(got, &back); err != nil || string(got) != want || back != text {
			t.Errorf("%q became %s and then %q (%v), want %s", text, got, back, err, want)
		}
	}
}

func readsAsEncodingJSON[Reply any](t *testing.T, body string) {
	t.Helper()
	var want Reply
	wantErr := json.Unmarshal([]byte(body), &want)
	got, err := decode[Reply](body)
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("%q: error %v, want %v", body, err, wantErr)
	}
	if diff := cmp.Diff(&want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%q (-encoding/json +got):\n%s", body, diff)
	}
}

func TestRepliesAreReadAsEncodingJSONWouldReadThem(t *testing.T) {
	random := rand.New(rand.NewSource(2))
	for range 200 {
		list := arbitrary[JobList](t, random)
		body := written(list)
		cut := random.Intn(len(body))
		for _, variant := range []string{body, body[:cut], body[:cut] + body[cut+1:], body + "x", string(must(json.MarshalIndent(list, "", " ")))} {
			readsAsEncodingJSON[JobList](t, variant)
		}
		readsAsEncodingJSON[Submitted](t, string(must(json.Marshal(arbitrary[Submitted](t, random)))))
	}
}

func longList() JobList {
	list := JobList{Server: "head", Dialect: "torque", Jobs: make([]Job, 10_000)}
	for i := range list.Jobs {
		list.Jobs[i] = Job{ID: "12345.head", Name: "run.sh", User: "alice", Queue: "batch", State: "R", CPUTime: "00:00:01"}
	}
	return list
}

func TestLongListNeedsNoAllocationForEachJob(t *testing.T) {
	list := longList()
	body := written(list)
	if got := testing.AllocsPerRun(1, func() { must(feedOf(list, nil).WriteTo(io.Discard)); must(decode[JobList](body)) }); got > 100 {
		t.Errorf("%v allocations for %d jobs", got, len(list.Jobs))
	}
	if diff := cmp.Diff(&list, must(decode[JobList](body))); diff != "" {
		t.Errorf("(-sent +received):\n%s", diff)
	}
}

func TestListThatBreaksOffIsNoDocument(t *testing.T) {
	var out strings.Builder
	n, err := feedOf(longList(), io.ErrNoProgress).WriteTo(&out)
	if !errors.Is(err, io.ErrNoProgress) || n == 0 || int(n) != out.Len() || json.Valid([]byte(out.String())) {
		t.Errorf("wrote %d bytes, counted %d, with the error %v", out.Len(), n, err)
	}
}
