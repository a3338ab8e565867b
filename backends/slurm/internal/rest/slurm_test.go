package rest

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var must = testbed.Check

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func equal[T any](t *testing.T, what string, want, got T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func connect(t *testing.T, config Config) *Client {
	c := New(config)
	t.Cleanup(c.Close)
	return c
}

func plain(script string) Submission {
	return Submission{
		Job:    translate.SlurmJob{Name: "plain", Minutes: 10, Parts: []translate.SlurmPart{{Tasks: 1, CPUsPerTask: 1}}},
		Script: "#!/bin/sh\n" + script + "\n", Comment: "tag",
	}
}

// live is a client of a real Slurm.
type live struct {
	*Client
	t     *testing.T
	slurm *testbed.Slurm
	user  string
}

// eachVersion runs test in each version of the API that the Slurm serves.
func eachVersion(t *testing.T, s *testbed.Slurm, test func(t *testing.T, l live)) {
	ran := false
	for _, a := range apis {
		c := connect(t, Config{URL: s.URL, JWTKey: s.JWTKey, Self: "root", APIVersion: a.version})
		if _, err := c.Ping(t.Context()); !errors.Is(err, ErrVersion) {
			ran = true
			t.Run(a.version, func(t *testing.T) { test(t, live{c, t, s, s.User.Name}) })
		}
	}
	if !ran {
		t.Fatal("Slurm serves no version that the client speaks")
	}
}

func (l live) submit(s Submission) int64 {
	l.t.Helper()
	id, err := l.Submit(l.t.Context(), l.user, s)
	must(l.t, err)
	return id
}

func (l live) read(id int64) Job {
	l.t.Helper()
	job, err := l.Job(l.t.Context(), id)
	must(l.t, err)
	return job
}

// wantHeld checks a job from [plain], apart from what differs between releases and runs.
func wantHeld(t *testing.T, id int64, user string, job Job) {
	t.Helper()
	equal(t, "the job", []any{id, user, "plain", "tag", Pending, "JobHeldUser", true},
		[]any{job.ID, job.User, job.Name, job.Comment, job.State, job.Reason, job.Held})
}

func (l live) await(id int64, state State) Job {
	l.t.Helper()
	testbed.Eventually(l.t, fmt.Sprintf("job %d to be %s", id, state), func() bool { return l.read(id).State == state })
	return l.read(id)
}

// shown returns the fields that scontrol shows for exactly that id.
func (l live) shown(id int64) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(l.slurm.Run(fmt.Sprintf("scontrol -o show job %d", id)).Stdout) {
		if strings.HasPrefix(line, fmt.Sprintf("JobId=%d ", id)) {
			for word := range strings.FieldsSeq(line) {
				name, value, _ := strings.Cut(word, "=")
				fields[name] = strings.ReplaceAll(value, "gres:", "gres/")
			}
		}
	}
	// Releases differ in whether they show a range of one number.
	if low, high, _ := strings.Cut(fields["NumNodes"], "-"); low == high {
		fields["NumNodes"] = low
	}
	return fields
}

func (l live) wantShown(id int64, fields string) {
	l.t.Helper()
	shown, want, got := l.shown(id), map[string]string{}, map[string]string{}
	for word := range strings.FieldsSeq(fields) {
		name, value, _ := strings.Cut(word, "=")
		want[name], got[name] = value, shown[name]
	}
	equal(l.t, fmt.Sprint("scontrol show job ", id), want, got)
}

func everything() Submission {
	s := plain("true")
	s.Job = translate.SlurmJob{
		Name:        "007",
		Partition:   "long",
		Account:     "physics",
		Reservation: "course",
		Licenses:    "matlab:2",
		Minutes:     90,
		Nice:        17,
		Parts: []translate.SlurmPart{{
			Nodes: 1, TasksPerNode: 2, Tasks: 2, CPUsPerTask: 2, MemoryPerNode: 700, GPUs: 2, Gres: []string{"disk:3"},
			Constraints: "bigmem|fast", Hosts: []string{"n2"}, Exclusive: true,
		}},
	}
	return s
}

func heterogeneous(script string) Submission {
	s := plain(script)
	s.Job.Partition, s.Job.Nice = "test", 3
	s.Job.Parts = []translate.SlurmPart{
		{Nodes: 1, TasksPerNode: 3, Tasks: 3, CPUsPerTask: 1, MemoryPerCPU: 100, Constraints: "fast"},
		{Nodes: 1, TasksPerNode: 1, Tasks: 1, CPUsPerTask: 2, MemoryPerNode: 300, GPUs: 1},
	}
	return s
}

// startRichSlurm has what [everything] asks for.
func startRichSlurm(t *testing.T) *testbed.Slurm {
	s := testbed.StartSlurm(t)
	s.StopREST()
	s.StopController()
	s.Must(`sed -i 's/^GresTypes=gpu/&,disk\nLicenses=matlab:4/; s/Gres=gpu:2/&,disk:8/' slurm.conf`)
	s.StartController()
	s.StartREST()
	s.Must("scontrol create reservation ReservationName=course StartTime=now+2days Duration=600 Nodes=n2 Users=" +
		s.User.Name)
	return s
}

func TestSlurmTakesEveryField(t *testing.T) {
	eachVersion(t, startRichSlurm(t), func(t *testing.T, l live) {
		const always = ` JobState=PENDING Reason=JobHeldUser Requeue=0 WorkDir=/ Comment=tag
			StdOut=/dev/null StdErr=/dev/null`
		l.wantShown(l.submit(everything()), `JobName=007 Partition=long Account=physics Reservation=course Nice=17
			Licenses=matlab:2 TimeLimit=01:30:00 NumNodes=1 NtasksPerN:B:S:C=2:0:*:* NumTasks=2 CPUs/Task=2 ReqNodeList=n2
			MinMemoryNode=700M TresPerNode=gres/gpu:2,gres/disk:3 Features=bigmem|fast OverSubscribe=NO`+always)

		spread := plain("true")
		spread.Job.Parts = []translate.SlurmPart{{Tasks: 6, CPUsPerTask: 1, MemoryPerCPU: 200}}
		l.wantShown(l.submit(spread), "Partition=short NumTasks=6 NumCPUs=6 MinMemoryCPU=200M OverSubscribe=OK Nice=0"+always)

		id := l.submit(heterogeneous("true"))
		l.wantShown(id,
			"HetJobOffset=0 Partition=test Nice=3 TimeLimit=00:10:00 NumTasks=3 MinMemoryCPU=100M Features=fast"+always)
		l.wantShown(id+1, `HetJobOffset=1 Partition=test Nice=3 TimeLimit=00:10:00 NumTasks=1 CPUs/Task=2
			MinMemoryNode=300M TresPerNode=gres/gpu:1`+always)
		wantHeld(t, id+1, l.user, l.read(id+1))
	})
}

func TestSlurmUpdatesChangeNothingElse(t *testing.T) {
	eachVersion(t, startRichSlurm(t), func(t *testing.T, l live) {
		ctx, id := t.Context(), l.submit(everything())
		// These follow from the scheduler's passes.
		derived := regexp.MustCompile(
			`^(LastSchedEval|Scheduler|EligibleTime|AccrueTime|StartTime|EndTime|Priority|Reason|SchedNodeList)$`)
		ignored := cmpopts.IgnoreMapEntries(func(name, _ string) bool { return derived.MatchString(name) })
		for _, step := range []struct {
			name, field, value string
			update             func() error
		}{
			{"comment", "Comment", "null", func() error { return l.SetComment(ctx, l.user, id, "null") }},
			{"a lower limit", "TimeLimit", "00:07:00", func() error { return l.SetTimeLimit(ctx, l.user, id, 7) }},
			{"no limit", "TimeLimit", "UNLIMITED", func() error { return l.SetTimeLimit(ctx, "root", id, 0) }},
			{"hold again", "JobState", "PENDING", func() error { return l.Hold(ctx, l.user, id, true) }},
		} {
			want := l.shown(id)
			want[step.field] = step.value
			must(t, step.update())
			equal(t, step.name, want, l.shown(id), ignored)
			l.wantShown(id, "Priority=0 Reason=JobHeldUser")
		}
		must(t, l.SetTimeLimit(ctx, l.user, id, 5))
		before := l.shown(id)
		for range 2 {
			must(t, l.Hold(ctx, l.user, id, false))
		}
		must(t, l.SetComment(ctx, l.user, id, "null"))
		after := l.shown(id)
		equal(t, "release", before, after, ignored)
		if after["Priority"] == "0" {
			t.Error("the job is still held")
		}
		must(t, l.Hold(ctx, l.user, id, true))
		l.wantShown(id, "Priority=0 Reason=JobHeldUser")
		wantError(t, "another's job", l.Hold(ctx, l.slurm.Other.Name, id, false), ErrRejected)
		wantError(t, "an unknown job", l.Hold(ctx, l.user, 99999, false), ErrUnknownJob)
	})
}

func TestSlurmAmendsAJobToWhatANewOneWouldBe(t *testing.T) {
	eachVersion(t, testbed.StartSlurm(t), func(t *testing.T, l live) {
		s := plain("true")
		s.Job.Parts = []translate.SlurmPart{
			{Nodes: 1, TasksPerNode: 1, Tasks: 1, CPUsPerTask: 1, MemoryPerNode: 100, Constraints: "fast"},
		}
		id := l.submit(s)
		for _, part := range []translate.SlurmPart{
			{Nodes: 2, TasksPerNode: 3, Tasks: 6, CPUsPerTask: 1, MemoryPerNode: 700},
			{Nodes: 1, TasksPerNode: 1, Tasks: 1, CPUsPerTask: 2, MemoryPerNode: 300, Constraints: "bigmem"},
		} {
			from := s.Job
			s.Job.Parts, s.Job.Partition, s.Job.Minutes = []translate.SlurmPart{part}, "long", s.Job.Minutes+500
			must(t, l.Amend(t.Context(), l.user, id, Amendment{From: from, To: s.Job}))
			fresh, want := l.shown(l.submit(s)), ""
			for _, name := range strings.Fields(`Partition TimeLimit NumNodes NumCPUs NumTasks CPUs/Task NtasksPerN:B:S:C
				MinCPUsNode MinMemoryNode Features Priority`) {
				want += " " + name + "=" + fresh[name]
			}
			l.wantShown(id, want)
		}
		gpus := s.Job
		gpus.Parts = []translate.SlurmPart{{Nodes: 1, TasksPerNode: 1, Tasks: 1, CPUsPerTask: 2, MemoryPerNode: 300, GPUs: 1}}
		wantError(t, "GPUs", l.Amend(t.Context(), l.user, id, Amendment{From: s.Job, To: gpus}), errors.ErrUnsupported)
	})
}

func TestSlurmRunsAndSignals(t *testing.T) {
	eachVersion(t, testbed.StartSlurm(t), func(t *testing.T, l live) {
		ctx, dir := t.Context(), filepath.Join(l.slurm.User.Work, filepath.Base(t.Name()))
		has := func(name string) func() bool { return func() bool { return home.Exists(filepath.Join(dir, name)) } }
		s := plain("mkdir " + dir + "; cd " + dir + `; trap 'touch shell' URG
			sh -c 'trap "touch child" URG; touch ready; until [ -e child ]; do sleep 0.05; done' &
			until [ -e shell ] && [ -e child ]; do sleep 0.05; done; exit 3`)
		s.Job.Parts = []translate.SlurmPart{{Nodes: 2, TasksPerNode: 2, Tasks: 4, CPUsPerTask: 1}}
		id := l.submit(s)
		wantError(t, "a signal to a waiting job", l.Signal(ctx, l.user, l.read(id), syscall.SIGURG), ErrRejected)
		must(t, l.Hold(ctx, l.user, id, false))
		testbed.Eventually(t, "the job to start", has("ready"))
		var hosts []string
		for _, share := range l.await(id, Running).Hosts {
			hosts = append(hosts, fmt.Sprint(share.Host, "*", share.CPUs+share.Cores))
		}
		equal(t, "hosts", []string{"n1*2", "n2*2"}, hosts)
		if states, err := l.States(ctx, []int64{id, 99999}); !errors.Is(err, errors.ErrUnsupported) {
			must(t, err)
			equal(t, "states", map[int64]State{id: Running, 99999: ""}, states)
		}
		wantError(t, "a user raises a running job's limit", l.SetTimeLimit(ctx, l.user, id, 50), ErrRejected)
		wantError(t, "cancel of another's job", l.Cancel(ctx, l.slurm.Other.Name, l.read(id)), ErrRejected)
		must(t, l.Signal(ctx, l.user, l.read(id), syscall.SIGURG))
		job := l.await(id, Failed)
		equal(t, "exit code and signal", [2]int{3, 0}, [2]int{job.ExitCode, job.Signal})
		must(t, l.Cancel(ctx, l.user, l.read(id)))
		wantError(t, "release of a job that has ended", l.Hold(ctx, l.user, id, false), ErrRejected)
		_, err := l.Accounted(ctx, id)
		wantError(t, "no slurmdbd", err, ErrUnknownJob)

		const traps = "trap 'touch rung' URG; trap 'touch termed; exit' TERM"
		id = l.submit(heterogeneous("cd " + dir + "; " + traps + "; touch both; while :; do sleep 0.05; done"))
		must(t, l.Hold(ctx, l.user, id+1, false))
		must(t, l.Hold(ctx, l.user, id, false))
		testbed.Eventually(t, "the heterogeneous job to start", has("both"))
		must(t, l.Signal(ctx, l.user, l.read(id), syscall.SIGURG))
		testbed.Eventually(t, "the heterogeneous job to get URG", has("rung"))
		must(t, l.Cancel(ctx, l.user, l.read(id)))
		l.await(id, Cancelled)
		l.await(id+1, Cancelled)
		testbed.Eventually(t, "the job to get TERM", has("termed"))

		id = l.submit(heterogeneous("true"))
		must(t, l.Cancel(ctx, l.user, l.read(id)))
		must(t, l.Cancel(ctx, l.user, l.read(id+1)))
		l.await(id+1, Cancelled)
		wantError(t, "cancel of an unknown job", l.Cancel(ctx, l.user, Job{ID: 99999, User: l.user}), ErrUnknownJob)
	})
}

func TestSlurmRefuses(t *testing.T) {
	eachVersion(t, testbed.StartSlurm(t), func(t *testing.T, l live) {
		for name, spoil := range map[string]func(*translate.SlurmJob){
			"partition":   func(j *translate.SlurmJob) { j.Partition = "nowhere" },
			"reservation": func(j *translate.SlurmJob) { j.Reservation = "nowhere" },
			"licenses":    func(j *translate.SlurmJob) { j.Licenses = "nothing" },
			"feature":     func(j *translate.SlurmJob) { j.Parts[0].Constraints = "nothing" },
			"gres":        func(j *translate.SlurmJob) { j.Parts[0].Gres = []string{"nothing:1"} },
			"host":        func(j *translate.SlurmJob) { j.Parts[0].Hosts = []string{"nowhere"} },
			"second part": func(j *translate.SlurmJob) {
				j.Parts = append(j.Parts, translate.SlurmPart{Tasks: 1, CPUsPerTask: 1, Constraints: "nothing"})
			},
		} {
			s := plain("true")
			spoil(&s.Job)
			_, err := l.Submit(t.Context(), l.user, s)
			wantError(t, name, err, ErrRejected)
		}
		id, err := l.Submit(t.Context(), "stranger", plain("true"))
		if err == nil {
			_, err = l.ReadBack(t.Context(), "stranger", id)
		}
		wantError(t, "an unknown user", err, ErrRejected)
		equal(t, "jobs left waiting", "", l.slurm.Run("squeue -h").Stdout)
	})
}

func TestSlurmTransportsAndTokens(t *testing.T) {
	s := testbed.StartSlurm(t)
	target, err := url.Parse(s.URL)
	must(t, err)
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	defer proxy.Close()
	caFile := writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	tokenFile := writeFile(t, s.Run("scontrol token username="+s.User.Name).Stdout)
	for name, config := range map[string]Config{
		"unix socket":   {URL: "unix://" + s.Socket, JWTKey: s.JWTKey},
		"https":         {URL: proxy.URL, CAFile: caFile, JWTKey: s.JWTKey},
		"token file":    {URL: s.URL + "/", TokenFile: tokenFile},
		"token command": {URL: s.URL, TokenCommand: "cat " + tokenFile},
	} {
		t.Run(name, func(t *testing.T) {
			config.Self = s.User.Name
			c := connect(t, config)
			var all sync.WaitGroup
			for range 4 {
				all.Go(func() {
					id, err := c.Submit(t.Context(), s.User.Name, plain("true"))
					job, readErr := c.Job(t.Context(), id)
					if err := errors.Join(err, readErr); err != nil || job.User != s.User.Name {
						t.Errorf("got %+v, %v", job, err)
					}
				})
			}
			all.Wait()
		})
	}
	_, err = connect(t, Config{URL: proxy.URL, JWTKey: s.JWTKey, Self: "root"}).Jobs(t.Context(), "root")
	wantError(t, "https without the CA file", err, ErrNoConnection)
}

func TestSlurmRequestsOutliveADroppedConnection(t *testing.T) {
	s := testbed.StartSlurm(t)
	target, err := url.Parse(s.URL)
	must(t, err)
	for name, drop := range map[string]http.HandlerFunc{
		"directly":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"behind a proxy": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			inTurn := []http.Handler{httputil.NewSingleHostReverseProxy(target), drop}
			flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				inTurn[requests.Add(1)%2].ServeHTTP(w, r)
			}))
			defer flaky.Close()
			resubmitted := false
			c := connect(t, Config{URL: flaky.URL, JWTKey: s.JWTKey, Self: "root", Resubmitted: func() { resubmitted = true }})
			l := live{c, t, s, s.User.Name}
			id := l.submit(plain("true"))
			equal(t, "whether the second submission was announced", true, resubmitted)
			wantHeld(t, id, l.user, l.read(id))
			must(t, l.Hold(t.Context(), l.user, id, false))
			l.await(id, Completed)
		})
	}
}

// wantAllToWait requires every request to fail in a way that may pass.
func wantAllToWait(t *testing.T, c *Client, user string, id int64) {
	ctx := t.Context()
	var all sync.WaitGroup
	for name, request := range map[string]func() error{
		"Submit":     func() error { _, err := c.Submit(ctx, user, plain("true")); return err },
		"Jobs":       func() error { _, err := c.Jobs(ctx, user); return err },
		"Job":        func() error { _, err := c.Job(ctx, id); return err },
		"Nodes":      func() error { _, err := c.Nodes(ctx); return err },
		"Partitions": func() error { _, err := c.Partitions(ctx); return err },
		"Hold":       func() error { return c.Hold(ctx, user, id, true) },
		"Cancel":     func() error { return c.Cancel(ctx, user, Job{ID: id, User: user}) },
	} {
		all.Go(func() {
			err := request()
			if !errors.Is(err, ErrToken) && !errors.Is(err, ErrUnavailable) {
				t.Errorf("%s: got %v, want a fault that may pass", name, err)
			}
		})
	}
	all.Wait()
}

func TestSlurmOutagesAreNeverAnswers(t *testing.T) {
	s := testbed.StartSlurm(t)
	c := connect(t, Config{URL: s.URL, JWTKey: s.JWTKey, Self: s.User.Name})
	jobs, err := c.Jobs(t.Context(), s.User.Name)
	must(t, err)
	equal(t, "the jobs of an idle cluster", []Job{}, jobs)
	id, err := c.Submit(t.Context(), s.User.Name, plain("true"))
	must(t, err)

	eachVersion(t, s, func(t *testing.T, l live) {
		wrongKey := Config{
			URL: s.URL, JWTKey: writeFile(t, "not the cluster's key"), Self: l.user, APIVersion: l.config.APIVersion,
		}
		wantAllToWait(t, connect(t, wrongKey), l.user, id)
	})
	for name, token := range map[string]string{
		"an expired token": s.Token(s.User.Name, -time.Hour), "another user's token": s.Token(s.Other.Name, time.Hour),
	} {
		bad := connect(t, Config{URL: s.URL, TokenFile: writeFile(t, token), Self: s.User.Name})
		t.Run(name, func(t *testing.T) { wantAllToWait(t, bad, s.User.Name, id) })
	}
	s.StopController()
	t.Run("no controller", func(t *testing.T) { wantAllToWait(t, c, s.User.Name, id) })
	s.StartController()
	s.StopREST()
	t.Run("no slurmrestd", func(t *testing.T) { wantAllToWait(t, c, s.User.Name, id) })
	s.StartREST()
	jobs, err = c.Jobs(t.Context(), s.User.Name)
	must(t, err)
	equal(t, "the number of jobs", 1, len(jobs))
	wantHeld(t, id, s.User.Name, jobs[0])
}

func TestSlurmNodesAndPartitions(t *testing.T) {
	s := testbed.StartSlurm(t)
	s.Run("scontrol update node=n1 state=drain reason=fan; scontrol update node=n2 state=down reason=disk;" +
		"scontrol update partition=test state=down; scontrol update partition=long maxtime=unlimited")
	eachVersion(t, s, func(t *testing.T, l live) {
		nodes, err := l.Nodes(t.Context())
		must(t, err)
		equal(t, "nodes", []Node{
			{
				Name: "n1", CPUs: 4, Memory: 8 << 30, Features: []string{"fast"}, Partitions: []string{"short", "long", "test"},
				Drained: true, Reason: "fan",
			},
			{
				Name: "n2", CPUs: 4, GPUs: 2, Memory: 8 << 30, Features: []string{"bigmem"},
				Partitions: []string{"short", "long", "test", "gpu"}, Down: true, Reason: "disk",
			},
		}, nodes, cmpopts.IgnoreFields(Node{}, "Load", "FreeMemory", "Address", "CPUsPerCore", "Generic"))
		partitions, err := l.Partitions(t.Context())
		must(t, err)
		equal(t, "partitions", []Partition{
			{Name: "short", Up: true, MaxTime: 4 * time.Hour}, {Name: "long", Up: true},
			{Name: "test", MaxTime: 30 * time.Minute}, {Name: "gpu", Up: true, MaxTime: 24 * time.Hour},
		}, partitions, cmpopts.IgnoreFields(Partition{}, "Default"))
	})
}
