package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/tools/txtar"
)

// mock stands for a slurmrestd that serves one version.
type mock struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	version  string
	recorded map[string]string
	// replies holds "STATUS BODY" by method and path, such as "GET jobs".
	replies map[string]string
	// seen holds the requests in the served version, and tokens the token of each.
	seen, bodies, tokens []string
}

func newMock(t *testing.T, version string) *mock {
	m := &mock{t: t}
	m.serve(version)
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

func (m *mock) serve(version string) {
	archive, err := txtar.ParseFile("testdata/" + version + ".txtar")
	must(m.t, err)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.version, m.recorded = version, map[string]string{}
	for _, file := range archive.Files {
		m.recorded[file.Name] = string(file.Data)
	}
	m.replies = map[string]string{"GET ping": m.recorded["ping"]}
}

// on sets the reply to a request: the name of a recorded one, or else "STATUS BODY".
func (m *mock) on(request, reply string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if recorded, ok := m.recorded[reply]; ok {
		reply = recorded
	}
	m.replies[request] = reply
}

// idIn returns the id of the job that a recorded reply is about.
func (m *mock) idIn(name string) int64 {
	var reply struct {
		ID   int64 `json:"job_id"`
		Jobs []struct {
			ID int64 `json:"job_id"`
		}
	}
	must(m.t, json.Unmarshal([]byte(m.recorded[name][len("200 "):]), &reply))
	if len(reply.Jobs) > 0 {
		return reply.Jobs[0].ID
	}
	return reply.ID
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	tail, served := strings.CutPrefix(strings.Replace(r.URL.RequestURI(), "/"+m.version+"/", "//", 1), "/slurm//")
	request := r.Method + " " + tail
	if body, _ := io.ReadAll(r.Body); served {
		m.seen = append(m.seen, request)
		m.bodies = append(m.bodies, string(body))
		m.tokens = append(m.tokens, r.Header.Get("X-SLURM-USER-TOKEN"))
	}
	status, body, ok := strings.Cut(m.replies[request], " ")
	if !ok {
		http.Error(w, "Unable find requested URL.", http.StatusNotFound)
		return
	}
	code, _ := strconv.Atoi(status)
	w.Header().Set("Location", "/slurm/"+m.version+"/elsewhere")
	w.WriteHeader(code)
	fmt.Fprint(w, body)
}

func (m *mock) client() *Client {
	return connect(m.t, Config{URL: m.URL, JWTKey: writeFile(m.t, "key"), Self: "alice"})
}

func eachRecording(t *testing.T, test func(t *testing.T, m *mock, c *Client)) {
	for _, a := range apis {
		t.Run(a.version, func(t *testing.T) {
			m := newMock(t, a.version)
			test(t, m, m.client())
		})
	}
}

func TestRecordedJobs(t *testing.T) {
	eachRecording(t, func(t *testing.T, m *mock, c *Client) {
		share := func(host string, n int) Allocation {
			if m.version <= "v0.0.40" {
				return Allocation{Host: host, Cores: n}
			}
			return Allocation{Host: host, CPUs: n}
		}
		one := []Allocation{share("", 1)}
		for name, want := range map[string]Job{
			"job-pending":           {State: Pending},
			"job-cancelled-pending": {State: Cancelled},
			"job-running":           {State: Running, Hosts: []Allocation{share("", 2), share("", 2)}},
			"job-failed":            {State: Failed, ExitCode: 3, Hosts: one},
			"job-signalled":         {State: Failed, Signal: 9, Hosts: one},
			"job-bad-output":        {State: Failed, Signal: 53, Hosts: one},
			"job-timeout":           {State: Timeout, Hosts: one},
		} {
			want.ID, want.User = m.idIn(name), "alice"
			m.on("GET "+jobPath(want.ID), name)
			got, err := c.Job(t.Context(), want.ID)
			must(t, err)
			got = Job{ID: got.ID, User: got.User, State: got.State, ExitCode: got.ExitCode, Signal: got.Signal, Hosts: got.Hosts}
			equal(t, name, want, got, cmpopts.IgnoreFields(Allocation{}, "Host"))
		}

		m.on("GET jobs", "job-running")
		jobs, err := c.Jobs(t.Context(), "alice")
		must(t, err)
		began := time.Unix(1798199300, 0)
		equal(t, "jobs", []Job{{
			ID: m.idIn("job-running"), User: "alice", Group: "alice", Name: "two", Comment: "pbsgate:17.gw", State: Running,
			Submitted: began, Started: began, Ended: began.Add(10 * time.Minute), Minutes: 10, CPUs: 4, Nodes: 2,
			Hosts: []Allocation{share("n1", 2), share("n2", 2)}, MemoryPerCPU: 512,
			Partition: "short", Directory: "/home/alice/work",
		}}, jobs, cmpopts.IgnoreFields(Job{}, "Output"))

		m.on("GET jobs", "job-pending")
		jobs, err = c.Jobs(t.Context(), "alice")
		must(t, err)
		equal(t, "the reason to wait", "Resources", jobs[0].Reason)
		equal(t, "no estimate yet", time.Time{}, jobs[0].Started)

		second := m.idIn("job-heterogeneous") + 1
		m.on("GET "+jobPath(second), "job-heterogeneous")
		part, err := c.Job(t.Context(), second)
		must(t, err)
		equal(t, "the second part", []Allocation{share("n2", 2)}, part.Hosts)

		m.on("GET job/99999", "job-error-unknown")
		_, err = c.Job(t.Context(), 99999)
		wantError(t, "an unknown job", err, ErrUnknownJob)
	})
}

func TestRecordedStates(t *testing.T) {
	eachRecording(t, func(t *testing.T, m *mock, c *Client) {
		if m.version == "v0.0.38" {
			_, err := c.States(t.Context(), []int64{191})
			wantError(t, "States", err, errors.ErrUnsupported)
			return
		}
		id := int64(191)
		if m.version > "v0.0.42" {
			id = 311
		}
		m.on(fmt.Sprintf("GET jobs/state/?job_id=%d&job_id=7", id), "jobs-state")
		states, err := c.States(t.Context(), []int64{id, 7})
		must(t, err)
		equal(t, "states", map[int64]State{id: Failed, 7: ""}, states)
	})
}

func TestRecordedAccounting(t *testing.T) {
	eachRecording(t, func(t *testing.T, m *mock, c *Client) {
		id := m.idIn("accounting-job")
		_, err := c.Accounted(t.Context(), id)
		wantError(t, "no slurmdbd", err, ErrUnknownJob)

		request := "GET /slurmdb//" + jobPath(id)
		m.on(request, "accounting-job")
		got, err := c.Accounted(t.Context(), id)
		must(t, err)
		want := Job{
			ID: id, User: "alice", Name: "failed", Comment: "pbsgate:failed", State: Failed, ExitCode: 3,
			Hosts: []Allocation{{Host: "n1"}},
		}
		want.Started = time.Unix(1798199307, 0)
		if m.version == "v0.0.38" {
			want.User, want.Name, want.Comment = "", "failed2", "pbsgate:19.gw"
			want.ExitCode, want.Started = 0, time.Unix(1798199729, 0)
		}
		want.Ended = want.Started
		equal(t, "records", []Job{want}, got, cmpopts.IgnoreFields(Job{}, "Submitted"))
		if wait := want.Started.Sub(got[0].Submitted); wait < 0 || wait > time.Minute {
			t.Errorf("it was submitted at %v", got[0].Submitted)
		}

		m.on(request, `200 {"errors":[],"jobs":[]}`)
		_, err = c.Accounted(t.Context(), id)
		wantError(t, "no record", err, ErrUnknownJob)
		m.on(request, `200 {"errors":[{"error_number":9003,"description":"Nothing found"}],"jobs":[]}`)
		_, err = c.Accounted(t.Context(), id)
		wantError(t, "no record, as older releases say it", err, ErrUnknownJob)
		m.on(request, `502 {"errors":[{"error_number":7000,"error":"Unable to connect to database"}],"jobs":[]}`)
		_, err = c.Accounted(t.Context(), id)
		wantError(t, "slurmdbd is down", err, ErrUnavailable)
	})
}

func TestRecordedCluster(t *testing.T) {
	eachRecording(t, func(t *testing.T, m *mock, c *Client) {
		server, err := c.Ping(t.Context())
		must(t, err)
		release := "24.11.5"
		if m.version == "v0.0.38" {
			release = "22.05.8"
		} else if m.version > "v0.0.42" {
			release = "26.05.5"
		}
		must(t, c.Accepts(t.Context(), "alice"))
		equal(t, "ping", Server{m.version, release}, server)

		m.on("GET nodes", "nodes")
		nodes, err := c.Nodes(t.Context())
		must(t, err)
		equal(t, "n1", Node{
			Name: "n1", Address: "127.0.0.1", CPUs: 4, BusyCPUs: 3, CPUsPerCore: 1, Memory: 8 << 30, BusyMemory: 1536 << 20,
			Features: []string{"fast"}, Partitions: []string{"short", "long", "test"},
		}, nodes[0], cmpopts.IgnoreFields(Node{}, "Load", "FreeMemory"))
		if n := nodes[0]; n.Load < 1 || n.Load > 3 || n.FreeMemory>>30 != 22 || nodes[1].GPUs != 2 {
			t.Errorf("load, free memory or GPUs are wrong: %+v", nodes)
		}

		m.on("GET partitions", "partitions")
		partitions, err := c.Partitions(t.Context())
		must(t, err)
		tellsDefault := m.version == "v0.0.38" || m.version == "v0.0.45"
		equal(t, "short", Partition{Name: "short", Default: tellsDefault, Up: true, MaxTime: 4 * time.Hour}, partitions[0])
	})
}

func TestRecordedSubmissions(t *testing.T) {
	eachRecording(t, func(t *testing.T, m *mock, c *Client) {
		want := m.idIn("submit-ok-held")
		m.on("POST job/submit", "submit-ok-held")
		id, err := c.Submit(t.Context(), "alice", plain("true"))
		must(t, err)
		equal(t, "id", want, id)

		expired := ErrToken
		if m.version == "v0.0.38" {
			expired = ErrHungUp
		}
		for name, want := range map[string]error{
			"submit-error-expired-token": expired, "submit-error-feature": ErrRejected, "submit-error-partition": ErrRejected,
			"submit-error-too-big": ErrRejected, "submit-error-type": ErrRejected, "submit-unknown-field": ErrRejected,
		} {
			m.on("POST job/submit", name)
			_, err := c.Submit(t.Context(), "alice", plain("true"))
			wantError(t, name, err, want)
		}
		if id := m.idIn("submit-unknown-field"); id != 0 && !slices.Contains(m.seen, "DELETE "+jobPath(id)) {
			t.Errorf("the job whose field was ignored is not cancelled: %q", m.seen)
		}
	})
}

func TestRecordedChanges(t *testing.T) {
	eachRecording(t, func(t *testing.T, m *mock, c *Client) {
		m.on("POST job/1", "update-ok")
		must(t, c.Hold(t.Context(), "alice", 1, false))
		m.on("POST job/1", "update-error-denied")
		wantError(t, "update", c.Hold(t.Context(), "bob", 1, false), ErrRejected)

		for _, tt := range []struct {
			reply, user, job string
			want             error
		}{
			{"cancel-ok", "alice", "job-cancelled-pending", nil},
			{"cancel-already-done", "alice", "job-failed", nil},
			{"cancel-ok", "bob", "job-running", ErrRejected},
		} {
			id := m.idIn(tt.job)
			m.on("DELETE "+jobPath(id), tt.reply)
			m.on("GET "+jobPath(id), tt.job)
			m.on("POST "+jobPath(id), "update-error-denied")
			wantError(t, tt.reply, c.Cancel(t.Context(), tt.user, Job{ID: id, User: "alice"}), tt.want)
		}

		id := m.idIn("job-running")
		if slices.Contains(m.seen, "DELETE "+jobPath(id)) {
			t.Error("Slurm was asked to cancel another user's job")
		}
		for reply, want := range map[string]error{"cancel-error-denied": ErrRejected, "cancel-error-unknown": ErrUnknownJob} {
			if m.version == "v0.0.40" || m.version == "v0.0.41" {
				want = ErrUnavailable // The reply says nothing, and the job still runs.
			}
			m.on("DELETE "+jobPath(id), reply)
			wantError(t, reply, c.Cancel(t.Context(), "alice", Job{ID: id, User: "alice"}), want)
		}
	})
}
