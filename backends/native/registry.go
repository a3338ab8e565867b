package native

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// node is a configured node. The backend's lock guards it.
type node struct {
	// Node is what the site configured.
	backends.Node
	// index is its place among the backend's nodes, and in the inventory.
	index int
	// session and sender are nil while the node is down. version is that of the messages which its daemon speaks.
	session  *yamux.Session
	sender   *link.Sender[link.ToNode]
	version  link.Version
	heard    *heardConn
	facts    link.Facts
	reported time.Time
	release  string
	// silentSince is when the node went down, or when this server first knew of it.
	silentSince time.Time
	// leftovers are the closed attempts that it is still killing.
	leftovers map[link.Key]bool
	confirmation
	condition triage.Condition
	// announced is the state that the watcher knows.
	announced *backends.NodeState

	tenants map[*attempt]backends.Slot
}

func (n *node) totalMemory() int64 { return cmp.Or(n.Memory, n.facts.Memory) }

func (n *node) totalGPUs() int {
	if n.GPUs < 0 {
		return n.facts.GPUs
	}
	return n.GPUs
}

// isDown is what users are told.
func (n *node) isDown() bool { return n.session == nil || n.isSick() || n.facts.Health.Down }

// offer describes the node to the scheduler, for which it is down whenever it should get no new job.
func (n *node) offer() backends.Node {
	d := n.Node
	d.GPUs, d.Memory = n.totalGPUs(), n.totalMemory()
	d.Down = n.isDown() || n.overdue || n.facts.Health.Declining || len(n.leftovers) > 0
	return d
}

// review tells the scheduler of a change to a node.
func (b *Backend) review(n *node) {
	b.scheduler.UpdateNode(n.offer())
	b.announce(n)
	b.changed = true
}

// inUse returns the numbers of the cores and of the GPUs that the node's tenants have.
func (n *node) inUse() (cores, gpus []int) {
	for _, slot := range n.tenants {
		cores, gpus = append(cores, slot.Cores...), append(gpus, slot.GPUs...)
	}
	return cores, gpus
}

// tenantList returns the attempts on the node, oldest first.
func (n *node) tenantList() []*attempt {
	return slices.SortedFunc(maps.Keys(n.tenants), func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.Key.Job, b.Key.Job), cmp.Compare(a.Key.Index, b.Key.Index))
	})
}

// SetNodes replaces the list of nodes. Of each it reads the name, size, features, note and whether it is offline.
// A memory of zero, or GPUs below zero, leave that to the node's own report.
func (b *Backend) SetNodes(configured []backends.Node) {
	b.update(func() {
		old := b.byName
		b.nodes, b.byName = make([]*node, len(configured)), make(map[string]*node, len(configured))
		offers, equipment := make([]backends.Node, len(configured)), make([]backends.Node, len(configured))
		for i, settings := range configured {
			n := old[settings.Name]
			if n == nil {
				n = &node{silentSince: time.Now(), tenants: map[*attempt]backends.Slot{}}
			}
			n.Node, n.index = settings, i
			b.nodes[i], b.byName[n.Name] = n, n
			offers[i], equipment[i] = n.describe()
			b.announce(n)
		}
		b.scheduler.SetNodes(offers)
		b.inventory.setNodes(equipment)
		b.changed = true
		for name, n := range old {
			if b.byName[name] == nil {
				b.retire(n)
			}
		}
	})
}

// retire closes the attempts on a node that has been deleted, which would otherwise count against the limits for good.
func (b *Backend) retire(n *node) {
	b.failures.Clear(n.Name)
	for _, a := range n.tenantList() {
		if !b.withdraw(a, "") {
			a.status.Ended, a.status.Reason = time.Now(), "Node "+n.Name+" was deleted"
			b.close(a, backends.Lost)
		}
	}
	if n.session != nil {
		go n.session.Close() //nolint:errcheck // The node is gone either way.
		n.session, n.sender = nil, nil
	}
}

// Nodes implements [backends.Backend].
func (b *Backend) Nodes() []backends.Node {
	b.mu.Lock()
	defer b.mu.Unlock()
	nodes := make([]backends.Node, len(b.nodes))
	for i, n := range b.nodes {
		d := n.Node
		d.GPUs, d.Message = n.totalGPUs(), cmp.Or(n.facts.Health.Message, n.complaint())
		cores, _ := n.inUse()
		d.Down, d.Full = n.isDown(), len(cores) >= n.Cores
		d.Memory, d.FreeMemory, d.Load = n.totalMemory(), min(n.facts.FreeMemory, n.totalMemory()), n.facts.Load
		if n.session != nil {
			d.Reported, d.Version = n.reported, n.release
		}
		for _, a := range n.tenantList() {
			if a.released {
				continue
			}
			d.Full = d.Full || a.Spec.Request.Exclusive
			slot := n.tenants[a]
			d.Jobs = append(d.Jobs,
				backends.Tenant{JobID: a.Spec.ID, Cores: slot.Cores, GPUs: len(slot.GPUs), Memory: slot.Memory})
		}
		nodes[i] = d
	}
	return nodes
}

func (b *Backend) isUp(host string) bool {
	return b.byName[host] != nil && b.byName[host].session != nil
}

// send queues a message for a node, and reports whether the node is up.
func (b *Backend) send(host string, m link.ToNode) bool {
	if !b.isUp(host) {
		return false
	}
	m.Term = b.lead.Term()
	b.byName[host].sender.Send(m)
	return true
}

func (b *Backend) order(host string, a *attempt, order *link.Order) bool {
	return b.send(host, link.ToNode{Key: link.Key(a.Key), Order: order})
}

func (b *Backend) orderSisters(a *attempt, order *link.Order) {
	for host := range a.sisters {
		b.order(host, a, order)
	}
}

func (b *Backend) forget(host string, k link.Key) { b.send(host, link.ToNode{Key: k, Forget: true}) }
