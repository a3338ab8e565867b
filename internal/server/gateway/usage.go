package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// The limits of an import. Together they keep an hour's sum from overflowing.
const (
	maxSourceBytes   = 255
	maxImportRecords = 2_000_000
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
	for job := range s.RowsLike((*pbs.Job).IsRunning) {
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
	run := fairshare.Run{Who: job.Credentials(), Cores: a.Held.Cores, Began: time.UnixMilli(a.Held.Since).Add(a.Paused)}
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
	parts := fairshare.PartsOf(a.Slots)
	request, _, err := t.g.requests.Request(&job.Settings)
	if err == nil && a.Backend != backends.Native {
		// Slurm does not say how much memory a job has on each host.
		memory := quota.DemandOf(&request)[quota.Memory]
		for host, part := range parts {
			part.Memory = memory / int64(len(parts))
			parts[host] = part
		}
	}
	sizeOf := func(host string) fairshare.Part { return t.sizeOf(a.Backend, host) }
	return pbs.Holding{
		Cores: t.Config.Tariff().Cores(parts, err == nil && request.Exclusive, sizeOf),
		// The start is by a node's clock, which may be wrong.
		Since: min(max(a.Started.UnixMilli(), job.Created*1000), t.clock.UnixMilli()),
	}
}

// survey has the sizes of a backend's nodes. It is kept for a while, since listing them holds up the backend.
type survey struct {
	sizes  map[string]fairshare.Part
	config *config.Config
	taken  time.Time
}

func (t *tx) sizeOf(backend, host string) fairshare.Part {
	s := t.g.surveys[backend]
	// A node's memory is unknown until it has joined.
	isStale := t.clock.Sub(s.taken).Abs() > time.Minute || (s.sizes[host].Memory == 0 && !t.clock.Equal(s.taken))
	if b := t.site().Backends[backend]; b != nil && (isStale || s.config != t.Config) {
		s = survey{map[string]fairshare.Part{}, t.Config, t.clock}
		for _, n := range b.Nodes() {
			s.sizes[n.Name] = fairshare.Part{Cores: n.Cores, GPUs: n.GPUs, Memory: n.Memory}
		}
		if t.g.surveys == nil {
			t.g.surveys = map[string]survey{}
		}
		t.g.surveys[backend] = s
	}
	return s.sizes[host]
}

// charge books an attempt that ran, in the commit that closes it.
func (t *tx) charge(job *pbs.Job) {
	began, ended := chargedSpan(job, t.clock)
	last := runOf(t.Row(job.ID))
	if job.Attempt.Phase == backends.Lost && !last.Stopped.IsZero() {
		// Nothing tells how long its last suspension went on.
		ended = slices.MinFunc([]time.Time{ended, began.Add(last.Stopped.Sub(last.Began))}, time.Time.Compare)
	}
	t.change.Usage.Charged.Charge(job.Credentials(), job.Attempt.Held.Cores, began, ended)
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

// pastTerms judges jobs that ran elsewhere as the server would judge them now.
type pastTerms struct {
	config *config.Config
	tariff fairshare.Tariff
	// cluster is all nodes together, which stands in for those that such a job had.
	cluster fairshare.Part
	// granted has the QOS that some credentials lead to, where their QOS is the one asked for.
	granted map[backends.Credentials]string
}

func (g *Gateway) pastTerms() *pastTerms {
	site := g.siteOf(g.Query.State())
	p := &pastTerms{config: site.Config, tariff: site.Config.Tariff(), granted: map[backends.Credentials]string{}}
	for _, b := range site.Backends {
		for _, n := range b.Nodes() {
			if n.Memory > 0 {
				p.cluster.Cores, p.cluster.Memory = p.cluster.Cores+n.Cores, p.cluster.Memory+n.Memory
			}
		}
	}
	return p
}

func (p *pastTerms) charge(book fairshare.Book, r *api.PastRun, oldest time.Time) {
	who := backends.Credentials{User: r.User, Group: r.Group, Account: r.Account, Queue: r.Queue, QOS: r.QOS}
	if _, known := p.granted[who]; !known {
		p.granted[who] = p.config.GrantedQOS(who)
	}
	who.QOS = p.granted[who]
	held := map[string]fairshare.Part{"": {Cores: r.Cores, GPUs: r.GPUs, Memory: r.Memory}}
	cores := p.tariff.Cores(held, false, func(string) fairshare.Part { return p.cluster })
	book.Charge(who, cores, time.Unix(max(r.Start, oldest.Unix()), 0), time.Unix(r.End, 0))
}

// ImportUsage makes runs the whole of the past use that comes from a source, so it is safe to repeat, and an empty
// list removes the source. It returns how many of them ended within [fairshare.MaxWindow]. The rest are left out.
func (g *Gateway) ImportUsage(source string, runs []api.PastRun) (recent int, err error) {
	switch {
	case source == fairshare.Own || len(source) > maxSourceBytes:
		return 0, pbs.Refusef(pbs.InvalidRequest, "the source of past use needs a name of 1 to %d bytes", maxSourceBytes)
	case len(runs) > maxImportRecords:
		return 0, pbs.Refusef(pbs.InvalidRequest, "a source may hold %d jobs, not %d; split it", maxImportRecords, len(runs))
	}
	book, now := fairshare.Book{}, g.opts.Now()
	oldest, terms := now.Add(-fairshare.MaxWindow), g.pastTerms()
	for i := range runs {
		if fault := faultOf(&runs[i], now); fault != "" {
			return 0, pbs.Refusef(pbs.InvalidRequest, "record %d of past use %s", i+1, fault)
		}
		if runs[i].End > oldest.Unix() {
			recent++
			terms.charge(book, &runs[i], oldest)
		}
		if len(book) > maxImportSheets {
			return 0, pbs.Refusef(pbs.InvalidRequest,
				"a source may hold %d days of use, counted for each user, account and queue; split it", maxImportSheets)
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

func faultOf(r *api.PastRun, now time.Time) string {
	switch {
	case r.User == "":
		return "has no user"
	case r.Cores < 1 || r.Cores > api.MaxPastRunCores:
		return fmt.Sprintf("has %d cores, not 1 to %d", r.Cores, api.MaxPastRunCores)
	case r.GPUs < 0 || r.Memory < 0:
		return "has GPUs or memory below zero"
	case r.Start <= 0:
		return "has no start time"
	case r.End < r.Start:
		return "ends before it starts"
	case r.End > now.Add(fairshare.Grain).Unix():
		return "ends in the future"
	}
	return ""
}
