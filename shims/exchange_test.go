package shims

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// cannedSite answers the API with fixed jobs and objects, and notes what it is asked to change.
// Whatever is named "nosuch" or numbered 99 is unknown to it.
type cannedSite struct {
	dialect string
	mutex   sync.Mutex
	changes []string
}

func cannedAttributes(pairs ...string) api.Attributes {
	var list api.Attributes
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		list = append(list, api.Attribute{Name: name, Value: api.Text(value)})
	}
	return list
}

func (s *cannedSite) jobs(r *http.Request) (any, error) {
	query := r.URL.Query()
	array := "2[].head"
	if query.Has("elements") {
		array = "2[0].head"
	}
	job := func(id string, name api.Text, user, queue, state string, pairs ...string) api.Job {
		return api.Job{ID: id, Name: name, User: user, Queue: queue, State: state, Attributes: cannedAttributes(pairs...)}
	}
	jobs := []api.Job{
		job("0.head", "done", "alice", "batch", "C", "job_state=C", "exit_status=3"),
		job("1.head", "big", "bob", "entry", "Q", "Resource_List.mem=4096mb", "Resource_List.nodes=2:ppn=4"),
		job(array, "sweep", "alice", "batch", "H", "Hold_Types=su", "Execution_Time=2114380800"),
	}
	if id := query.Get("id"); id != "" {
		jobs = slices.DeleteFunc(jobs, func(job api.Job) bool { return job.ID != id+".head" })
		if len(jobs) == 0 {
			return nil, &pbs.Error{Code: pbs.UnknownJob, Subject: id + ".head"}
		}
	}
	for i := range jobs {
		if !query.Has("attribute") {
			jobs[i].Attributes = nil
		}
	}
	return api.JobList{Server: "head", Dialect: s.dialect, Jobs: jobs}, nil
}

func (s *cannedSite) answer(r *http.Request) (any, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if r.Method == http.MethodPost {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.changes = append(s.changes, strings.ReplaceAll(string(body), `"`, ""))
	}
	kind, listsObjects := strings.CutPrefix(r.URL.Path, "/v1/config/")
	switch {
	case r.URL.Path == "/v1/jobs":
		return s.jobs(r)
	case strings.HasSuffix(r.URL.Path, "/trace"):
		return api.Trace{ID: "99.head"}, nil
	case listsObjects:
		return api.Objects{Server: "head", Objects: map[string][]api.Object{
			"server": {{Name: "head", Attributes: cannedAttributes("scheduling=True")}},
			"queue": {{Name: "batch", Attributes: cannedAttributes("queue_type=Execution", "enabled=True")},
				{Name: "entry", Attributes: cannedAttributes("queue_type=Route")}},
			"node": {{Name: "n1", Attributes: cannedAttributes("state=offline", "np=4", "properties=fast", "note=fan")}},
		}[kind]}, nil
	case strings.Contains(string(body), "nosuch"):
		return nil, pbs.Refuse(pbs.UnknownQueue)
	case r.URL.Path == "/v1/config":
		return api.Configured{}, nil
	}
	var action api.Action
	var reply api.Results
	err = json.Unmarshal(body, &action)
	for _, id := range action.Jobs {
		refusal := map[string]error{
			"99": &pbs.Error{Code: pbs.UnknownJob, Subject: "99.head"}, "0": pbs.Refusef(pbs.BadState, "finished"),
		}[id]
		reply.Results = append(reply.Results, api.Result{ID: id + ".head", Error: api.NewError(refusal)})
	}
	return reply, err
}

func (s *cannedSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := s.answer(r)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		reply = api.NewError(err)
	}
	_ = json.NewEncoder(w).Encode(reply) // The client reports a broken reply.
}

// exchange is all that one command did.
type exchange struct {
	Stdout, Stderr string
	Status         int
	Changes        []string
}

// runAgainst runs a command line, split at blanks, against the site, or against no server if that is nil.
func runAgainst(t *testing.T, site *cannedSite, line, stdin string) exchange {
	t.Helper()
	dir := home.Dir(t.TempDir())
	if site != nil {
		listener, err := unixsock.Listen(dir.Socket(), 0o600)
		testbed.Check(t, err)
		defer listener.Close()
		go func() { _ = http.Serve(listener, site) }()
	}
	var stdout, stderr strings.Builder
	words := strings.Fields(line)
	c := &call{&cli.Call{
		Ctx: t.Context(), Args: words[1:], Client: client.New(dir),
		Stdin: strings.NewReader(stdin), Stdout: bufio.NewWriter(&stdout), Stderr: &stderr,
	}}
	defer c.Client.Close()
	c.Client.Patience = 0
	var got exchange
	got.Status, _ = c.runAs(words[0])
	got.Stdout, got.Stderr = stdout.String(), stderr.String()
	if site != nil {
		site.mutex.Lock()
		defer site.mutex.Unlock()
		got.Changes = site.changes
	}
	return got
}

// transcript has the form that testdata/exchanges.txtar describes.
func (e exchange) transcript() string {
	text := e.Stdout
	for line := range strings.Lines(e.Stderr) {
		text += "! " + line
	}
	for _, change := range e.Changes {
		text += "> " + change + "\n"
	}
	if e.Status != 0 {
		text += fmt.Sprintln("status", e.Status)
	}
	return text
}

func TestExchanges(t *testing.T) {
	t.Setenv(pbs.DialectVariable, "")
	archive, err := txtar.ParseFile("testdata/exchanges.txtar")
	testbed.Check(t, err)
	form := regexp.MustCompile(`(?s)^(?:dialect (.*?)\n)?(?:stdin (.*?)\n)?\$ (.*?)\n(.*)`)
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			parts := form.FindStringSubmatch(string(file.Data))
			stdin, _ := strconv.Unquote(parts[2]) // Most have none.
			got := runAgainst(t, &cannedSite{dialect: parts[1]}, parts[3], stdin)
			testbed.Equal(t, parts[3], parts[4], got.transcript())
		})
	}
}

func TestAnOutageIsNeverAnEmptyAnswer(t *testing.T) {
	for _, line := range []string{
		"qstat", "qstat 7", "qstat -x", "qstat -f -F json 7", "qstat -q", "qstat -B", "qselect", "pbsnodes -x",
		"tracejob -q 7", "qdel 7", "qmgr", "qenable batch", "qterm",
	} {
		got := runAgainst(t, nil, line, "print server\nlist queue\n")
		if got.Stdout != "" || got.Status == 0 || strings.Count(got.Stderr, "cannot connect to server") != 1 {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestBadCommandLinesReachNoServer(t *testing.T) {
	for line, want := range map[string]string{
		"qstat -1":              "qstat: -1 needs -n or -f",
		"qstat -a -f":           "qstat: conflicting options: -f and -a",
		"qstat -W ir":           "qstat: conflicting options: -i and -r",
		"qstat -f -F dsv":       `qstat: illegal -F value "dsv": the only format is json`,
		"qselect -l mem.gt.big": `qselect: illegal -l value "mem.gt.big": big is not an amount of mem`,
		"qselect -u ,":          "qselect: illegal -u value: it is empty",
		"qdel -W soon 7":        `qdel: illegal -W value "soon": it must be a whole number`,
		"qhold -h x 7":          `qhold: illegal -h value "x": it must be n, or any of u, o and s`,
		"qorder 7":              "qorder: name exactly two jobs",
		"pbsnodes -o":           "pbsnodes: name the nodes to change",
	} {
		got := runAgainst(t, nil, line, "")
		if first, _, _ := strings.Cut(got.Stderr, "\n"); first != want || got.Status == 0 {
			t.Errorf("%s: %+v, want %s", line, got, want)
		}
	}
}

func TestEveryCommandAnswersHelpAndVersion(t *testing.T) {
	for _, name := range Names() {
		help, _ := manual.Help(name)
		if !strings.HasPrefix(help, name+" - ") {
			t.Errorf("%s has no help", name)
		}
		testbed.Equal(t, name+" --help", exchange{Stdout: help}, runAgainst(t, nil, name+" --help", ""))
		for dialect, want := range map[string]string{"torque": "Version: 6.1.2\n", "pbspro": "pbs_version = PBSPro_"} {
			t.Setenv(pbs.DialectVariable, dialect)
			got := runAgainst(t, nil, name+" --version", "")
			if (name == "pbsnodes" || name == "qnodes") && dialect == "torque" {
				got.Stdout = got.Stderr
			}
			if !strings.HasPrefix(got.Stdout, want) || got.Status != 0 {
				t.Errorf("%s --version as %s: %+v", name, dialect, got)
			}
		}
	}
}
