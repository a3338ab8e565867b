package api

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
)

// The direct reader of replies agrees with encoding/json.
func FuzzDecode(f *testing.F) {
	f.Add(`{"id":"1.head"}`)
	f.Add(written(JobList{Server: "h", Dialect: "torque", Jobs: []Job{
		{ID: "1.h", Name: "a\xff", User: "u", Queue: "q", State: "R", CPUTime: "00:00:01", Attributes: Attributes{{Name: "ctime", Value: "5", Time: true}}},
		{ID: "2[].h", Name: "é\"\n"},
	}}))
	f.Fuzz(func(t *testing.T, body string) {
		readsAsEncodingJSON[JobList](t, body)
		readsAsEncodingJSON[Submitted](t, body)
	})
}

// A reply with a body that both this package and net/http take is the same reply to both.
func FuzzReadResponse(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}next")
	f.Add("HTTP/1.1 429 Busy\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		var got strings.Builder
		ours, err := readResponse(bufio.NewReader(strings.NewReader(text)))
		if err != nil || ours.copyBody(&got) != nil {
			return
		}
		theirs, err := http.ReadResponse(bufio.NewReader(strings.NewReader(text)), nil)
		if err != nil {
			return
		}
		defer theirs.Body.Close()
		if theirs.Body == http.NoBody || theirs.Proto != "HTTP/1.1" {
			return
		}
		if want, err := io.ReadAll(theirs.Body); err == nil && (ours.status != theirs.StatusCode || got.String() != string(want)) {
			t.Errorf("got %d %q, want %d %q", ours.status, got.String(), theirs.StatusCode, want)
		}
	})
}
