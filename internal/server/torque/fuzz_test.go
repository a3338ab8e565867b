package torque

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/testbed/recording"
)

// FuzzRequest reads any bytes as a request, and puts what it has read into the API's words.
func FuzzRequest(f *testing.F) {
	paths, _ := filepath.Glob("../../../e2e/libtorque/testdata/*.txt")
	if len(paths) == 0 {
		f.Fatal("the recordings are gone")
	}
	for _, path := range paths {
		events, err := recording.Read(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, e := range events {
			if e.Verb == recording.Sent && strings.HasPrefix(e.Data, "+2") && len(e.Data) < batch.ChunkBytes {
				f.Add(e.Data)
			}
		}
	}
	f.Fuzz(func(t *testing.T, bytes string) {
		q, err := readRequest(bytes)
		if err != nil {
			return
		}
		held := len(q.Name) + len(q.Argument) + len(q.Extension) + len(strings.Join(q.Wanted, ""))
		l := &listing{Request: q}
		for _, a := range q.Attributes {
			held += len(a.Name) + len(a.Value)
			_ = l.require(a)
			for _, holds := range l.conditions {
				holds(&api.Job{Attributes: api.Attributes{{Name: a.Name, Value: api.Text(q.Name)}}})
			}
		}
		if held > len(bytes) {
			t.Errorf("%d bytes became %d", len(bytes), held)
		}
		_, _ = readDeletion(q, &api.Action{}), readChanges(q, &api.Action{})
		submission, err := newSubmission(q, "")
		if err != nil {
			return
		}
		seen := map[string]bool{}
		for _, variable := range submission.Environment {
			name, _, assigned := strings.Cut(string(variable), "=")
			if !assigned || seen[name] {
				t.Errorf("the variable %q has no value, or comes twice", variable)
			}
			seen[name] = true
		}
	})
}

func readRequest(bytes string) (*batch.Request, error) {
	r := dis.NewReader(strings.NewReader(bytes))
	if err := r.Begin(batch.MaxRequestBytes); err != nil {
		return nil, err
	}
	header, err := batch.ReadHeader(r)
	if err != nil {
		return nil, err
	}
	return header.ReadBody(r)
}
