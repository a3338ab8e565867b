package view

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// This file has the two columns of PBS Pro's qstat that look ahead: -p and -T.

// ProgressAttributes names what the column of -p needs.
func ProgressAttributes() []string {
	return []string{
		pbs.AttrResourceList, pbs.AttrResourcesUsed, pbs.AttrRemaining, pbs.AttrArrayRequest, pbs.AttrProIndexes,
	}
}

// UnfinishedElements counts the elements in a line, by the number of their array.
func UnfinishedElements(line *api.Line) map[int64]int {
	counts := map[int64]int{}
	for i := range line.Jobs {
		switch id, _, _ := pbs.ParseID(line.Jobs[i].ID); {
		case id.IsElement():
			counts[id.Seq]++
		case id.Index == pbs.WholeArray:
			counts[id.Seq] += line.Jobs[i].Elements
		}
	}
	return counts
}

// progress is the share of an array's elements that have ended, or the larger share that a job has used of its
// walltime and its CPU time.
func progress(job *api.Job, unfinished map[int64]int) string {
	get := job.Attributes.Get
	if job.State == "C" || job.State == "F" {
		return "100"
	}
	if id, _, _ := pbs.ParseID(job.ID); id.Index == pbs.WholeArray {
		indexes, _, err := pbs.ParseArrayRequest(cmp.Or(get(pbs.AttrProIndexes), get(pbs.AttrArrayRequest)))
		if err != nil {
			return "--"
		}
		return strconv.Itoa(100 * (indexes.Len() - unfinished[id.Seq]) / indexes.Len())
	}
	share := int64(-1)
	for _, name := range []string{"walltime", "cput"} {
		limit, limited := translate.Amount(name, get(pbs.ResourcePrefix+name))
		used, _ := translate.Amount(name, get(pbs.UsedPrefix+name))
		// On Slurm, only this is known while the job runs.
		if remaining := get(pbs.AttrRemaining); name == "walltime" && remaining != "" {
			used = max(limit-int64(number(remaining)), 0)
		}
		if limited && limit > 0 && occupiesNodes(*job) {
			share = max(share, 100*used/limit)
		}
	}
	if share < 0 {
		return "--"
	}
	return strconv.FormatInt(share, 10)
}

// Starts has the times at which waiting jobs are expected to start.
type Starts struct {
	now  time.Time
	byID map[string]int64
}

// NewStarts takes the forecasts of a line. An array's is that of its earliest element.
func NewStarts(line *api.Line) *Starts {
	s := &Starts{now: time.Unix(line.Time, 0), byID: map[string]int64{}}
	for i := range line.Jobs {
		job := &line.Jobs[i]
		if job.Forecast == nil {
			continue
		}
		s.byID[job.ID] = min(job.Forecast.Start, s.of(job.ID))
		if id, server, _ := pbs.ParseID(job.ID); id.IsElement() {
			array := id.Array().On(server)
			s.byID[array] = min(job.Forecast.Start, s.of(array))
		}
	}
	return s
}

func (s *Starts) of(id string) int64 { return cmp.Or(s.byID[id], math.MaxInt64) }

// Sort puts the jobs that have started first, then those with a forecast by its time, then the rest.
func (s *Starts) Sort(jobs []api.Job) {
	key := func(job api.Job) int64 {
		if occupiesNodes(job) {
			return 0
		}
		return s.of(job.ID)
	}
	slices.SortStableFunc(jobs, func(a, b api.Job) int { return cmp.Compare(key(a), key(b)) })
}

// text is one word, which is the more exact the nearer the start is.
func (s *Starts) text(id string) string {
	seconds, known := s.byID[id]
	if !known {
		return ""
	}
	start := time.Unix(seconds, 0)
	switch {
	case start.Format(time.DateOnly) == s.now.Format(time.DateOnly):
		return start.Format("15:04")
	case start.Before(s.now.AddDate(0, 0, 6)):
		return start.Format("Mon-15:04")
	case start.Before(s.now.AddDate(0, 11, 0)):
		return start.Format("Jan-02")
	}
	return start.Format("2006")
}
