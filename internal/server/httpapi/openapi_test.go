package httpapi

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

func document(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData([]byte(description))
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestDocumentListsTheServedRoutes(t *testing.T) {
	served, described := map[string]bool{}, map[string]bool{}
	for _, r := range new(handlers).routes() {
		served[r.pattern] = true
	}
	for path, item := range document(t).Paths.Map() {
		for method := range item.Operations() {
			described[method+" "+path] = true
		}
	}
	if diff := cmp.Diff(served, described); diff != "" {
		t.Errorf("routes (-served +described):\n%s", diff)
	}
}

func TestSchemasListTheFieldsOfTheWireTypes(t *testing.T) {
	inCode, described := map[string][]string{}, map[string][]string{}
	for _, body := range []any{
		api.Overview{}, api.Listing{}, api.Details{}, api.Script{},
		api.Error{}, api.Submission{}, api.Submitted{}, api.JobList{}, api.Outcome{}, api.Action{}, api.Results{},
		api.TorqueDoor{}, api.TorqueRelay{},
		api.Trace{}, api.Objects{}, api.Directive{}, api.Configured{}, api.Event{}, api.Health{}, api.Terminal{},
		api.Task{}, api.Copy{}, api.Invite{}, api.Invitation{}, api.Join{}, api.Membership{}, api.Hosts{}, api.Line{},
		api.Outlook{}, api.Openings{}, api.Shares{}, api.PastUse{}, api.UsageImported{}, api.LateDelivery{},
		api.OutputPiece{}, api.Samples{},
		api.UndeliveredList{}, api.Statistics{}, api.Batch{}, api.Invitations{}, api.Diagnosis{},
		api.History{}, api.FinishedDetail{}, api.Resubmission{}, api.LogRecords{}, api.LogLoaded{}, api.HistoryState{},
		api.Usage{}, api.Leadership{}, api.Servers{}, api.Enlistment{},
	} {
		collectFields(reflect.TypeOf(body), inCode)
	}
	for name, schema := range document(t).Components.Schemas {
		if properties := schema.Value.Properties; len(properties) > 0 {
			described[name] = slices.Sorted(maps.Keys(properties))
		}
	}
	if diff := cmp.Diff(inCode, described); diff != "" {
		t.Errorf("fields (-in code +described):\n%s", diff)
	}
}

func collectFields(of reflect.Type, fields map[string][]string) {
	if of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		collectFields(of.Elem(), fields)
	}
	if of.Kind() != reflect.Struct {
		return
	}
	var names []string
	for field := range of.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			names = append(names, name)
			collectFields(field.Type, fields)
		}
	}
	slices.Sort(names)
	fields[of.Name()] = names
}
