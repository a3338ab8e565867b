// Package gateway owns what users see: job ids, queues, holds, arrays, dependencies and history.
//
// One goroutine owns the jobs. It applies the inputs that are waiting, commits them as one change, publishes the new
// state to readers, and only then runs effects such as calls to backends. It never waits on a backend, a name look-up
// or a client. If a commit fails, every input in it is refused and the published state stands.
//
// No step is long. A large action comes as slices, of which a step takes one, and what follows from an input beyond a
// bound on effort is put off to later steps.
package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/query"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// maxBatch bounds the inputs in one commit, and with that the wait of the first.
	maxBatch = 512
	// retryPause is the time between tries while the store refuses commits.
	retryPause = time.Second
)

// Options are the gateway's surroundings.
type Options struct {
	Store *store.Store
	// Past is for readers only.
	Past   *history.History
	Here   pbs.Here
	Secret access.Secret
	// Personal is set for a server that runs only its own user's jobs.
	Personal bool
	Accounts *account.Directory
	Log      zerolog.Logger
	// Now is the clock by which all of the gateway's rules go.
	Now func() time.Time

	// BuiltIn are the backends that the configuration does not list.
	BuiltIn backends.Set
	// NewBackend makes a backend for each configured one, anew whenever its attributes change. It must not block.
	NewBackend func(config.Backend) backends.Backend
	// Configured is called with the first configuration and each later one, before any job runs under it.
	Configured func(*config.Config)
	// Access returns the variables by which the commands of a job on a backend find the server.
	Access func(backend, token string) []string
	// Posted is called when there is something new in an outbox. It must not block.
	Posted func(store.Box)
}

// Gateway is the server's core. Its methods are safe for concurrent use.
type Gateway struct {
	// Query reads what the gateway has published.
	Query *query.Reader

	opts                Options
	inputs, largeInputs chan input
	working             sync.WaitGroup
	events              *eventLog
	meter               meter
	ledger              *fairshare.Ledger
	requests            pbs.RequestCache
	reserved            reservations
	receipts            receiptBook
	// leadLost is set once a commit has failed for that reason.
	leadLost atomic.Bool

	// The rest belongs to the goroutine of Run.
	index   *index
	runners map[string]*runner
	// lastStored is the job with which the next one shares memory.
	lastStored *pbs.Job
	// plannedNodes are those that the planners were last given.
	plannedNodes []*config.Node
	// surveys are by backend.
	surveys map[string]survey
	// pins keep jobs away from backends while they are being edited.
	pins map[pbs.ID]int
	// underWay holds the actions that have slices left.
	underWay map[*bulk]bool
	backlog  backlog
	// lastAsked is the resource list of the latest attempt, whose memory the next one shares if it can.
	lastAsked string
	// unsettled is set when all jobs must be looked at again.
	unsettled bool
	notBefore time.Time
}

// input is a change that somebody waits for. Its function must leave tx as it was if it fails.
type input struct {
	apply func(*tx) error
	done  chan error
}

// inputSize says whether an input may take a slice's effort. A step takes one such, after all the ordinary ones.
type inputSize int

const (
	ordinary inputSize = iota
	large
)

// Open loads the stored state.
func Open(opts Options) (*Gateway, error) {
	g := &Gateway{
		opts: opts, inputs: make(chan input, maxBatch), largeInputs: make(chan input), events: newEventLog(),
		pins: map[pbs.ID]int{}, underWay: map[*bulk]bool{}, backlog: backlog{}, unsettled: true,
		meter: meter{waits: newWaitBook()},
	}
	if err := opts.Store.Upgrade(); err != nil {
		return nil, err
	}
	rows, err := opts.Store.RowCount()
	if err != nil {
		return nil, err
	}
	g.index = newIndex(rows)
	s := snapshot.New(opts.Here)
	load := func(add func(pbs.Packed)) { s.Config, s.NextJob, err = opts.Store.LoadPacked(add) }
	s.Fill(load, func(job *pbs.Job) {
		g.index.add(job)
		g.meter.waits.load(job)
	})
	if err != nil {
		return nil, err
	}
	if err := opts.Store.Receipts(g.receipts.add); err != nil {
		return nil, err
	}
	g.ledger, err = loadLedger(opts.Store, s)
	if err != nil {
		return nil, err
	}
	g.Query = &query.Reader{
		Latest: snapshot.NewLatest(s), Store: opts.Store, Accounts: opts.Accounts, Ledger: g.ledger, Requests: &g.requests,
		Now: opts.Now, Past: opts.Past,
	}
	return g, nil
}

// Start hands the open attempts back to their backends and begins to take inputs. It stops when ctx ends.
func (g *Gateway) Start(ctx context.Context) {
	g.reconfigure(ctx, g.Query.State())
	g.working.Go(func() { g.run(ctx) })
	g.working.Go(func() { g.watchForeignParents(ctx) })
}

// Wait returns when the gateway and its backends have stopped.
func (g *Gateway) Wait() { g.working.Wait() }

func (g *Gateway) run(ctx context.Context) {
	defer close(g.Query.Stopped)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		var batch, largeOne []input
		select {
		case <-ctx.Done():
			return
		case <-alarm.C:
		case in := <-g.inputs:
			batch = append(batch, in)
		case in := <-g.largeInputs:
			largeOne = []input{in}
		}
		if largeOne == nil {
			select {
			case in := <-g.largeInputs:
				largeOne = []input{in}
			default:
			}
		}
		for len(g.inputs) > 0 && len(batch) < maxBatch {
			batch = append(batch, <-g.inputs)
		}
		g.step(ctx, append(batch, largeOne...))
		alarm.Reset(max(g.untilDue(), g.notBefore.Sub(g.opts.Now())))
	}
}

// untilDue is at most a minute, so that a step of the clock delays nothing for long.
func (g *Gateway) untilDue() time.Duration {
	if g.unsettled || len(g.backlog) > 0 {
		return 0
	}
	if next, found := g.index.timers.Min(); found {
		return min(time.Unix(next.at, 0).Sub(g.opts.Now()), time.Minute)
	}
	return time.Minute
}

func (g *Gateway) step(ctx context.Context, batch []input) {
	t := g.begin()
	t.allow(backgroundEffort)
	t.fireTimers()
	t.settleAll()
	t.catchUp()
	shared := inputsEffort
	results := make([]error, len(batch))
	for i, in := range batch {
		results[i] = in.apply(t)
		applied := t.effort
		t.allow(max(shared, leastEffort))
		t.settleAll()
		shared -= t.effort - applied
	}
	if err := g.commit(ctx, t); err != nil {
		for i := range results {
			results[i] = err
		}
	}
	for i, in := range batch {
		in.done <- results[i]
	}
}

func (g *Gateway) commit(ctx context.Context, t *tx) error {
	if t.change.IsEmpty() {
		return nil
	}
	previous := g.Query.State()
	began := time.Now()
	t.change.ConfigBefore = previous.Config
	err := g.opts.Store.Commit(&t.change)
	g.meter.countCommit(time.Since(began), err)
	if err != nil {
		g.index, g.unsettled, g.notBefore = indexOf(previous), true, g.opts.Now().Add(retryPause)
		if errors.Is(err, store.ErrNotLeading) || errors.Is(err, store.ErrInDoubt) {
			g.leadLost.Store(true)
			return err
		}
		g.opts.Log.Error().Err(err).
			Msg("The database cannot be written, so every change is refused. Free some space on its file system.")
		return pbs.Refusef(pbs.SystemError, "the server cannot write its database, and changed nothing: %v", err)
	}
	g.meter.countJobs(previous, &t.change, t.now)
	g.countUsage(previous, &t.change)
	for _, job := range t.change.Jobs {
		if job != nil {
			t.Pack(job)
		}
	}
	g.Query.Publish(t.State)
	g.events.add(t.eventsSince(previous))
	for name, h := range t.handed {
		if b := g.Query.Backends()[name]; b != nil {
			g.give(b, h)
		}
	}
	for _, effect := range t.effects {
		effect()
	}
	if t.change.Config != nil {
		g.reconfigure(ctx, t.State)
	}
	for _, m := range t.change.Messages {
		g.opts.Posted(m.Box)
	}
	if len(t.change.Endings) > 0 {
		g.opts.Posted(store.History)
	}
	return nil
}

// do runs apply on the gateway's goroutine. When it returns nil, the change is on disk and published.
func (g *Gateway) do(apply func(*tx) error) error { return g.offer(ordinary, apply) }

// offer is do for an input of either size.
func (g *Gateway) offer(size inputSize, apply func(*tx) error) error {
	in, lane := input{apply, make(chan error, 1)}, g.inputs
	if size == large {
		lane = g.largeInputs
	}
	select {
	case lane <- in:
	case <-g.Query.Stopped:
		return snapshot.ErrStopping
	}
	select {
	case err := <-in.done:
		return err
	case <-g.Query.Stopped:
		if len(in.done) > 0 {
			return <-in.done
		}
		return snapshot.ErrStopping
	}
}
