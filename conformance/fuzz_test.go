package conformance

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// Each step of a case is at the line that it names.
func FuzzCases(f *testing.F) {
	for _, seed := range []string{
		"about\n-- a --\n# torque: shows\n# needs: manager\n\nqsub\nqstat\n> 1\n>\n\nqdel\n> x\n" +
			"-- b --\n# manual: y\n> z\n", "-- a --\ntrue", "-- a --\n-- a --\n",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, local bool) {
		cases, err := parseArea("area.txtar", []byte(text), local)
		if err != nil && !strings.HasPrefix(err.Error(), "area.txtar:") {
			t.Errorf("%q names no file", err)
		}
		lines := strings.Split(text, "\n")
		for _, c := range cases {
			for _, s := range c.steps {
				first, _, _ := strings.Cut(s.Commands, "\n")
				if s.Line < 1 || s.Line > len(lines) || !strings.HasPrefix(lines[s.Line-1], first) {
					t.Errorf("%s: %+v is not at its line", c.ID, s)
				}
			}
		}
	})
}

// A recording that is taken gives each of its cases what was recorded for it. The checksum is made
// to fit, or nothing behind it would be reached.
func FuzzRecording(f *testing.F) {
	const head = `{"format":"` + recordingFormat + `","version":`
	for _, seed := range []string{
		head + `1,"cases":[{"id":"a/b","line":2,"text":"# torque: x\nqsub\n> 1\n","script":"YQ==",` +
			`"outputs":["1\n"],"seconds":0.5}]}`,
		head + `1,"cases":[{"id":"a","local":true,"text":"true","skipped":"no"}]}`,
		head + `1,"cases":[{"id":"a","local":true,"text":"true","skipped":"no"},` +
			`{"id":"a","local":true,"text":"false","error":"x"}]}`,
		head + "2}", head + "\n1,]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if sealed := new(recording); json.Unmarshal(text, sealed) == nil {
			sealed.Checksum, _ = sealed.checksum()
			text, _ = json.Marshal(sealed)
		}
		r, err := parseRecording(text)
		if err != nil {
			return
		}
		if r.Version != recordingVersion || len(r.cases) != len(r.Entries) {
			t.Fatalf("version %d with %d cases for %d entries", r.Version, len(r.cases), len(r.Entries))
		}
		for i, c := range r.cases {
			if seen := r.find(c); !reflect.DeepEqual(seen, r.Entries[i].observation) {
				t.Errorf("%s was recorded as %+v, and is found as %+v", c.ID, r.Entries[i].observation, seen)
			}
		}
	})
}
