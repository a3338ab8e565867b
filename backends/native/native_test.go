package native

import (
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

const patience = 30 * time.Second

// rig is a backend whose gateway and nodes the test plays, to bring about orders of events that are rare in real life.
type rig struct {
	*Backend
	t       *testing.T
	reports chan backends.Status
	// stored lets the report that was last received return.
	stored chan struct{}
}

var key = link.Key{Job: 1, Index: -1, Try: 1}

// job is the same key, as the gateway has it.
var job = backends.Key(key)

func newRig(t *testing.T) *rig { return newRigWith(t, backends.Sole{}) }

func newRigWith(t *testing.T, lead backends.Lead) *rig {
	r := &rig{New(zerolog.Nop(), quota.NewLedger()), t, make(chan backends.Status), make(chan struct{})}
	r.SetLead(lead)
	r.SetNodes([]backends.Node{{Name: "n1", Cores: 1}, {Name: "n2", Cores: 1}})
	go r.Run(t.Context(), func(statuses ...backends.Status) error {
		for _, status := range statuses {
			select {
			case r.reports <- status:
				<-r.stored
			case <-t.Context().Done():
			}
		}
		return t.Context().Err()
	})
	return r
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("no %T came", value)
	}
	return value
}

// expect takes the next report, and runs meanwhile before that counts as stored.
func (r *rig) expect(phase backends.Phase, meanwhile ...func()) {
	r.t.Helper()
	status := receive(r.t, r.reports)
	for _, act := range meanwhile {
		act()
	}
	r.stored <- struct{}{}
	if status.Phase != phase {
		r.t.Fatalf("the attempt is %s, want %s", status.Phase, phase)
	}
}

// add gives the backend a job of one core. With hosts, it is one that an earlier run left on them.
func (r *rig) add(last backends.Phase, hosts ...string) {
	a := backends.Attempt{
		Key: job, Payload: func() (backends.Payload, error) { return backends.Payload{}, nil },
		Spec: &backends.Spec{Request: translate.Request{Groups: []translate.Group{{Count: 1, Cores: 1, Ranks: 1}}}},
		Last: &backends.Status{Key: job, Phase: last},
	}
	for _, host := range hosts {
		a.Last.Slots = append(a.Last.Slots, backends.Slot{Host: host, Cores: []int{0}})
	}
	r.Add(a)
}

type fakeNode struct {
	sender *link.Sender[link.FromNode]
	orders chan link.ToNode
	// hangUp returns once the backend has noticed.
	hangUp func()
}

func (r *rig) connect(name string, held ...link.Report) *fakeNode {
	r.t.Helper()
	near, far := net.Pipe()
	r.t.Cleanup(func() { _ = near.Close() })
	served := make(chan error, 1)
	go func() { served <- r.ServeNode(name, far) }()
	session, err := link.Multiplex(near, false)
	testbed.Check(r.t, err)
	control, err := session.Open()
	testbed.Check(r.t, err)
	testbed.Check(r.t, codec.NewEncoder(control).Encode(link.Hello{Version: link.Current, Held: held}))
	n := &fakeNode{link.NewSender[link.FromNode](control, link.Current), make(chan link.ToNode, 16), func() {
		testbed.Equal(r.t, "the error of hanging up", nil, errors.Join(near.Close(), <-served))
	}}
	go func() {
		defer close(n.orders)
		for decoder := codec.NewDecoder(control); ; {
			var m link.ToNode
			if decoder.Decode(&m) != nil {
				return
			}
			n.orders <- m
		}
	}()
	return n
}

func TestJobRecalledWhileItsPlacementIsStoredNeverStarts(t *testing.T) {
	for name, recall := range map[string]func(*rig){
		"qdel":  func(r *rig) { r.Kill(job, 0) },
		"qhold": func(r *rig) { r.Withdraw(job) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.add(backends.Waiting)
			n := r.connect("n1")
			r.expect(backends.Placed, func() { recall(r) })
			r.expect(backends.Withdrawn)
			testbed.Equal(t, "the node's first order", link.ToNode{Key: key, Forget: true}, receive(t, n.orders))
		})
	}
}

func TestJobIsHandedBackIfItsNodeGoesDownBeforeItIsSent(t *testing.T) {
	r := newRig(t)
	r.add(backends.Waiting)
	r.expect(backends.Placed, r.connect("n1").hangUp)
	r.expect(backends.Withdrawn)
}

func TestPlacedJobThatItsNodeNeverGot(t *testing.T) {
	t.Run("is sent again", func(t *testing.T) {
		r := newRig(t)
		r.add(backends.Placed, "n1")
		if order := receive(t, r.connect("n1").orders); order.Start == nil {
			t.Errorf("the node got %+v, want a start", order)
		}
	})
	t.Run("is handed back if it has been held since", func(t *testing.T) {
		r := newRig(t)
		r.add(backends.Placed, "n1")
		r.Withdraw(job)
		r.connect("n1")
		r.expect(backends.Withdrawn)
	})
}

func TestRunningJobThatItsNodeHasForgottenIsLost(t *testing.T) {
	r := newRig(t)
	r.add(backends.Running, "n1")
	r.connect("n1")
	r.expect(backends.Lost)
}

func TestDeletedNodeGivesUpItsJobs(t *testing.T) {
	r := newRig(t)
	r.add(backends.Running, "n1")
	r.SetNodes([]backends.Node{{Name: "n2", Cores: 1}})
	r.expect(backends.Lost)
	r.mu.Lock()
	defer r.mu.Unlock()
	testbed.Equal(t, "the attempts that count against the limits", 0, len(r.attempts))
}

func TestJobEndsThoughASisterHasForgottenItsTasks(t *testing.T) {
	r := newRig(t)
	r.add(backends.Running, "n1", "n2")
	running := link.Report{Key: key, Phase: backends.Running}
	lead := r.connect("n1", running)
	r.expect(backends.Running)
	sister := r.connect("n2", running)
	lead.sender.Send(link.FromNode{Report: &link.Report{Key: key, Phase: backends.Ended}})
	if order := receive(t, sister.orders); order.Order == nil || !order.Order.Kill {
		t.Fatalf("the sister got %+v, want a kill", order)
	}
	r.connect("n2")
	r.expect(backends.Ended)
}

func TestNodeGetsNoWorkUntilItsLeftoversAreGone(t *testing.T) {
	r := newRig(t)
	old := link.Key{Job: 9, Index: -1, Try: 1}
	n := r.connect("n1", link.Report{Key: old, Phase: backends.Running})
	testbed.Equal(t, "the node's first order", link.ToNode{Key: old, Forget: true}, receive(t, n.orders))
	r.add(backends.Waiting)
	testbed.Equal(t, "why the job waits", "Not Running: no node is in service", r.Explain(job))
	n.sender.Send(link.FromNode{Report: &link.Report{Key: old, Phase: backends.Ended}})
	r.expect(backends.Placed)
}

// awaitOrder skips what only repeats the walltime.
func (n *fakeNode) awaitOrder(t *testing.T) link.Order {
	t.Helper()
	for {
		if m := receive(t, n.orders); m.Order != nil && *m.Order != (link.Order{}) {
			return *m.Order
		}
	}
}

func (n *fakeNode) report(phase backends.Phase) {
	n.sender.Send(link.FromNode{Report: &link.Report{Key: key, Phase: phase}})
}

// waitingLead is what a lead holds until it hears that its sisters have joined.
var waitingLead = link.Report{Key: key, Phase: backends.Placed, Patience: time.Hour}

func TestLeadProceedsOnceItsSisterHasJoined(t *testing.T) {
	r := newRig(t)
	r.add(backends.Placed, "n1", "n2")
	lead, sister := r.connect("n1", waitingLead), r.connect("n2")
	start := receive(t, sister.orders).Start
	testbed.Check(t, start.Unpack())
	testbed.Equal(t, "the sister's cores", []int{0}, start.Slots.On("n2").Cores)
	sister.report(backends.Running)
	testbed.Equal(t, "the lead's order", link.Order{Proceed: true}, lead.awaitOrder(t))
	testbed.Equal(t, "its order if it has missed that", link.Order{Proceed: true},
		r.connect("n1", waitingLead).awaitOrder(t))
}

func TestLeadIsCalledOffIfItsSisterDoesNotJoin(t *testing.T) {
	for name, tt := range map[string]struct {
		patience time.Duration
		act      func(*fakeNode)
		charged  bool
	}{
		"it fails":     {time.Hour, func(n *fakeNode) { n.report(backends.Failed) }, true},
		"it is lost":   {time.Hour, func(n *fakeNode) { n.report(backends.Lost) }, true},
		"it hangs":     {time.Millisecond, func(*fakeNode) {}, true},
		"it goes down": {time.Hour, func(n *fakeNode) { n.hangUp() }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.add(backends.Placed, "n1", "n2")
			sister := r.connect("n2")
			testbed.Eventually(t, "the sister to be up", func() bool { return !r.Nodes()[1].Down })
			lead := r.connect("n1", link.Report{Key: key, Phase: backends.Placed, Patience: tt.patience})
			receive(t, sister.orders)
			tt.act(sister)
			testbed.Equal(t, "the lead's order", link.Order{CallOff: true}, lead.awaitOrder(t))
			lead.report(backends.Withdrawn)
			r.expect(backends.Withdrawn)
			r.mu.Lock()
			defer r.mu.Unlock()
			testbed.Equal(t, "whether the sister is charged", tt.charged, slices.Equal(r.failures.Suspects(), []string{"n2"}))
		})
	}
}

func TestJobThatBeganAsItWasCalledOffIsNotRunAgain(t *testing.T) {
	r := newRig(t)
	r.add(backends.Placed, "n1", "n2")
	r.connect("n2", link.Report{Key: key, Phase: backends.Failed})
	lead := r.connect("n1", waitingLead)
	testbed.Equal(t, "the lead's order", link.Order{CallOff: true}, lead.awaitOrder(t))
	lead.report(backends.Ended)
	r.expect(backends.Ended)
}
