package gateway

import (
	"crypto/rand"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

const (
	// keptEvents is how far a reader may fall behind before it must resync.
	keptEvents = 16384
	// eventsPerRead bounds the time for which a reader holds the log's lock.
	eventsPerRead = 256
)

// eventLog holds the latest events. Readers keep their own places in it, so the writer never waits for one.
type eventLog struct {
	// run tells this process's event ids from an earlier one's.
	run string

	// mu guards all below.
	mu sync.Mutex
	// Event n is at n % keptEvents.
	ring  []keptEvent
	count uint64
	// grown is closed and replaced when events are added.
	grown chan struct{}
}

// keptEvent is an event in a third of the memory. That of a job has only its id to itself.
type keptEvent struct {
	time   int64
	jobID  string
	change unique.Handle[api.JobChange]
	other  *api.Event
}

func keep(event api.Event) keptEvent {
	if event.Job == nil || event.Job.ExitStatus != nil {
		return keptEvent{other: new(event)}
	}
	change := *event.Job
	change.ID = ""
	return keptEvent{time: event.Time, jobID: event.Job.ID, change: unique.Make(change)}
}

func (k keptEvent) event() api.Event {
	if k.other != nil {
		return *k.other
	}
	change := k.change.Value()
	change.ID = k.jobID
	return api.Event{Type: api.JobEvent, Time: k.time, Job: &change}
}

func newEventLog() *eventLog { return &eventLog{run: rand.Text()[:10], grown: make(chan struct{})} }

func (l *eventLog) add(events []api.Event) {
	if len(events) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		if len(l.ring) < keptEvents {
			l.ring = append(l.ring, keep(event))
		} else {
			l.ring[l.count%keptEvents] = keep(event)
		}
		l.count++
	}
	close(l.grown)
	l.grown = make(chan struct{})
}

func (l *eventLog) id(count uint64) string { return l.run + "-" + strconv.FormatUint(count, 10) }

// EventPage is a stretch of the event stream.
type EventPage struct {
	Events []api.Event
	// Next is the id after which to read on. More is closed once there is something to read there.
	Next string
	More <-chan struct{}
}

func (l *eventLog) after(id string, now time.Time) EventPage {
	number, ours := strings.CutPrefix(id, l.run+"-")
	seen, err := strconv.ParseUint(number, 10, 64)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !ours || err != nil || seen > l.count || l.count-seen > keptEvents {
		start := api.Event{ID: l.id(l.count), Type: api.ResyncEvent, Time: now.Unix()}
		if id == "" {
			start.Type = api.ReadyEvent
		}
		return EventPage{[]api.Event{start}, start.ID, l.grown}
	}
	page := EventPage{More: l.grown}
	for ; seen < l.count && len(page.Events) < eventsPerRead; seen++ {
		event := l.ring[seen%keptEvents].event()
		event.ID = l.id(seen + 1)
		page.Events = append(page.Events, event)
	}
	page.Next = l.id(seen)
	if seen < l.count {
		ready := make(chan struct{})
		close(ready)
		page.More = ready
	}
	return page
}

// Events returns what the caller may see of the events that follow the one with the given id. It does not wait.
func (g *Gateway) Events(c access.Caller, after string) EventPage {
	page := g.events.after(after, g.opts.Now())
	if !c.SeesAll(g.Query.State().Config) {
		page.Events = slices.DeleteFunc(page.Events,
			func(e api.Event) bool { return e.Job != nil && e.Job.User != c.User.Name })
	}
	return page
}

// watchNodes makes events of what becomes of a backend's nodes. They are not stored, so they go past the loop.
func (g *Gateway) watchNodes(backend string, b backends.Backend) {
	watched, tells := b.(backends.Watched)
	if !tells {
		return
	}
	watched.WatchNodes(func(c backends.NodeChange) {
		change := &api.NodeChange{
			Name: c.Name, Backend: backend, Change: c.Turn, Down: c.Down, Offline: c.Offline, Reason: api.Text(c.Reason),
		}
		g.events.add([]api.Event{{Type: api.NodeEvent, Time: g.opts.Now().Unix(), Node: change}})
	})
}

// eventsSince describes a committed change.
func (t *tx) eventsSince(previous *snapshot.State) (events []api.Event) {
	if t.change.Config != nil {
		for _, change := range configChanges(t.Name, previous.Config, t.Config) {
			events = append(events, api.Event{Type: api.ConfigEvent, Time: t.now, Config: &change})
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(t.change.Jobs), pbs.ID.Compare) {
		if change := jobChange(previous.Job(id), t.change.Jobs[id]); change != nil {
			events = append(events, api.Event{Type: api.JobEvent, Time: t.now, Job: change})
		}
	}
	return events
}

func jobChange(old, job *pbs.Job) *api.JobChange {
	if job == nil || (old != nil && old.State() == job.State() && old.Queue == job.Queue) {
		return nil
	}
	change := &api.JobChange{
		ID: job.FullID(), User: job.Owner, Queue: job.Queue, State: string(job.State()), ExitStatus: job.ExitStatus,
	}
	if old != nil {
		change.Previous = string(old.State())
	}
	return change
}

func configChanges(server string, old, next *config.Config) []api.ConfigChange {
	var ofParties []api.ConfigChange
	for _, kind := range api.PartyKinds {
		name := func(p *config.Party) string { return p.Name }
		ofParties = append(ofParties, objectChanges(kind, old.Parties(kind), next.Parties(kind), name)...)
	}
	return slices.Concat(
		objectChanges(api.Server, []*config.Server{&old.Server}, []*config.Server{&next.Server},
			func(*config.Server) string { return server }),
		objectChanges(api.Backend, old.Backends, next.Backends, func(b *config.Backend) string { return b.Name }),
		objectChanges(api.Queue, old.Queues, next.Queues, func(q *config.Queue) string { return q.Name }),
		objectChanges(api.Node, old.Nodes, next.Nodes, func(n *config.Node) string { return n.Name }),
		objectChanges(api.Reservation, old.Reservations, next.Reservations,
			func(r *config.Reservation) string { return r.Name }),
		ofParties,
	)
}

func objectChanges[T any](kind api.Kind, old, next []*T, name func(*T) string) (changes []api.ConfigChange) {
	// A directive changes one object of perhaps thousands.
	for len(old) > 0 && len(next) > 0 && old[0] == next[0] {
		old, next = old[1:], next[1:]
	}
	for len(old) > 0 && len(next) > 0 && old[len(old)-1] == next[len(next)-1] {
		old, next = old[:len(old)-1], next[:len(next)-1]
	}
	unmatched := make(map[string]*T, len(old))
	for _, object := range old {
		unmatched[name(object)] = object
	}
	for _, object := range next {
		if before := unmatched[name(object)]; before == nil {
			changes = append(changes, api.ConfigChange{Command: api.Create, Kind: kind, Name: name(object)})
		} else if before != object && !reflect.DeepEqual(before, object) {
			changes = append(changes, api.ConfigChange{Command: api.Set, Kind: kind, Name: name(object)})
		}
		delete(unmatched, name(object))
	}
	for _, gone := range slices.Sorted(maps.Keys(unmatched)) {
		changes = append(changes, api.ConfigChange{Command: api.Remove, Kind: kind, Name: gone})
	}
	return changes
}
