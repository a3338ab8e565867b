package sched

import (
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

// cluster is the nodes, and what the started and reserved jobs hold of them.
type cluster struct {
	nodes  []node
	byName map[string]int
	// generics are the names of the generic resources that some node has.
	generics map[string]bool
	// pool has the jobs that ask for generic resources, for the sake of the floating ones.
	pool     holds
	vacancy  vacancies
	releases *btree.BTreeG[release]
}

type node struct {
	// Host has what no started job holds.
	placement.Host
	size          placement.Amount
	down, offline bool
	holds
	bookings []*booking
	generic  map[string]int64
}

// holds are those of started jobs, and those of reserved ones.
type holds struct{ tenants, claims []hold }

type hold struct {
	from, to instant
	amount   placement.Amount
	job      *job
}

// release is the planned end of a tenant.
type release struct {
	at     instant
	serial uint64
	node   int
	amount placement.Amount
}

func (a release) before(b release) bool {
	if a.at != b.at {
		return a.at < b.at
	}
	return a.serial < b.serial || (a.serial == b.serial && a.node < b.node)
}

func (n *node) inService() bool { return !n.down && !n.offline }

// freeCores is negative for a node that is out of service.
func (n *node) freeCores() int {
	if !n.inService() {
		return -1
	}
	return max(n.Free.Cores, 0)
}

// SetNodes replaces the nodes. Of each it reads the name, size, properties and whether it is down or offline.
func (s *Scheduler) SetNodes(nodes []backends.Node) {
	alike := func(old node, n backends.Node) bool {
		return old.Name == n.Name && old.size.Cores == n.Cores && maps.Equal(old.generic, n.Generic)
	}
	switch known := len(s.nodes); {
	case known > len(nodes) || !slices.EqualFunc(s.nodes, nodes[:known], alike):
		s.rebuild(nodes)
	case known < len(nodes):
		s.unsettle()
		s.extend(nodes[known:])
		s.startOver()
	}
	for i := range nodes {
		s.updateNode(i, &nodes[i])
	}
}

// UpdateNode takes in a change to a known node's state, properties, memory or GPUs.
func (s *Scheduler) UpdateNode(d backends.Node) {
	if i, known := s.byName[d.Name]; known {
		s.updateNode(i, &d)
	}
}

func (s *Scheduler) updateNode(i int, d *backends.Node) {
	n := &s.nodes[i]
	size := placement.Amount{Cores: n.size.Cores, GPUs: max(d.GPUs, 0), Memory: d.Memory}
	if n.size == size && n.down == d.Down && n.offline == d.Offline && slices.Equal(n.Features, d.Features) &&
		n.Partition == d.Partition {
		return
	}
	s.unsettle()
	before := n.freeCores()
	n.Free = n.Free.Plus(1, size).Plus(-1, n.size)
	n.size, n.down, n.offline = size, d.Down, d.Offline
	n.Features, n.Partition = d.Features, d.Partition
	s.vacancy.move(i, before, n.freeCores())
}

// extend adds nodes, all down.
func (c *cluster) extend(nodes []backends.Node) {
	if c.byName == nil {
		c.byName, c.generics = make(map[string]int, len(nodes)), map[string]bool{}
	}
	for _, d := range nodes {
		size := placement.Amount{Cores: d.Cores, GPUs: max(d.GPUs, 0), Memory: d.Memory}
		c.byName[d.Name] = len(c.nodes)
		c.nodes = append(c.nodes,
			node{Host: placement.Host{Name: d.Name, Free: size}, size: size, down: true, generic: d.Generic})
		for name := range d.Generic {
			c.generics[name] = true
		}
	}
	widest := 0
	for i := range c.nodes {
		widest = max(widest, c.nodes[i].size.Cores)
	}
	c.vacancy = newVacancies(len(c.nodes), widest)
	for i := range c.nodes {
		c.vacancy.move(i, -1, c.nodes[i].freeCores())
	}
}

// rebuild makes the nodes anew, all down, and moves the started jobs onto them.
func (s *Scheduler) rebuild(nodes []backends.Node) {
	s.unsettle()
	old := s.nodes
	s.releases.Clear(false)
	s.cluster = cluster{releases: s.releases}
	s.extend(nodes)
	for j := range s.jobs.all {
		if !j.started {
			continue
		}
		var shares []placement.Share
		for _, share := range j.shares {
			if i, kept := s.byName[old[share.Host].Name]; kept {
				share.Host = i
				shares = append(shares, share)
			}
		}
		j.shares = shares
		s.occupy(j)
	}
	s.startOver()
}

// holdOf returns what the job keeps from others on the share's node.
func (c *cluster) holdOf(j *job, share placement.Share) hold {
	if j.spec.Request.Exclusive {
		share.Amount = share.Most(c.nodes[share.Host].size)
	}
	return hold{j.from, j.to, share.Amount, j}
}

func (c *cluster) occupy(j *job) {
	for _, share := range j.shares {
		h := c.holdOf(j, share)
		c.nodes[share.Host].tenants = append(c.nodes[share.Host].tenants, h)
		c.addFree(share.Host, -1, h.amount)
		c.releases.ReplaceOrInsert(release{j.to, j.serial, share.Host, h.amount})
	}
	if len(j.generic) > 0 {
		c.pool.tenants = append(c.pool.tenants, hold{from: j.from, to: j.to, job: j})
	}
}

func (c *cluster) vacate(j *job) {
	for _, share := range j.shares {
		gone, _ := c.releases.Delete(release{at: j.to, serial: j.serial, node: share.Host})
		c.nodes[share.Host].tenants = without(c.nodes[share.Host].tenants, j)
		c.addFree(share.Host, 1, gone.amount)
	}
	if len(j.generic) > 0 {
		c.pool.tenants = without(c.pool.tenants, j)
	}
}

func (c *cluster) addFree(i, times int, amount placement.Amount) {
	n := &c.nodes[i]
	before := n.freeCores()
	n.Free = n.Free.Plus(times, amount)
	c.vacancy.move(i, before, n.freeCores())
}

func (c *cluster) claim(j *job) {
	for _, share := range j.shares {
		c.nodes[share.Host].claims = append(c.nodes[share.Host].claims, c.holdOf(j, share))
	}
	if len(j.generic) > 0 {
		c.pool.claims = append(c.pool.claims, hold{from: j.from, to: j.to, job: j})
	}
}

func (c *cluster) unclaim(j *job) {
	for _, share := range j.shares {
		c.nodes[share.Host].claims = without(c.nodes[share.Host].claims, j)
	}
	c.pool.claims = without(c.pool.claims, j)
}

func without(list []hold, j *job) []hold {
	return slices.DeleteFunc(list, func(h hold) bool { return h.job == j })
}
