package view

import (
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestProgress(t *testing.T) {
	line := &api.Line{Jobs: []api.Standing{{ID: "7[3].head"}, {ID: "7[].head", Elements: 5}}}
	const limit = "Resource_List.walltime=00:01:40"
	for want, job := range map[string]api.Job{
		"40":  {ID: "7[].head", State: "R", Attributes: attributes("job_array_request=1-10%2")},
		"25":  job("R", limit, "Walltime.Remaining=75"),
		"10":  job("S", limit, "resources_used.walltime=00:00:10"),
		"--":  job("Q", limit),
		"100": job("F"),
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
	testbed.Equal(t, "the starts", []string{"4 ", "3 11:00", "2[] Tue-10:00", "1 Mar-14", "0 "}, got)
}
