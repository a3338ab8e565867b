package admit

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

func TestCheckNamesTheAttributeAndItsPlace(t *testing.T) {
	type verdict struct {
		Code      pbs.Code
		Attribute string
		Line      int
	}
	for _, tt := range []struct {
		// settings are NAME=value, each as if on a line of its own.
		name, settings string
		want           verdict
	}{
		{"an array may have a slot limit", "job_array_request=1-4 slot_limit=2", verdict{}},
		{"any queue, server and job will do", "queue=q server=s depend=afterok:7", verdict{}},
		{"a plain job has no slot limit", "Job_Name=a slot_limit=2", verdict{pbs.BadArray, "slot_limit", 2}},
		{"nor an idle one", "idle_slot_limit=2", verdict{pbs.BadArray, "idle_slot_limit", 1}},
		{
			"an array is not interactive", "interactive=True job_array_request=1-4",
			verdict{pbs.BadArray, "job_array_request", 2},
		},
		{"a bad value", "Job_Name=a Priority=high", verdict{pbs.BadValue, "Priority", 2}},
		{"a bad resource", "Resource_List.mem=much", verdict{pbs.BadValue, "Resource_List.mem", 1}},
		{"an unknown attribute", "colour=red", verdict{pbs.UnknownAttribute, "colour", 1}},
		{"a dependency on no job", "depend=afterok", verdict{pbs.BadDependency, "depend", 1}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := &api.Submission{Script: "true"}
			for i, setting := range strings.Fields(tt.settings) {
				name, value, _ := strings.Cut(setting, "=")
				at := translate.Position{File: "job.pbs", Line: i + 1, Column: 6}
				s.Settings = append(s.Settings, api.Setting{Name: name, Value: api.Text(value), Position: at})
			}
			var got verdict
			if err := Check(s, pbs.Conventions{}); err != nil {
				refusal := pbs.AsError(err)
				got = verdict{refusal.Code, refusal.Finding.Attribute, refusal.Finding.Position.Line}
			}
			testbed.Equal(t, tt.settings, tt.want, got)
		})
	}
}
