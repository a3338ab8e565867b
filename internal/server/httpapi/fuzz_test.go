package httpapi

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/translate"
)

// twoNodes is a backend that can only judge jobs, which is all that a rehearsal asks.
type twoNodes struct{ backends.Backend }

func (twoNodes) Nodes() []backends.Node {
	return []backends.Node{{Name: "n1", Cores: 4}, {Name: "n2", Cores: 8, GPUs: 2}}
}

func (b twoNodes) Check(spec *backends.Spec) ([]translate.Finding, error) {
	return placement.NewCluster(b.Nodes()).Check(&spec.Request)
}

func oneQueue() *config.Config {
	c := &config.Config{
		Queues: []*config.Queue{
			{Name: "batch", Type: config.Execution, Enabled: config.Optional[bool]{Value: true, IsSet: true}},
		},
	}
	c.Server.DefaultQueue = "batch"
	return c
}

// The server takes only JSON, and a body means the same after the client has written it anew. A submission is then
// refused as the sender's fault, or becomes a job within the limits.
func FuzzSubmission(f *testing.F) {
	for _, seed := range []string{
		`{"script":"true","key":"k","environment":["A=b",{"base64":"Qj3/"}],
			"settings":[{"name":"Job_Name","value":"a\u00e9"},{"name":"queue","value":"batch"}]}`,
		`{"command":["ls"],"settings":[{"name":"Resource_List.nodes","value":"2:ppn=4"},
			{"name":"Resource_List.mem","value":"1gb","position":{"line":2}}]}`,
		`{"script":"a","settings":[{"name":"job_array_request","value":"1-9%2"},
			{"name":"depend","value":"afterok:1"},{"name":"Hold_Types","value":"u"}]}`,
		`{"script":"a","settings":[{"name":"Resource_List.select","value":"16000000:ncpus=1"}],
			"findings":[{"level":"ignored","subject":"a","reason":"b"}]}`,
		`{"script":"a","settings":[{"name":"Output_Path","value":"h:/a"},
			{"name":"Priority","value":"5"},{"name":"Execution_Time","value":"9"}]}`,
		`{"script":"a"} {"script":"b"}`, `{"script":{"base64":"YQ==","hex":"61"}}`,
	} {
		f.Add([]byte(seed))
	}
	site := admit.Site{
		Here: pbs.Here{Name: "head"}, Config: oneQueue(), Backends: backends.Set{backends.Native: twoNodes{}},
		Requests: &pbs.RequestCache{},
	}
	users := admit.Users{ByName: new(account.Directory).ByName}
	f.Fuzz(func(t *testing.T, body []byte) {
		var submission api.Submission
		if decodeJSON(bytes.NewReader(body), &submission) != nil {
			return
		}
		if !json.Valid(body) {
			t.Fatal("it is taken, and is no JSON")
		}
		var again api.Submission
		written, _ := json.Marshal(submission)
		err := decodeJSON(bytes.NewReader(written), &again)
		if rewritten, _ := json.Marshal(again); err != nil || !bytes.Equal(written, rewritten) ||
			again.Script != submission.Script {
			t.Fatalf("%s becomes %s (%v)", written, rewritten, err)
		}
		job, _, err := site.Rehearse(&submission, users)
		if err != nil {
			if pbs.AsError(err).Code == pbs.SystemError {
				t.Fatalf("the server takes the blame: %v", err)
			}
			return
		}
		request, _, err := job.Request()
		if err != nil || request.Processors() > 12 || job.Queue != "batch" || job.Name == "" ||
			len(job.Name) > pbs.MaxNameBytes ||
			job.Array != nil && job.Array.Pending.Len() > pbs.MaxArrayElements {
			t.Errorf("%+v is admitted (%v)", job, err)
		}
	})
}

// A directive never changes the configuration that readers hold, and a user's changes nothing.
func FuzzDirective(f *testing.F) {
	for _, seed := range []string{
		`{"command":"set","kind":"queue","name":"batch",
			"changes":[{"name":"resources_max.walltime","operator":"=","value":"1:00"},
			{"name":"acl_users","operator":"+=","value":"a,b@h"}]}`,
		`{"command":"create","kind":"node","name":"n1",
			"changes":[{"name":"np","operator":"=","value":"4"},{"name":"gres","operator":"=","value":"a:2"}]}`,
		`{"command":"unset","kind":"server","changes":[{"name":"default_queue"}]}`,
		`{"command":"delete","kind":"queue","name":"batch"}`,
		`{"command":"set","kind":"server","changes":[{"name":"keep_completed","operator":"-=","value":"9"}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var directive api.Directive
		if decodeJSON(bytes.NewReader(body), &directive) != nil {
			return
		}
		held := oneQueue()
		if _, _, err := held.Apply(&directive, config.Owner, 0); err != nil && pbs.AsError(err).Code == pbs.SystemError {
			t.Errorf("the server takes the blame: %v", err)
		}
		if !reflect.DeepEqual(held, oneQueue()) {
			t.Errorf("the configuration that readers hold became %+v", held)
		}
		if changed, _, err := held.Apply(&directive, config.User, 0); err == nil && !reflect.DeepEqual(held, changed) {
			t.Errorf("a user made it %+v", changed)
		}
	})
}

// The count that bounds a body's memory agrees with the decoder, wherever the body is cut in two.
func FuzzCommaCounter(f *testing.F) {
	f.Add([]byte(`{"a,\\":["\",",1,{},[[],null]]}`), uint(5))
	f.Fuzz(func(t *testing.T, body []byte, cut uint) {
		var compact, indented bytes.Buffer
		if json.Compact(&compact, body) != nil || json.Indent(&indented, compact.Bytes(), "", "") != nil {
			return
		}
		var c commaCounter
		cut %= uint(len(body))
		c.add(body[:cut])
		if got, want := c.add(body[cut:]), bytes.Count(indented.Bytes(), []byte(",\n")); got != int64(want) {
			t.Errorf("%d commas, want %d", got, want)
		}
	})
}
