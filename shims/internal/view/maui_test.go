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
				ID:         "1.head",
				Section:    api.Active,
				State:      "R",
				Processors: 4,
				Walltime:   7200,
				Started:    now - 60,
				Elapsed:    60,
				CPUTime:    120,
				Allocated:  []api.HostShare{{Host: "n1", Cores: 4}},
			},
			{
				ID:         "2.head",
				Section:    api.Idle,
				State:      "Q",
				Processors: 8,
				Walltime:   90000,
				Priority:   &api.Priority{Wait: 10, Queue: 100, FairShare: -90},
				Forecast:   &api.Forecast{Start: now + 7140, Certainty: api.Reserved},
			},
			{
				ID:         "3[].head",
				Section:    api.Blocked,
				State:      "Q",
				Processors: 1,
				Elements:   500,
				Waits:      []api.Wait{{Cause: api.UserHold, Reason: "held"}},
			},
		},
	}
	for i := range line.Jobs {
		job := &line.Jobs[i]
		job.Name = "run"
		job.User = "alice"
		job.Group = "lab"
		job.Queue = "batch"
		job.Backend = "native"
		job.Submitted = now - 600
		job.Eligible = now - 600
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
		Time:     line.Time,
		User:     "alice",
		Group:    "lab",
		Openings: []api.Opening{{Duration: 600, Hosts: []api.HostShare{one, two}}, {Hosts: []api.HostShare{one}}},
	}
	shares := &api.Shares{
		Enabled:  true,
		Interval: 86400,
		Depth:    2,
		Decay:    0.5,
		Totals:   []float64{4, 8},
		Shares: []api.Share{
			{
				Kind:      "user",
				Name:      "alice",
				Used:      75,
				Target:    20,
				Intervals: []float64{100, 50},
			},
			{Kind: "account", Used: 100, Intervals: []float64{100, 100}},
		},
	}
	for _, tt := range []struct {
		name  string
		write func(io.Writer)
		want  string
	}{
		{"an array's waiting elements are one row, and each counts", func(w io.Writer) { Showq{}.Overview(w, line) }, `
ACTIVE JOBS--------------------
JOBNAME            USERNAME      STATE  PROC   REMAINING            STARTTIME

1                     alice    Running     4     1:59:00  Wed Mar  4 11:59:00

     1 Active Job        4 of    8 Processors Active (50.00%)
                         1 of    2 Nodes Active      (50.00%)

IDLE JOBS----------------------
JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME

2                     alice       Idle     8  1:01:00:00  Wed Mar  4 11:50:00

1 Idle Job 

BLOCKED JOBS----------------
JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME

3(500)                alice   UserHold     1    INFINITY  Wed Mar  4 11:50:00

Total Jobs: 502   Active Jobs: 1   Idle Jobs: 1   Blocked Jobs: 500
`},
		{"a star marks a reservation", func(w io.Writer) { Showq{}.Section(w, line, api.Idle) }, `
           JobName    Priority  XFactor  Q      User    Group  Procs     WCLimit     Class      SystemQueueTime

                 2*         20      1.0  -     alice      lab      8  1:01:00:00     batch  Wed Mar  4 11:50:00

Jobs: 1  Total Backlog:  200.00 ProcHours  (25.00 Hours)
`},
		{"efficiency is CPU time over core time", func(w io.Writer) { Showq{Names: true}.Section(w, line, api.Active) }, `
           JobName  S Par  Effic  XFactor  Q      User    Group    MHost Procs   Remaining            StartTime

               run  R nat  50.00      1.1  -     alice      lab       n1     4     1:59:00  Wed Mar  4 11:59:00

  1 Jobs       4 of     8 Processors Active (50.00%)
`},
		{"a waiting job has its reservation, reason, offers and advice", func(w io.Writer) { Checkjob(w, waiting, false) }, `
checking job 2

AName: run
State: Idle
Creds:  user:alice  group:lab  class:batch
WallTime: 00:00:00 of 1:01:00:00
SubmitTime: Wed Mar  4 11:50:00
  (Time Queued  Total: 00:10:00  Eligible: 00:10:00)

Total Tasks: 8

Req[0]  TaskCount: 8  Partition: native
NodeCount: 2  TasksPerNode: 4  Memory >= 1024M  Features: [fast]

StartCount: 0
StartPriority:  20  (wait 10.0, queue 100.0, job 0.0, size 0.0, fair share -90.0)
Reservation '2' (1:59:00 -> 1:02:59:00  Duration: 1:01:00:00)

job cannot run in partition native (too few cores)

Node Availability:
  Nodes Idle Procs
     10          0  busy: a,b,c,d,e,f,g,h and 2 more

What would help:
  Ask for less.

`},
		{"a start says what it rests on", func(w io.Writer) { _ = Showstart(w, waiting) }, `
job 2 requires 8 procs for 1:01:00:00
Earliest start in          1:59:00 on Wed Mar  4 13:59:00
Earliest completion in  1:02:59:00 on Thu Mar  5 14:59:00
Best Partition: native
Based on a reservation (too few cores)

`},
		{"a window may have no limit", func(w io.Writer) { Backfill(w, openings, false) }, `
backfill window (user: 'alice' group: 'lab' partition: ALL) Wed Mar  4 12:00:00

  5 procs available for      00:10:00
  1 proc available with no timelimit

`},
		{"a node is listed with its longest window", func(w io.Writer) { BackfillByNode(w, openings) }, `
            HostName Procs Memory    GPUs   Time Available
          ---------- ----- ------ -------   --------------
                  n1     1   1024       0         INFINITY
                  n2     4      0       2         00:10:00
`},
		{"shares go by kind", func(w io.Writer) { FairShare(w, shares) }, `
FairShare Information

Depth: 2 intervals   Interval Length: 1:00:00:00   Decay Rate: 0.50

FS Policy: DEDICATEDPS
System FS Settings:  Target Usage: 0.00    Flags: 0

FSInterval        %     Target       0       1
FSWeight       ------- -------  1.0000  0.5000
TotalUsage      100.00 -------     4.0     8.0

USER
-------------
alice            75.00   20.00  100.00   50.00

ACCT
-------------
[NONE]          100.00 -------  100.00  100.00
`},
		{"a negative part counts by its size", func(w io.Writer) { Priorities(w, line) }, `
diagnosing job priority information (partition: ALL)

Job                    PRIORITY   Cred(  Class)    FS(  Share)  Serv(  QTime)  Serv(  UPrio)   Res(   Proc)
             Weights   --------      1(    100)     1(      1)     1(      1)     1(      1)     1(      0)

2                            20   50.0(  100.0)  45.0(  -90.0)   5.0(   10.0)   0.0(    0.0)   0.0(    0.0)

Percent Contribution   --------   50.0(   50.0)  45.0(   45.0)   5.0(    5.0)   0.0(    0.0)   0.0(    0.0)
`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var out strings.Builder
			tt.write(&out)
			if diff := cmp.Diff(tt.want, "\n"+out.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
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
		Checkjob(&out, &api.Outlook{
			Job:       *job,
			Comment:   text,
			Asks:      []api.Chunk{{Features: []api.Text{text}}},
			Resources: api.Attributes{{Name: string(text), Value: text}},
			Offers:    []api.Offer{{Obstacle: text}},
			Advice:    []api.Text{text},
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
