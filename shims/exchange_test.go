package shims

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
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
	jobs := []api.Job{
		{
			ID:         "0.head",
			Name:       "done",
			User:       "alice",
			Queue:      "batch",
			State:      "C",
			Attributes: cannedAttributes("job_state=C", "exit_status=3"),
		},
		{
			ID:         "1.head",
			Name:       "big",
			User:       "bob",
			Queue:      "entry",
			State:      "Q",
			Attributes: cannedAttributes("Resource_List.mem=4096mb", "Resource_List.nodes=2:ppn=4"),
		},
		{
			ID:         array,
			Name:       "sweep",
			User:       "alice",
			Queue:      "batch",
			State:      "H",
			Attributes: cannedAttributes("Hold_Types=su", "Execution_Time=2114380800"),
		},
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
			"queue":  {{Name: "batch", Attributes: cannedAttributes("queue_type=Execution", "enabled=True")}, {Name: "entry", Attributes: cannedAttributes("queue_type=Route")}},
			"node":   {{Name: "n1", Attributes: cannedAttributes("state=offline", "np=4", "properties=fast", "note=fan")}},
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
		refusal := map[string]error{"99": &pbs.Error{Code: pbs.UnknownJob, Subject: "99.head"}, "0": pbs.Refusef(pbs.BadState, "finished")}[id]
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
	folder, err := os.MkdirTemp("", "shims") // Shorter than t.TempDir, for the socket's sake.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	if site != nil {
		listener, err := net.Listen("unix", home.Dir(folder).Socket())
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		go func() { _ = http.Serve(listener, site) }()
	}
	var stdout, stderr strings.Builder
	words := strings.Fields(line)
	c := &call{
		ctx: t.Context(), name: words[0], args: words[1:], client: client.New(home.Dir(folder)),
		stdin: strings.NewReader(stdin), stdout: bufio.NewWriter(&stdout), stderr: &stderr,
	}
	defer c.client.Close()
	c.client.Patience = 0
	var got exchange
	if all := commands(); !c.answersStandardOption() {
		got.Status = all[slices.IndexFunc(all, func(known command) bool { return known.name == c.name })].run(c)
	}
	if err := c.stdout.Flush(); err != nil {
		t.Fatal(err)
	}
	got.Stdout, got.Stderr = stdout.String(), stderr.String()
	if site != nil {
		site.mutex.Lock()
		defer site.mutex.Unlock()
		got.Changes = site.changes
	}
	return got
}

func TestExchanges(t *testing.T) {
	t.Setenv(dialectVariable, "")
	const unknownQueue = "qmgr obj=nosuch svr=default: Unknown queue\n"
	for _, tt := range []struct {
		name, dialect, line, stdin string
		want                       exchange
	}{
		{name: "an unknown id hides no other job", line: "qstat -f 99 0",
			want: exchange{Stdout: "Job Id: 0.head\n    job_state = C\n    exit_status = 3\n\n", Stderr: "qstat: Unknown Job Id Error 99.head\n", Status: 153}},
		{name: "Nextflow's poll lists elements, and -c and -e only filter", line: "qstat -f -1 -c -e",
			want: exchange{Stdout: "Job Id: 2[0].head\n    Hold_Types = su\n    Execution_Time = 2114380800\n\n"}},
		{name: "-x with -u is XML", line: "qstat -x -u alice 0",
			want: exchange{Stdout: "<?xml version=\"1.0\"?>\n<Data><Job><Job_Id>0.head</Job_Id><job_state>C</job_state><exit_status>3</exit_status></Job></Data>\n"}},
		{name: "PBS Pro's -x is history as text", dialect: "pbspro", line: "qstat -fx 0",
			want: exchange{Stdout: "Job Id: 0.head\n    job_state = F\n    Exit_status = 3\n\n"}},
		{name: "PBS Pro hides a finished job without -x", dialect: "pbspro", line: "qstat 0",
			want: exchange{Stderr: "qstat: 0.head Job has finished, use -x or -H to obtain historical job information\n", Status: 35}},
		{name: "another server is not this one", line: "qmove batch@elsewhere 1", want: exchange{Stderr: "qmove: cannot connect to server elsewhere\n", Status: 188}},
		{name: "resources compare by value", line: "qselect -l mem.gt.2gb,mem.eq.4gb,nodes.ge.2", want: exchange{Stdout: "1.head\n"}},
		{name: "a node request equals only the same words", line: "qselect -l nodes.eq.2:ppn=8"},
		{name: "holds match as a set, and times by order", line: "qselect -h us -a .gt.203601010000", want: exchange{Stdout: "2[0].head\n"}},
		{name: "the first refusal is the exit status", line: "qhold 99 0 1", want: exchange{
			Stderr: "qhold: Unknown Job Id Error 99.head\nqhold: Request invalid for state of job MSG=finished 0.head\n", Status: 153, Changes: []string{"{jobs:[99,0,1],holds:u}"}}},
		{name: "qdel repeats an unknown id as typed", line: "qdel -W 0 99 ALL",
			want: exchange{Stderr: "qdel: nonexistent job id: 99\n", Status: 153, Changes: []string{"{jobs:[99,all],kill_delay:0}"}}},
		{name: "qmove has no room for a detail", line: "qmove batch@head 0",
			want: exchange{Stderr: "qmove: Request invalid for state of job 0.head\n", Status: 170, Changes: []string{"{jobs:[0],queue:batch}"}}},
		{name: "state and note change together, and notes are joined", line: "pbsnodes -o -A disk :fast n9", want: exchange{
			Stderr: "pbsnodes: Unknown node  MSG=cannot locate specified node\n", Status: 1,
			Changes: []string{"{command:set,kind:node,name:n1,changes:[{name:state,operator:+=,value:offline},{name:note,operator:=,value:fan, disk}]}"}}},
		{name: "every node has the property ALL", line: "pbsnodes -l all :ALL", want: exchange{Stdout: "n1                   offline\n"}},
		{name: "qmgr sets all nodes by the property ALL", line: "qmgr", stdin: "set node :ALL np = 2",
			want: exchange{Changes: []string{"{command:set,kind:node,name:n1,changes:[{name:np,operator:=,value:2}]}"}}},
		{name: "tracejob -q says that a job is unknown", line: "tracejob -q 99",
			want: exchange{Stderr: "tracejob: Unknown Job Id Error 99.head MSG=no records in the last 1 day(s); -n looks further back\n", Status: 153}},
		{name: "a script goes on after an error and still fails", line: "qmgr", stdin: "\ufeffd q nosuch\r\nd q entry\r\n",
			want: exchange{Stderr: unknownQueue, Status: 2, Changes: []string{"{command:delete,kind:queue,name:nosuch}", "{command:delete,kind:queue,name:entry}"}}},
		{name: "-a stops at an error and -e echoes", line: "qmgr -ae", stdin: "d q nosuch,batch; d q entry",
			want: exchange{Stdout: "d q nosuch,batch\n", Stderr: unknownQueue, Status: 2, Changes: []string{"{command:delete,kind:queue,name:nosuch}"}}},
		{name: "a failed active leaves nothing active", line: "qmgr -z", stdin: "a q batch; u q x; a q typo; d q",
			want: exchange{Status: 2, Changes: []string{"{command:unset,kind:queue,name:batch,changes:[{name:x}]}"}}},
		{name: "list takes all objects, or filters attributes", line: "qmgr", stdin: "l q enabled; l n n1 NP; l s head; quit; l s",
			want: exchange{Stdout: "Queue batch\n\tenabled = True\n\nQueue entry\n\nNode n1\n\tnp = 4\n\nServer head\n\tscheduling = True\n\n"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff(tt.want, runAgainst(t, &cannedSite{dialect: tt.dialect}, tt.line, tt.stdin)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", tt.line, diff)
			}
		})
	}
}

func TestAnOutageIsNeverAnEmptyAnswer(t *testing.T) {
	for _, line := range []string{
		"qstat", "qstat 7", "qstat -x", "qstat -f -F json 7", "qstat -q", "qstat -B", "qselect", "pbsnodes -x", "tracejob -q 7",
		"qdel 7", "qmgr", "qenable batch", "qterm",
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
		} else if diff := cmp.Diff(exchange{Stdout: help}, runAgainst(t, nil, name+" --help", "")); diff != "" {
			t.Errorf("%s --help (-want +got):\n%s", name, diff)
		}
		for dialect, want := range map[string]string{"torque": "Version: 6.1.2\n", "pbspro": "pbs_version = PBSPro_"} {
			t.Setenv(dialectVariable, dialect)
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
