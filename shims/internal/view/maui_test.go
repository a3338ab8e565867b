package view

import (
	"encoding/xml"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

func sampleLine() *api.Line {
	now := time.Date(2026, time.March, 4, 12, 0, 0, 0, time.Local).Unix()
	line := &api.Line{
		Time:     now,
		Capacity: api.Capacity{Nodes: 3, UpNodes: 2, BusyNodes: 1, UpCores: 8, BusyCores: 4},
		Weights:  api.Priority{Wait: 1, Queue: 100, Job: 1, FairShare: 1},
		Jobs: []api.Standing{
			{
				ID: "1.head", Section: api.Active, State: "R", Processors: 4, Walltime: 7200, Started: now - 60, Elapsed: 60,
				CPUTime: 120, Allocated: []api.HostShare{{Host: "n1", Cores: 4}},
			},
			{
				ID: "2.head", Section: api.Idle, State: "Q", Processors: 8, Walltime: 90000,
				Priority: &api.Priority{Wait: 10, Queue: 100, FairShare: -90},
				Forecast: &api.Forecast{Start: now + 7140, Certainty: api.Reserved},
			},
			{
				ID: "3[].head", Section: api.Blocked, State: "Q", Processors: 1, Elements: 500,
				Waits: []api.Wait{{Cause: api.UserHold, Reason: "held"}},
			},
		},
	}
	for i := range line.Jobs {
		job := &line.Jobs[i]
		job.Name, job.User, job.Group, job.Queue, job.Backend = "run", "alice", "lab", "batch", "native"
		job.Submitted, job.Eligible = now-600, now-600
	}
	return line
}

func TestMauiForms(t *testing.T) {
	line := sampleLine()
	waiting := &api.Outlook{
		Time:   line.Time,
		Job:    line.Jobs[1],
		Asks:   []api.Chunk{{Count: 2, Cores: 4, Memory: 1 << 30, Features: []api.Text{"fast"}}},
		Offers: []api.Offer{{Obstacle: "busy", Hosts: strings.Split("abcdefghij", "")}},
		Advice: []api.Text{"Ask for less."},
	}
	waiting.Job.Waits = []api.Wait{{Cause: api.AtBackend, Reason: "too few cores"}}
	one, two := api.HostShare{Host: "n1", Cores: 1, Memory: 1 << 30}, api.HostShare{Host: "n2", Cores: 4, GPUs: 2}
	openings := &api.Openings{
		Time: line.Time, User: "alice", Group: "lab",
		Openings: []api.Opening{{Duration: 600, Hosts: []api.HostShare{one, two}}, {Hosts: []api.HostShare{one}}},
	}
	shares := &api.Shares{
		Enabled:  true,
		Interval: 86400,
		Depth:    2,
		Decay:    0.5,
		Totals:   []float64{4, 8},
		Shares: []api.Share{
			{Kind: "user", Name: "alice", Used: 75, Target: 20, Intervals: []float64{100, 50}},
			{Kind: "account", Used: 100, Intervals: []float64{100, 100}},
			{Kind: "queue", Name: "long", Used: 100, Target: 30, Bound: "ceiling", Intervals: []float64{100, 100}},
			{Kind: "qos", Name: "fast", Target: 5, Bound: "floor", Intervals: []float64{0, 0}},
		},
	}
	checkForms(t, map[string]func(io.Writer){
		"an array's waiting elements are one row, and each counts": func(w io.Writer) { Showq{}.Overview(w, line) },
		"a star marks a reservation": func(w io.Writer) {
			Showq{}.Section(w, line, api.Idle)
		},
		"efficiency is CPU time over core time": func(w io.Writer) {
			Showq{Names: true}.Section(w, line, api.Active)
		},
		"a waiting job has its reservation, reason, offers and advice": func(w io.Writer) { Checkjob(w, waiting, false) },
		"a start says what it rests on":                                func(w io.Writer) { _ = Showstart(w, waiting) },
		"a window may have no limit":                                   func(w io.Writer) { Backfill(w, openings, false) },
		"a node is listed with its longest window":                     func(w io.Writer) { BackfillByNode(w, openings) },
		"shares go by kind":                                            func(w io.Writer) { FairShare(w, shares) },
		"a negative part counts by its size":                           func(w io.Writer) { Priorities(w, line) },
	})
}

func TestUsersTextBreaksNoMauiForm(t *testing.T) {
	const hostile = "a b\n\x1b[2J\"/><&\xff"
	write := func(text api.Text) (tables, document string) {
		line := sampleLine()
		job := &line.Jobs[2]
		job.Name, job.Account, job.Waits[0].Reason = text, text, text
		var out, doc strings.Builder
		Showq{Names: true, Verbose: true}.Overview(&out, line)
		Showq{Names: true}.Section(&out, line, api.Blocked)
		job.Features = []api.Text{text}
		BlockedJobs(&out, line)
		JobDiagnosis(&out, line)
		PartyStatistics(&out, &api.Statistics{Parties: []api.Workload{{Name: text}}}, "account", nil)
		PartyDiagnosis(&out, nil, "account", []string{string(text)})
		Checkjob(&out, &api.Outlook{
			Job: *job, Comment: text, Asks: []api.Chunk{{Features: []api.Text{text}}},
			Resources: api.Attributes{{Name: string(text), Value: text}}, Offers: []api.Offer{{Obstacle: text}},
			Advice: []api.Text{text},
		}, true)
		FairShare(&out, &api.Shares{Shares: []api.Share{{Kind: "account", Name: text}}})
		LineXML(&doc, line, []api.Section{api.Blocked})
		return out.String(), doc.String()
	}
	plain, _ := write("x")
	tables, document := write(hostile)
	if strings.Count(tables, "\n") != strings.Count(plain, "\n") || strings.Contains(tables, "\x1b") {
		t.Errorf("the text adds lines or control codes:\n%q", tables)
	}
	var data struct {
		Job struct {
			JobName string `xml:",attr"`
		} `xml:"queue>job"`
	}
	if err := xml.Unmarshal([]byte(document), &data); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff("a b\n\ufffd[2J\"/><&\ufffd", data.Job.JobName); diff != "" {
		t.Errorf("the name in the XML (-want +got):\n%s", diff)
	}
}
