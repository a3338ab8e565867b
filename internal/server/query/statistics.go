package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/translate"
)

// Statistics sums up the jobs that the caller may see, in all and, unless by is empty, for each party of that kind.
// It reads the accounting log.
func (r *Reader) Statistics(
	ctx context.Context, c access.Caller, log accounting.Log, by backends.PartyKind,
) (*api.Statistics, error) {
	kind := slices.Index(backends.PartyKinds[:], by)
	if kind < 0 && by != "" {
		return nil, pbs.Refusef(pbs.InvalidRequest, "%q is not user, group, account, queue or qos", by)
	}
	site, now := r.State().Config, r.Now()
	shares := site.FairShare()
	since := time.Unix(now.Unix()-int64(shares.Depth)*int64(shares.Interval.Seconds()), 0)
	out := &api.Statistics{Time: now.Unix(), Since: since.Unix(), OnlyOwn: !c.SeesAll(site), Parties: []api.Workload{}}
	places := map[string]int{}
	count := func(who backends.Credentials, add func(*api.Workload)) {
		add(&out.Total)
		if kind < 0 || who.Parties()[kind].Name == "" {
			return
		}
		name := who.Parties()[kind].Name
		if _, known := places[name]; !known {
			places[name] = len(out.Parties)
			out.Parties = append(out.Parties, api.Workload{Name: api.Text(name)})
		}
		add(&out.Parties[places[name]])
	}
	// The log comes first, so that a job which ends meanwhile does not count twice.
	err := log.EachEnded(ctx, since, now, func(job *accounting.Job) {
		if !out.OnlyOwn || job.User == c.User.Name {
			who := backends.Credentials{
				User: job.User, Group: job.Group, Account: job.Account, Queue: job.Queue, QOS: job.QOS,
			}
			count(who, func(w *api.Workload) { addEnded(w, job) })
		}
	})
	if err != nil {
		return nil, err
	}
	line, err := r.Line(c, api.LineQuery{})
	if err != nil {
		return nil, err
	}
	out.Capacity = line.Capacity
	for _, job := range line.Jobs {
		count(job.Credentials(), func(w *api.Workload) { addUnfinished(w, &job) })
	}
	slices.SortFunc(out.Parties, func(a, b api.Workload) int {
		return cmp.Or(cmp.Compare(b.Dedicated, a.Dedicated), strings.Compare(string(a.Name), string(b.Name)))
	})
	return out, nil
}

func addUnfinished(w *api.Workload, job *api.Standing) {
	jobs, cores := max(job.Elements, 1), float64(job.Processors)
	switch job.Section {
	case api.Active:
		w.Active++
		w.Cores += job.Processors
		w.Outstanding += cores * float64(max(job.Walltime-job.Elapsed, 0))
		w.Dedicated += cores * float64(job.Elapsed)
		w.CPUTime += float64(job.CPUTime)
	case api.Idle:
		w.Idle += jobs
		w.Backlog += float64(jobs) * cores * float64(job.Walltime)
	default:
		w.Blocked += jobs
	}
}

func addEnded(w *api.Workload, job *accounting.Job) {
	wait, ran := job.Start.Sub(job.Eligible).Seconds(), job.End.Sub(job.Start).Seconds()
	w.Ended++
	w.Succeeded += countIf(job.ExitStatus == 0)
	w.Dedicated += float64(job.Cores) * ran
	w.CPUTime += job.CPUTime.Seconds()
	w.Wait += wait
	w.MaxWait = max(w.MaxWait, wait)
	if walltime := walltimeOf(job); walltime > 0 {
		expansion := (wait + ran) / walltime
		w.Timed++
		w.Requested += float64(job.Cores) * walltime
		w.Expansion += expansion
		w.MaxExpansion = max(w.MaxExpansion, expansion)
		w.Accuracy += min(ran/walltime, 1)
	}
}

// walltimeOf returns the seconds that the job asked for, or zero.
func walltimeOf(job *accounting.Job) float64 {
	for _, r := range job.Resources {
		if r.Name == "walltime" {
			seconds, _ := translate.Amount(r.Name, r.Value)
			return float64(seconds)
		}
	}
	return 0
}
