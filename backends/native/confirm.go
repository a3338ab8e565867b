package native

import (
	"slices"
	"time"

	"github.com/hashicorp/yamux"
)

// answerLimit is how long a placed attempt waits for a node to answer before it is handed back.
const answerLimit = 3 * time.Second

// confirmation is a node's part in making sure that it answers before an attempt is sent. Once sent, an attempt may
// have begun, and so cannot simply go elsewhere.
type confirmation struct {
	// asking is the session on which a ping is out, if one is. overdue is set once that has taken answerLimit.
	asking  *yamux.Session
	overdue bool
	// answered is a time after which the node is known to have been alive.
	answered time.Time
	// unsent holds the attempts that may be waiting for its answer.
	unsent []*attempt
}

// confirm pings those of the attempt's nodes that have not answered since it was placed, and reports whether all have.
func (b *Backend) confirm(a *attempt) bool {
	confirmed := true
	for _, slot := range a.status.Slots {
		n := b.byName[slot.Host]
		if !n.answered.Before(a.placed) {
			continue
		}
		confirmed = false
		if !slices.Contains(n.unsent, a) {
			n.unsent = append(n.unsent, a)
			a.unanswered++
		}
		if n.asking != n.session {
			n.asking = n.session
			go b.ping(n, n.session)
		}
	}
	return confirmed
}

func (b *Backend) ping(n *node, session *yamux.Session) {
	b.mu.Lock()
	// The lock lets one ping count for all that a pass of the scheduler places.
	asked := time.Now()
	b.mu.Unlock()
	late := time.AfterFunc(answerLimit, func() {
		b.update(func() {
			if n.session == session && n.asking == session && n.answered.Before(asked) {
				n.overdue = true
				b.review(n)
				b.startUnsent(n)
			}
		})
	})
	_, err := session.Ping()
	late.Stop()
	if err != nil {
		// Whoever reads from the session then marks the node down.
		_ = session.Close()
		return
	}
	b.update(func() {
		if n.session == session {
			b.noteAnswer(n, asked)
		}
	})
}

func (b *Backend) noteAnswer(n *node, since time.Time) {
	n.asking, n.answered = nil, since
	if n.overdue {
		n.overdue = false
		b.review(n)
	}
	b.startUnsent(n)
}

// startUnsent sends or hands back what has been waiting for word of the node.
func (b *Backend) startUnsent(n *node) {
	unsent := n.unsent
	n.unsent = nil
	for _, a := range unsent {
		a.unanswered--
		// A start looks at all of the attempt's nodes, which is too much for each answer of thousands.
		if a.unanswered == 0 || n.session == nil || n.overdue {
			b.start(a)
		}
	}
}

// unresponsiveHost returns one of the attempt's nodes that is down or slow to answer, if any is.
func (b *Backend) unresponsiveHost(a *attempt) string {
	for _, slot := range a.status.Slots {
		if !b.isUp(slot.Host) || b.byName[slot.Host].overdue {
			return slot.Host
		}
	}
	return ""
}
