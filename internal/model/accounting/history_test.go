package accounting

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	stamp = "03/04/2030 12:00:00;"
	ended = stamp + "E;7.h;user=u ctime=10 etime=20 start=30 end=90"
)

type reading struct {
	Jobs     []Job
	Totals   Totals
	Problems []string
}

// readAll reads a folder whose files are named a, b and so on.
func readAll(t *testing.T, texts ...string) (r reading) {
	t.Chdir(t.TempDir())
	for i, text := range texts {
		testbed.Check(t, os.WriteFile(string(rune('a'+i)), []byte(text), 0o600))
	}
	var h History
	report := func(p logfile.Problem) { r.Problems = append(r.Problems, filepath.Clean(p.String())) }
	err := logfile.Walk(t.Context(), []string{"."}, report, func(f *logfile.File) error {
		for job := range h.Jobs(f) {
			job.Record = ""
			r.Jobs = append(r.Jobs, *job)
		}
		return nil
	})
	testbed.Check(t, err)
	r.Totals = h.Totals()
	return r
}

func plainJob(change func(*Job)) []Job {
	job := Job{
		File: "a", Line: 1, ID: pbs.ID{Seq: 7, Index: pbs.Plain}, User: "u",
		Created: time.Unix(10, 0), Eligible: time.Unix(20, 0), Start: time.Unix(30, 0), End: time.Unix(90, 0),
	}
	change(&job)
	return []Job{job}
}

func TestAnEndRecordBecomesAJob(t *testing.T) {
	for _, tt := range []struct {
		name, line string
		want       func(*Job)
	}{
		{"a core at a time", ended + " exec_host=a/1+b/0+a/0", func(j *Job) {
			j.Hosts = []Host{{"a", 2, 2}, {"b", 1, 1}}
			j.Cores = 3
		}},
		{"ranges of cores", ended + " exec_host=a/0-2,7+b/3", func(j *Job) {
			j.Hosts = []Host{{"a", 4, 8}, {"b", 1, 4}}
			j.Cores = 5
		}},
		{"blanks in names", ended + " account=p 7 jobname=my n=3; run queue=q", func(j *Job) {
			j.Account = "p 7"
			j.Name = "my n=3; run"
			j.Queue = "q"
		}},
		{"a name cannot change the user", ended + " jobname=x user=root", func(j *Job) { j.Name = "x" }},
		{"an element", strings.Replace(ended, "7.h", "7[3].h-1", 1), func(j *Job) { j.ID.Index = 3 }},
		{"an element of early Torque 2", strings.Replace(ended, "7.h", "7-3.h-1", 1), func(j *Job) { j.ID.Index = 3 }},
		{"no end but a used walltime", strings.Replace(ended, "end=90", "resources_used.walltime=00:01:00", 1),
			func(*Job) {}},
		{"requests", ended + " Resource_List.mem=1gb " +
			"Resource_Request_2.0=-L tasks=2 -L tasks=1:lprocs=4 x=a:b Exit_status=-11", func(j *Job) {
			j.ExitStatus, j.Resources = -11, []translate.Resource{
				{Name: "mem", Value: "1gb"}, {Name: "-L", Value: "tasks=2"}, {Name: "-L", Value: "tasks=1:lprocs=4"},
				{Name: "-W x", Value: "a:b"},
			}
		}},
		{"a byte order mark and CRLF", "\xef\xbb\xbf" + ended + "\r\n", func(*Job) {}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			want := reading{Jobs: plainJob(tt.want), Totals: Totals{HighestNumber: 7}}
			if diff := cmp.Diff(want, readAll(t, tt.line), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestWhatIsNoFinishedJobIsCountedOrReported(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte(ended + "\n")); err != nil || packer.Close() != nil {
		t.Fatal("cannot pack the log")
	}
	log := strings.Join([]string{
		stamp + "S;7.h;", stamp + "R;7.h;", stamp + "D;7.h;", stamp + "D;8.h;", stamp + "S;9.h;", stamp + "Q;40[].h;",
		stamp + "E;10.h;user=u start=0 end=90", stamp + "E;11.h;user=u start=soon", stamp + "E;12.h;user=u ctime=1",
		stamp + "E;x;", strings.Repeat("x", logfile.MaxLineBytes+1), ended,
	}, "\n")
	want := reading{
		Jobs:   plainJob(func(j *Job) { j.Line = 12 }),
		Totals: Totals{HighestNumber: 40, Withdrawn: 2, Unfinished: 1, Reruns: 1, Repeats: 2},
		Problems: []string{
			`a:8: start="soon": not a time in seconds since 1970`, "a:9: the end record has no end time; it may be cut short",
			`a:10: "x" is not a job id`, "a:11: the line is longer than 16 MiB",
			"c: not text; unpack it first, unless it is a single gzipped log", "d:2: cannot read from here on: unexpected EOF",
		},
	}
	got := readAll(t, log, packed.String(), "\x7fELF\x00", packed.String()[:packed.Len()-4])
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
