package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// The limits of an import. Together they keep an hour's sum from overflowing.
const (
	maxSourceBytes   = 255
	maxImportRecords = 2_000_000
	maxImportCores   = api.MaxPastRunCores
	maxImportSheets  = 500_000
)

func loadLedger(db *store.Store, s *snapshot.State) (*fairshare.Ledger, error) {
	books, err := db.Usage()
	if err != nil {
		return nil, err
	}
	ledger := fairshare.NewLedger(s.Config.FairShare())
	for source, book := range books {
		ledger.Replace(source, book)
	}
	var running []fairshare.Run
	for job := range s.Rows() {
		if run := runOf(job); run.Cores > 0 {
			running = append(running, run)
		}
	}
	ledger.Update(running, nil, nil)
	return ledger, nil
}

// runOf returns a run without cores unless there is a job and it runs.
func runOf(job *pbs.Job) fairshare.Run {
	if job == nil || !job.IsRunning() {
		return fairshare.Run{}
	}
	a := job.Attempt
	run := fairshare.Run{Who: job.Credentials(), Cores: float64(a.Held.Cores), Began: time.UnixMilli(a.Held.Since).Add(a.Paused)}
	if a.Phase == backends.Suspended {
		run.Stopped = run.Began.Add(a.Usage.Walltime)
	}
	return run
}

// countUsage brings the ledger up to date with a change that is on disk.
func (g *Gateway) countUsage(previous *snapshot.State, change *store.Change) {
	if change.Config != nil {
		g.ledger.SetPolicy(change.Config.FairShare())
	}
	var begun, over []fairshare.Run
	for id, job := range change.Jobs {
		if before, after := runOf(previous.Row(id)), runOf(job); before != after {
			begun, over = append(begun, after), append(over, before)
		}
	}
	if len(begun)+len(change.Usage.Charged) > 0 {
		g.ledger.Update(begun, over, change.Usage.Charged)
	}
	for source, book := range change.Usage.Imported {
		g.ledger.Replace(source, book)
	}
}

// holding returns what an attempt that has just started keeps from other jobs.
func (t *tx) holding(job *pbs.Job) pbs.Holding {
	a := job.Attempt
	coresOn := map[string]int{}
	for _, slot := range a.Slots {
		coresOn[slot.Host] += len(slot.Cores)
	}
	request, _, err := t.g.requests.Request(&job.Settings)
	exclusive := err == nil && request.Exclusive
	// The start is by a node's clock, which may be wrong.
	held := pbs.Holding{Since: min(max(a.Started.UnixMilli(), job.Created*1000), t.clock.UnixMilli())}
	for host, cores := range coresOn {
		if exclusive {
			cores = max(cores, t.hostSizes(a.Backend)[host])
		}
		held.Cores += cores
	}
	return held
}

func (t *tx) hostSizes(backend string) map[string]int {
	if t.sizes[backend] == nil {
		t.sizes[backend] = t.site().NodeSizes(backend)
	}
	return t.sizes[backend]
}

// charge books an attempt that ran, in the commit that closes it.
func (t *tx) charge(job *pbs.Job) {
	began, ended := chargedSpan(job, t.clock)
	last := runOf(t.Row(job.ID))
	if job.Attempt.Phase == backends.Lost && !last.Stopped.IsZero() {
		// Nothing tells how long its last suspension went on.
		ended = slices.MinFunc([]time.Time{ended, began.Add(last.Stopped.Sub(last.Began))}, time.Time.Compare)
	}
	t.change.Usage.Charged.Charge(job.Credentials(), float64(job.Attempt.Held.Cores), began, ended)
	t.change.Usage.Horizon = t.g.ledger.Horizon()
}

// chargedSpan takes the length of a run from the node's clock, but keeps the run between the job's creation and now by
// the server's, so that a clock which is wrong or was set can neither invent use nor hide it.
func chargedSpan(job *pbs.Job, now time.Time) (began, ended time.Time) {
	a := job.Attempt
	began = time.UnixMilli(a.Held.Since)
	length := now.Sub(began)
	if !a.Started.IsZero() && !a.Ended.IsZero() {
		length = a.Ended.Sub(a.Started)
	}
	length -= a.Paused
	if a.Phase == backends.Ended {
		length = cmp.Or(a.Usage.Walltime, length)
	} else if limit := job.Walltime(); limit > 0 {
		// A lost job may be given up long after its end.
		length = min(length, limit)
	}
	length = max(min(length, now.Sub(time.Unix(job.Created, 0))), 0)
	ended = slices.MinFunc([]time.Time{began.Add(length), now}, time.Time.Compare)
	return ended.Add(-length), ended
}

// PastRun is a job that ran before the server kept account.
type PastRun struct {
	fairshare.Run
	Ended time.Time
}

// ImportUsage makes runs the whole of the past use that comes from a source, so it is safe to repeat, and an empty
// list removes the source. It returns how many of them ended within [fairshare.MaxWindow]. The rest are left out.
func (g *Gateway) ImportUsage(source string, runs []PastRun) (recent int, err error) {
	switch {
	case source == fairshare.Own || len(source) > maxSourceBytes:
		return 0, pbs.Refusef(pbs.InvalidRequest, "the source of past use needs a name of 1 to %d bytes", maxSourceBytes)
	case len(runs) > maxImportRecords:
		return 0, pbs.Refusef(pbs.InvalidRequest, "a source may hold %d jobs, not %d; split it", maxImportRecords, len(runs))
	}
	book, now := fairshare.Book{}, g.opts.Now()
	oldest := now.Add(-fairshare.MaxWindow)
	for i, r := range runs {
		if fault := r.fault(now); fault != "" {
			return 0, pbs.Refusef(pbs.InvalidRequest, "record %d of past use %s", i+1, fault)
		}
		if r.Ended.After(oldest) {
			recent++
			book.Charge(r.Who, r.Cores, slices.MaxFunc([]time.Time{r.Began, oldest}, time.Time.Compare), r.Ended)
		}
		if len(book) > maxImportSheets {
			return 0, pbs.Refusef(pbs.InvalidRequest,
				"a source may hold %d days of use, counted for each user, group and account; split it", maxImportSheets)
		}
	}
	err = g.do(func(t *tx) error {
		if t.change.Usage.Imported == nil {
			t.change.Usage.Imported = map[string]fairshare.Book{}
		}
		t.change.Usage.Imported[source] = book
		return nil
	})
	if err != nil {
		return 0, err
	}
	return recent, nil
}

func (r PastRun) fault(now time.Time) string {
	switch {
	case r.Who.User == "":
		return "has no user"
	case r.Cores < 1 || r.Cores > maxImportCores:
		return fmt.Sprintf("has %.0f cores, not 1 to %d", r.Cores, maxImportCores)
	case r.Began.Unix() <= 0:
		return "has no start time"
	case r.Ended.Before(r.Began):
		return "ends before it starts"
	case r.Ended.After(now.Add(fairshare.Grain)):
		return "ends in the future"
	}
	return ""
}
