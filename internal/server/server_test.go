package server

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

var storedJobs = flag.Int("jobs", 100_000, "how many jobs BenchmarkRestart stores")

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// site is a server in this process, with the queue "batch" and one node that has no daemon.
type site struct {
	tb   testing.TB
	home home.Dir
	*client.Client
	stop func()
}

func newSite(tb testing.TB) *site {
	s := &site{tb: tb, home: home.Dir(tb.TempDir())}
	s.start()
	tb.Cleanup(func() { s.stop() })
	s.configure(api.Create, api.Node, "n1", "np=4")
	s.configure(api.Create, api.Queue, "batch",
		"queue_type=Execution enabled=True started=True resources_default.nodes=1 resources_default.walltime=1:00:00")
	s.configure(api.Set, api.Server, "", "default_queue=batch acl_roots=root")
	return s
}

func (s *site) start() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- Run(ctx, Options{Home: s.home, Name: "head", Log: zerolog.Nop()}) }()
	s.Client = client.New(s.home)
	s.Patience = time.Minute
	s.stop = func() { s.Close(); cancel(); must(s.tb, <-stopped) }
}

func (s *site) configure(command api.Command, kind api.Kind, name, assignments string) {
	d := &api.Directive{Command: command, Kind: kind, Name: name}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		d.Changes = append(d.Changes, api.Change{Name: name, Operator: "=", Value: value})
	}
	_, err := s.Configure(s.tb.Context(), d)
	must(s.tb, err)
}

// submission is like one of qsub's.
func submission(more ...api.Setting) *api.Submission {
	return &api.Submission{
		Key: rand.Text(), Script: "#!/bin/bash\n./simulate input.dat\n",
		Settings: append([]api.Setting{
			{Name: "Job_Name", Value: "run.sh"},
			{Name: "Join_Path", Value: "oe"},
			{Name: "init_work_dir", Value: "/home/alice/work"},
			{Name: "submit_args", Value: "-j oe run.sh"},
		}, more...),
		Environment: []api.Text{
			"PBS_O_WORKDIR=/home/alice/work", "PBS_O_HOME=/home/alice", "PBS_O_LOGNAME=alice", "PBS_O_SHELL=/bin/bash",
			"PBS_O_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "PBS_O_LANG=C.UTF-8",
		},
	}
}

var jobKinds = []struct {
	name     string
	settings []api.Setting
}{{"held", []api.Setting{{Name: "Hold_Types", Value: "u"}}}, {"queued", nil}}

func (s *site) submit(jobs, clients int, settings ...api.Setting) {
	failures := make([]error, clients)
	var all sync.WaitGroup
	for i := range clients {
		all.Go(func() {
			server := client.New(s.home)
			defer server.Close()
			for n := i; n < jobs && failures[i] == nil; n += clients {
				_, failures[i] = server.Submit(s.tb.Context(), submission(settings...))
			}
		})
	}
	all.Wait()
	must(s.tb, errors.Join(failures...))
}

// reportCPU adds the CPU time of server and clients from now on, when the function that it returns is called.
func reportCPU(b *testing.B) func() {
	used := func() int64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/float64(b.N), "cpu-ns/op") }
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkSubmit(b *testing.B) {
	for _, kind := range jobKinds {
		for _, clients := range []int{1, 64} {
			b.Run(kind.name+"/clients="+strconv.Itoa(clients), func(b *testing.B) {
				s := newSite(b)
				b.ResetTimer()
				defer reportCPU(b)()
				s.submit(b.N, clients, kind.settings...)
			})
		}
	}
}

// BenchmarkRestart times a server from its start until it has stored one more job.
func BenchmarkRestart(b *testing.B) {
	for _, kind := range jobKinds {
		b.Run(kind.name, func(b *testing.B) {
			s, empty := newSite(b), liveBytes()
			s.submit(*storedJobs, 64, kind.settings...)
			submitted := liveBytes()
			for b.Loop() {
				b.StopTimer()
				s.stop()
				runtime.GC()
				b.StartTimer()
				s.start()
				_, err := s.Submit(b.Context(), submission())
				must(b, err)
			}
			b.ReportMetric((submitted-empty)/float64(*storedJobs), "B/job")
			b.ReportMetric((liveBytes()-empty)/float64(*storedJobs), "B/loaded-job")
		})
	}
}

func BenchmarkHoldRange(b *testing.B) {
	s := newSite(b)
	for b.Loop() {
		array, err := s.Submit(b.Context(), submission(api.Setting{Name: "job_array_request", Value: "1-100000"}))
		must(b, err)
		results, err := s.Act(b.Context(), api.Hold, &api.Action{Jobs: []string{array.ID}, Range: "1-50000"})
		must(b, err)
		if results[0].Error != nil {
			b.Fatal(results[0].Error.Refusal())
		}
	}
}

// BenchmarkCreateNode grows one cluster, so give the count: -benchtime 2500x.
func BenchmarkCreateNode(b *testing.B) {
	s := newSite(b)
	for i := 0; b.Loop(); i++ {
		s.configure(api.Create, api.Node, "node"+strconv.Itoa(i), "np=32 properties=fast")
	}
	s.stop()
	began := time.Now()
	s.start()
	s.configure(api.Set, api.Node, "n1", "np=8")
	b.ReportMetric(time.Since(began).Seconds(), "s/restart")
}
