package series

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

func status(job int64, phase backends.Phase, seconds, inUse int64) backends.Status {
	age := time.Duration(seconds) * time.Second
	return backends.Status{
		Key: backends.Key{Job: job}, Phase: phase, InUse: inUse,
		Usage: backends.Usage{Walltime: age, CPUTime: age / 2, Memory: 4096},
	}
}

func TestSamples(t *testing.T) {
	for _, tt := range []struct {
		name    string
		reports []backends.Status
		want    []api.Sample
	}{
		{"a job that has not been measured has none", []backends.Status{{Phase: backends.Running}}, []api.Sample{}},
		{
			"a short job has its totals", []backends.Status{status(1, backends.Ended, 1, 0)},
			[]api.Sample{{Seconds: 1, Memory: 4096, CPUSeconds: 0.5}},
		},
		{
			"memory may fall, a repeat adds nothing, and the end is the last sample",
			[]backends.Status{
				status(1, backends.Running, 2, 4096), status(1, backends.Running, 4, 1024),
				status(1, backends.Running, 4, 1024), status(1, backends.Ended, 6, 0),
			},
			[]api.Sample{
				{Seconds: 2, Memory: 4096, CPUSeconds: 1}, {Seconds: 4, Memory: 1024, CPUSeconds: 2},
				{Seconds: 6, Memory: 1024, CPUSeconds: 3},
			},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var book Book
			book.Note(tt.reports)
			if diff := cmp.Diff(tt.want, book.Of(&tt.reports[0])); diff != "" {
				t.Errorf("samples (-want +got):\n%s", diff)
			}
		})
	}
}

func TestALongRunIsThinnedEvenlyAndKeepsItsPeak(t *testing.T) {
	const month, peakAt = 30 * 24 * 3600, 3000
	var book Book
	for seconds := int64(30); seconds <= month; seconds += 30 {
		report := status(1, backends.Running, seconds, 1024)
		if seconds == peakAt {
			report.InUse = 4096
		}
		book.Note([]backends.Status{report})
	}
	samples := book.Of(new(status(1, backends.Running, 0, 0)))
	if n := len(samples); n < MaxSamples/2 || n > MaxSamples || samples[n-1].Seconds != month {
		t.Fatalf("there are %d samples, of which the last is %+v", n, samples[n-1])
	}
	if !slices.ContainsFunc(samples, func(s api.Sample) bool { return s.Memory == 4096 }) {
		t.Error("the peak is lost")
	}
	for i := range samples[1:] {
		if gap := samples[i+1].Seconds - samples[i].Seconds; gap <= 0 || gap > 2*month/MaxSamples {
			t.Errorf("%d seconds lie after sample %d", gap, i)
		}
	}
}

func TestSweepsBoundWhatIsKeptOfJobsThatHaveGone(t *testing.T) {
	var book Book
	for job := range int64(10 * leastSweep) {
		book.Sweep(func(k backends.Key) bool { return k.Job == 0 })
		book.Note([]backends.Status{status(job, backends.Running, 2, 1024)})
	}
	if len(book.series) > leastSweep || book.series[backends.Key{}] == nil {
		t.Errorf("%d series are kept, and of the wanted one %v", len(book.series), book.series[backends.Key{}])
	}
}
