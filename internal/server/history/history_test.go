package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

const day = 24 * 3600

// rig is a history whose clock the test sets. It starts two weeks after a night on which the clocks skipped midnight.
type rig struct {
	*History
	t   *testing.T
	now time.Time
}

func init() { time.Local, _ = time.LoadLocation("America/Santiago") }

func newRig(t *testing.T) *rig {
	dir := t.TempDir()
	outbox, err := store.Open(filepath.Join(dir, "server.db"))
	testbed.Check(t, err)
	r := &rig{t: t, now: time.Date(2024, 9, 22, 15, 0, 0, 0, time.Local)}
	r.History = New(Options{
		Path: filepath.Join(dir, "history.db"), Outbox: outbox, OwnLogs: accounting.Log(filepath.Join(dir, "logs")),
		Now: func() time.Time { return r.now }, Log: zerolog.Nop(),
	})
	r.SetDays(100)
	t.Cleanup(func() {
		r.close()
		testbed.Check(t, outbox.Close())
	})
	return r
}

func (r *rig) post(jobs ...*pbs.Job) {
	change := &store.Change{}
	for _, job := range jobs {
		change.Endings = append(change.Endings, store.Ending{Job: job})
	}
	testbed.Check(r.t, r.opts.Outbox.Commit(change))
}

func (r *rig) ids(q Query) (ids []string, next string) {
	page, err := r.List(r.t.Context(), q)
	testbed.Check(r.t, err)
	for _, run := range page.Runs {
		ids = append(ids, run.ID.String())
	}
	return ids, page.Next
}

func (r *rig) usage(q api.UsageQuery) *api.Usage {
	usage, err := r.Usage(r.t.Context(), Scope{}, q)
	testbed.Check(r.t, err)
	return usage
}

func ranJob(number, start, end int64, cores, status int) *pbs.Job {
	return &pbs.Job{
		ID: pbs.ID{Seq: number, Index: pbs.Plain}, Owner: "ana", UID: new(uint32(1000)), Queue: fmt.Sprint("q", number%3),
		Created: start - 10, Completed: end, Tries: 1, Starts: 1, ExitStatus: &status,
		Attempt: &pbs.Attempt{Backend: backends.Native, Status: backends.Status{
			Phase: backends.Ended, Started: time.Unix(start, 0), Ended: time.Unix(end, 0), ExitStatus: status,
			Slots: []backends.Slot{{Host: "n1", Cores: make([]int, cores)}},
		}},
	}
}

func randomJobs(random *rand.Rand, until int64) (jobs []*pbs.Job) {
	for number := range int64(200) {
		end := until - random.Int64N(20*day)
		took := random.Int64N([]int64{1, 3600, 4 * day}[number%3])
		jobs = append(jobs, ranJob(number, end-took, end, 1+random.IntN(8), random.IntN(2)))
	}
	return jobs
}

func TestUsageOfAnyPeriodIsThatOfItsJobs(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	jobs := randomJobs(random, r.now.Unix())
	r.post(jobs...)
	for round := range 60 {
		q := api.UsageQuery{Since: r.now.Unix() - random.Int64N(25*day)}
		q.By = []api.UsageKey{api.PerQueue, api.PerUser}[round%2]
		q.Step = []api.UsageStep{"", api.Hourly, api.Daily, api.Weekly, api.Monthly}[round%5]
		q.Until = q.Since + 1 + random.Int64N(7*day)
		var count, coreSeconds int64
		for _, job := range jobs {
			inside := min(job.Completed, q.Until) - max(job.Attempt.Started.Unix(), q.Since)
			coreSeconds += max(inside, 0) * int64(len(job.Attempt.Slots[0].Cores))
			if q.Since <= job.Completed && job.Completed < q.Until {
				count++
			}
		}
		total := r.usage(q).Total
		testbed.Equal(t, fmt.Sprintf("the jobs and core-seconds of %+v", q), [2]int64{count, coreSeconds},
			[2]int64{total.Jobs, int64(math.Round(total.CoreHours * 3600))})
	}
	for _, row := range r.usage(api.UsageQuery{Step: api.Weekly}).Rows {
		testbed.Equal(t, "the start of a week", "Mon 00:00", time.Unix(row.Start, 0).Format("Mon 15:04"))
	}
}

func TestPagesInAnyOrderHoldEachJobOnce(t *testing.T) {
	r := newRig(t)
	r.post(randomJobs(rand.New(rand.NewPCG(3, 4)), r.now.Unix())[:30]...)
	for order := range orders() {
		rising, _ := r.ids(Query{HistoryQuery: api.HistoryQuery{Order: order}})
		testbed.Equal(t, "the number of jobs", 30, len(rising))
		var falling []string
		q := Query{HistoryQuery: api.HistoryQuery{Order: order, Descending: true, Limit: 7}}
		for more := true; more; more = q.After != "" {
			var page []string
			page, q.After = r.ids(q)
			falling = append(falling, page...)
		}
		slices.Reverse(falling)
		testbed.Equal(t, "the pages by "+string(order), rising, falling)
	}
}

func TestAJobThatEndsAgainOrIsPostedAgainCountsOnce(t *testing.T) {
	r := newRig(t)
	now := r.now.Unix()
	first, second := ranJob(7, now-2*day, now-2*day+3600, 1, 1), ranJob(7, now-3600, now, 1, 0)
	second.Created, second.Tries, second.Starts = first.Created, 2, 2
	r.post(first, second, first, second)
	want := api.UsageRow{Jobs: 1, CoreHours: 2, MeanWait: 10, LongestWait: 10, Efficiency: new(0.0)}
	testbed.Equal(t, "the usage", want, r.usage(api.UsageQuery{}).Total)
	failed, _ := r.ids(Query{HistoryQuery: api.HistoryQuery{Failed: true}})
	runs, _ := r.ids(Query{HistoryQuery: api.HistoryQuery{Runs: true}})
	testbed.Equal(t, "the failed jobs, and the runs", [][]string{nil, {"7", "7"}}, [][]string{failed, runs})
}

func TestALaterAccountOfTheSameNameSeesNothing(t *testing.T) {
	r := newRig(t)
	r.post(ranJob(7, r.now.Unix()-1, r.now.Unix(), 1, 0))
	for uid, want := range map[uint32][]string{1000: {"7"}, 1001: nil} {
		got, _ := r.ids(Query{Scope: Scope{Owner: &account.User{Name: "ana", UID: uid}}})
		testbed.Equal(t, fmt.Sprint("the jobs of ", uid), want, got)
	}
}

func TestScriptsGoAfterThirtyDaysAndJobsAfterTheirs(t *testing.T) {
	r := newRig(t)
	now := r.now.Unix()
	array := &pbs.Job{
		ID: pbs.ID{Seq: 8, Index: pbs.WholeArray}, Owner: "ana", Created: now, Completed: now,
		Array: &pbs.Array{Tally: pbs.Tally{Total: 1, Failed: 1}},
	}
	testbed.Check(t, r.opts.Outbox.Commit(&store.Change{
		Payloads: map[int64]*backends.Payload{8: {Script: "work"}},
		Endings:  []store.Ending{{Job: ranJob(7, now-1, now, 1, 0)}, {Job: array, Resubmit: array}},
	}))
	for _, tt := range []struct {
		days int
		want string
	}{{29, "work 1 2 1"}, {31, " 0 2 1"}, {101, " 0 0 0"}} {
		r.now = time.Unix(now, 0).AddDate(0, 0, tt.days)
		_, err := r.round(t.Context())
		testbed.Check(t, err)
		_, payload, err := r.Recipe(t.Context(), array)
		testbed.Check(t, err)
		var rows string
		testbed.Check(t, r.db.QueryRow(`SELECT concat_ws(' ', (SELECT count(*) FROM recipes), (SELECT count(*) FROM runs),
			(SELECT count(*) FROM days))`).Scan(&rows))
		testbed.Equal(t, fmt.Sprint("the script and the rows on day ", tt.days), tt.want, payload.Script+" "+rows)
	}
	left, err := r.opts.Outbox.Endings(0, 1)
	testbed.Check(t, err)
	testbed.Equal(t, "the endings in the outbox", 0, len(left))
}
