package view

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/tools/txtar"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// attributes takes "name=value" pairs.
func attributes(pairs ...string) api.Attributes {
	var list api.Attributes
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		list = append(list, api.Attribute{Name: name, Value: api.Text(value)})
	}
	return list
}

func job(state string, pairs ...string) api.Job {
	return api.Job{
		ID: "7.head", Name: "run", User: "alice", Queue: "batch", State: state, Attributes: attributes(pairs...),
	}
}

// checkForm compares with the file of that name in testdata/forms.txtar.
func checkForm(t *testing.T, name, got string) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/forms.txtar")
	testbed.Check(t, err)
	i := slices.IndexFunc(archive.Files, func(file txtar.File) bool { return file.Name == name })
	testbed.Equal(t, name, string(archive.Files[i].Data), got)
}

func checkForms(t *testing.T, forms map[string]func(io.Writer)) {
	for name, write := range forms {
		var got strings.Builder
		write(&got)
		checkForm(t, name, got.String())
	}
}

func TestText(t *testing.T) {
	hostile := job("Q", "Job_Name=a b\n\x1b[2J\u009b", "Variable_List=A=1\\\n2")
	hostile.Name = "a b\n\x1b[2J\u009b"
	long := api.Job{
		ID: "12345678[1234567].server.example.org", Name: "première_étape_du_calcul", User: "a_long_user_name",
		Queue: "batch", State: "C", CPUTime: "100:00:00",
	}
	queue := api.Object{
		Name: "long",
		Attributes: attributes("total_jobs=6", "resources_max.walltime=336:00:00", "max_running=100", "enabled=True",
			"state_count=Transit:0 Queued:1 Held:2 Waiting:0 Running:3 Exiting:0 Complete:0 "),
	}
	node := api.Object{
		Name: "n1",
		Attributes: attributes("state=free", "np=8", "gpus=2", "jobs=0-1,3/7.head,2/8.head",
			"status=availmem=1048576kb,physmem=4194304kb"),
	}

	checkForms(t, map[string]func(io.Writer){
		"a name is one field without control codes":              func(w io.Writer) { plainRow(w, hostile) },
		"a cut id is a true prefix and a cut name keeps its end": func(w io.Writer) { plainRow(w, long) },
		"a value is one line":                                    func(w io.Writer) { FullJob(w, hostile, true) },
		"a waiting job has no elapsed time, and numbers are never cut": func(w io.Writer) {
			Wide{}.Row(w, job("W", "Resource_List.mem=17179869184b", "Resource_List.walltime=01:00:00", "processors=1"))
		},
		"a running job shows its elapsed time and hosts": func(w io.Writer) {
			Wide{Hosts: true, OneLine: true, Unit: Gigabytes}.Row(w,
				job("R", "Resource_List.mem=1025mb", "Resource_List.walltime=01:00:00",
					"Resource_List.nodect=2", "processors=4", "Walltime.Remaining=3535", "session_id=42", "exec_host=n1/0-1+n2/0-1"))
		},
		"a queue that was never started is stopped, and its limits are whole": func(w io.Writer) {
			QueueLimits(w, "head", []api.Object{queue}, SizeUnit{})
		},
		"a queue without a type keeps the columns": func(w io.Writer) { QueueCounts(w, []api.Object{queue}) },
		"qmgr lines a long list up under its start": func(w io.Writer) {
			List(w, api.Server, api.Object{Name: "head",
				Attributes: attributes("managers=" + strings.Repeat("administrator@head,", 3) + "root@head")})
		},
		"XML nests each run of dotted names": func(w io.Writer) {
			JobsXML(w, []api.Job{job("Q", "a.x=1", "a.2 <=2", "b.y=\"'", "c=")})
		},
		"a node's load counts cores, GPUs and suspended jobs": func(w io.Writer) {
			NodeLoadTable(w, NodeLoads([]api.Object{node}, []api.Job{job("S", "exec_gpus=n1-gpu/1")}))
		},
	})
}

func TestFold(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for _, tt := range []struct{ name, in, want string }{
		{"a value that fills the line stays whole", x(57), x(57)},
		{"a first piece breaks where it must", x(130), x(58) + "\n\t" + x(70) + "\n\t" + x(2)},
		{"a later piece starts a new line", x(50) + "," + x(70), x(50) + ",\n\t" + x(69) + "\n\t" + x(1)},
		{"commas are not counted", x(28) + "," + x(28), x(28) + "," + x(28)},
		{"a character is not split", x(57) + "éx", x(57) + "é\n\tx"},
	} {
		if got := fold(20, tt.in); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func randomText(random *rand.Rand, letters string, most int) string {
	runes := []rune(letters)
	text := make([]rune, random.IntN(most))
	for i := range text {
		text[i] = runes[random.IntN(len(runes))]
	}
	return string(text)
}

func TestUnfoldingGivesTheValueBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		value := randomText(random, "abcdefghijklmnop é世,", 400)
		if folded := fold(8+random.IntN(80), value); strings.ReplaceAll(folded, "\n\t", "") != value ||
			!utf8.ValidString(folded) {
			t.Fatalf("%q was folded as %q", value, folded)
		}
	}
}

func TestDocumentsHoldAnyText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		name := randomText(random, "a<>&\"'\\]\n\r\t\x7f\u009b\u2028\u202eé", 12)
		jobs := []api.Job{job("Q", "Job_Name="+name, "comment=\x00\x1b\xff")}
		var asXML, asJSON strings.Builder
		JobsXML(&asXML, jobs)
		testbed.Check(t, JobsJSON(&asJSON, Stamp{}, jobs))
		var fromXML struct {
			Name string `xml:"Job>Job_Name"`
		}
		if err := xml.Unmarshal([]byte(asXML.String()), &fromXML); err != nil || fromXML.Name != name ||
			strings.Count(asXML.String(), "\n") != 2 {
			t.Fatalf("%q became %s (error %v)", name, &asXML, err)
		}
		var fromJSON struct{ Jobs map[string]map[string]string }
		if err := json.Unmarshal([]byte(asJSON.String()), &fromJSON); err != nil ||
			fromJSON.Jobs["7.head"]["Job_Name"] != name {
			t.Fatalf("%q became %s (error %v)", name, &asJSON, err)
		}
		if both := asXML.String() + asJSON.String(); strings.ContainsFunc(both,
			func(r rune) bool { return r != '\n' && isUnsafe(r) }) {
			t.Fatalf("a control character got through: %q", both)
		}
	}
}

func TestProJSON(t *testing.T) {
	finished := job("C", "Job_Name=7", "job_state=C", "exec_host=n1/0-2,5+n2/1", "Resource_List.ncpus=2",
		"Resource_List.mem=1gb", `Variable_List=A=x\,y,B=\\`, "exit_status=-11")
	var got strings.Builder
	testbed.Check(t, JobsJSON(&got, Stamp{time.Unix(5, 0), "head"}, []api.Job{AsPro(finished)}))
	checkForm(t, "PBS Pro's JSON nests resources and variables", got.String())
}

func plainRow(w io.Writer, job api.Job) {
	var table strings.Builder
	Plain{}.Write(&table, []api.Job{job})
	_, _ = io.WriteString(w, strings.TrimPrefix(table.String(), plainHeader))
}
