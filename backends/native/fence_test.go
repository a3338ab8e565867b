package native

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// fifthLead is that of term 5, until it is lost.
type fifthLead struct{ lost atomic.Bool }

func (*fifthLead) Term() uint64 { return 5 }

func (l *fifthLead) Confirm(context.Context) error {
	if l.lost.Load() {
		return errors.New("the lead is lost")
	}
	return nil
}

func TestLeaderThatIsCutOffTellsNodesNothing(t *testing.T) {
	for name, act := range map[string]func(*rig){
		"a start": func(r *rig) {
			r.add(backends.Waiting)
			r.expect(backends.Placed)
		},
		"a kill": func(r *rig) {
			r.add(backends.Running, "n1")
			r.Kill(job, 0)
		},
		"a task": func(r *rig) {
			r.add(backends.Running, "n1")
			if _, err := r.OpenTask(job, "n1"); err == nil {
				r.t.Error("a task's stream was opened")
			}
			r.Kill(job, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			lead := &fifthLead{}
			r := newRigWith(t, lead)
			n := r.connect("n1")
			testbed.Equal(t, "the greeting", link.ToNode{Term: 5}, receive(t, n.orders))
			lead.lost.Store(true)
			act(r)
			testbed.Equal(t, "what came before the link ended", link.ToNode{}, receive(t, n.orders))
		})
	}
}

func TestNodeOfALaterLeaderIsNotServed(t *testing.T) {
	r := newRigWith(t, &fifthLead{})
	testbed.Check(t, r.checkTerm("n1", link.Hello{Term: 5}))
	if err := r.checkTerm("n1", link.Hello{Term: 6}); err == nil || !strings.Contains(err.Error(), "term 6") {
		t.Errorf("got %v, want a refusal", err)
	}
}
