package api

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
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

func TestTextKeepsItsBytes(t *testing.T) {
	for text, want := range map[Text]string{
		"é\t\"<\x01": `"é\t\"\u003c\u0001"`, "a\xff": `{"base64":"Yf8="}`, "": `""`,
	} {
		var back Text
		got := must(json.Marshal(text))
		if err := json.Unmarshal(got, &back); err != nil || string(got) != want || back != text {
			t.Errorf("%q became %s and then %q (%v), want %s", text, got, back, err, want)
		}
	}
}

func longList() JobList {
	list := JobList{Server: "head", Dialect: "torque", Jobs: make([]Job, 10_000)}
	for i := range list.Jobs {
		list.Jobs[i] = Job{ID: "12345.head", Name: "run.sh", User: "alice", Queue: "batch", State: "R"}
	}
	return list
}

func TestFeedWritesAJobList(t *testing.T) {
	odd := Job{ID: "2[].head", Name: "a\xff", Attributes: Attributes{{Name: "comment", Value: "é\"\n<"}}}
	for name, list := range map[string]JobList{
		"no jobs":     {Server: "head", Jobs: []Job{}},
		"odd bytes":   {Server: "head]}", Jobs: []Job{odd, odd}},
		"many pieces": longList(),
	} {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			must(feedOf(list, nil).WriteTo(&got))
			testbed.Equal(t, "the result", string(must(json.Marshal(list)))+"\n", got.String())
		})
	}
}

func TestListThatBreaksOffIsNoDocument(t *testing.T) {
	var out strings.Builder
	n, err := feedOf(longList(), io.ErrNoProgress).WriteTo(&out)
	if !errors.Is(err, io.ErrNoProgress) || n == 0 || int(n) != out.Len() || json.Valid([]byte(out.String())) {
		t.Errorf("wrote %d bytes, counted %d, with the error %v", out.Len(), n, err)
	}
}
