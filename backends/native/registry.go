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
	// session and sender are nil while the node is down.
	session  *yamux.Session
	sender   *link.Sender[link.ToNode]
	heard    *heardConn
	facts    link.Facts
	reported time.Time
	// silentSince is when the node went down, or when this server first knew of it.
	silentSince time.Time
	// leftovers are the closed attempts that it is still killing.
	leftovers map[backends.Key]bool
	confirmation
	condition triage.Condition

	tenants     map[*attempt]backends.Slot
	cores, gpus map[int]bool
}

func (n *node) totalMemory() int64 { return cmp.Or(n.Memory, n.facts.Memory) }

func (n *node) totalGPUs() int {
	if n.GPUs < 0 {
		return n.facts.GPUs
	}
	return n.GPUs
}

// offer describes the node to the scheduler, for which it is down whenever it should get no new job.
func (n *node) offer() backends.Node {
	d := n.Node
	d.GPUs, d.Memory = n.totalGPUs(), n.totalMemory()
	d.Down = n.session == nil || n.overdue || n.isSick() || n.facts.Health.Down || n.facts.Health.Declining ||
		len(n.leftovers) > 0
	return d
}

// review tells the scheduler of a change to a node.
func (b *Backend) review(n *node) {
	b.scheduler.UpdateNode(n.offer())
	b.changed = true
}

func (n *node) occupy(a *attempt, slot backends.Slot, taken bool) {
	mark := func(inUse map[int]bool, numbers []int) {
		for _, number := range numbers {
			if taken {
				inUse[number] = true
			} else {
				delete(inUse, number)
			}
		}
	}
	mark(n.cores, slot.Cores)
	mark(n.gpus, slot.GPUs)
	if taken {
		n.tenants[a] = slot
	} else {
		delete(n.tenants, a)
	}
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
		// A large site is made one node at a time, so nodes that only join the end leave the others' index as it is.
		old, gone := b.byName, b.byName
		if known := len(b.nodes); known > 0 && known <= len(configured) &&
			slices.EqualFunc(b.nodes, configured[:known],
				func(n *node, settings backends.Node) bool { return n.Name == settings.Name }) {
			gone = nil
		} else {
			b.nodes, b.byName = nil, make(map[string]*node, len(configured))
		}
		b.changed = true
		for i, settings := range configured {
			if i < len(b.nodes) {
				b.nodes[i].Node = settings
				continue
			}
			n := old[settings.Name]
			if n == nil {
				n = &node{
					silentSince: time.Now(),
					tenants:     map[*attempt]backends.Slot{},
					cores:       map[int]bool{},
					gpus:        map[int]bool{},
				}
			}
			n.Node = settings
			b.nodes, b.byName[n.Name] = append(b.nodes, n), n
		}
		offers := make([]backends.Node, len(b.nodes))
		for i, n := range b.nodes {
			offers[i] = n.offer()
		}
		b.scheduler.SetNodes(offers)
		b.inventory.setNodes(b.nodes)
		for name, n := range gone {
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
	return b.describeNodes()
}

func (b *Backend) describeNodes() []backends.Node {
	nodes := make([]backends.Node, len(b.nodes))
	for i, n := range b.nodes {
		d := n.Node
		d.GPUs, d.Message = n.totalGPUs(), cmp.Or(n.facts.Health.Message, n.complaint())
		d.Down, d.Full = n.session == nil || n.isSick() || n.facts.Health.Down, len(n.cores) >= n.Cores
		d.Memory, d.FreeMemory, d.Load = n.totalMemory(), min(n.facts.FreeMemory, n.totalMemory()), n.facts.Load
		if n.session != nil {
			d.Reported = n.reported
		}
		for _, a := range n.tenantList() {
			if a.released {
				continue
			}
			d.Full = d.Full || a.Spec.Request.Exclusive
			d.Jobs = append(d.Jobs, backends.Tenant{JobID: a.Spec.ID, Cores: n.tenants[a].Cores})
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
	b.byName[host].sender.Send(m)
	return true
}
