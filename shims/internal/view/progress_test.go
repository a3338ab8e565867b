package view

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

func TestProgress(t *testing.T) {
	line := &api.Line{Jobs: []api.Standing{{ID: "7[3].head"}, {ID: "7[].head", Elements: 5}}}
	limit := api.Attribute{Name: "Resource_List.walltime", Value: "00:01:40"}
	for want, job := range map[string]api.Job{
		"40":  {ID: "7[].head", State: "R", Attributes: api.Attributes{{Name: "job_array_request", Value: "1-10%2"}}},
		"25":  {ID: "8.head", State: "R", Attributes: api.Attributes{limit, {Name: "Walltime.Remaining", Value: "75"}}},
		"10":  {ID: "8.head", State: "S", Attributes: append(attributes("resources_used.walltime=00:00:10"), limit)},
		"--":  {ID: "9.head", State: "Q", Attributes: api.Attributes{limit}},
		"100": {ID: "6.head", State: "F"},
	} {
		if got := progress(&job, UnfinishedElements(line)); got != want {
			t.Errorf("%+v: got %s, want %s", job, got, want)
		}
	}
}

func TestStartsAreSortedAndOneWordEach(t *testing.T) {
	now := time.Date(2030, time.March, 4, 9, 0, 0, 0, time.Local)
	in := func(id string, hours time.Duration) api.Standing {
		return api.Standing{ID: id, Forecast: &api.Forecast{Start: now.Add(hours * time.Hour).Unix()}}
	}
	starts := NewStarts(
		&api.Line{Time: now.Unix(), Jobs: []api.Standing{in("1", 240), in("2[1]", 25), in("2[2]", 30), in("3", 2)}})
	jobs := []api.Job{{ID: "0"}, {ID: "1"}, {ID: "2[]"}, {ID: "3"}, {ID: "4", State: "R"}}
	starts.Sort(jobs)
	var got []string
	for _, job := range jobs {
		got = append(got, job.ID+" "+starts.text(job.ID))
	}
	if diff := cmp.Diff([]string{"4 ", "3 11:00", "2[] Tue-10:00", "1 Mar-14", "0 "}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
