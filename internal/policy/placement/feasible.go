package placement

import (
	"fmt"
	"math"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// Cluster answers whether requests could ever run on a set of nodes. The zero value has no nodes and takes anything,
// since the nodes may yet come.
type Cluster struct {
	// idle is the nodes with nothing running, and boundless the same with no limit on memory.
	idle, boundless []Host
}

// NewCluster returns the cluster of the given nodes, whatever their state. Unknown memory is taken as enough.
func NewCluster(nodes []backends.Node) *Cluster {
	c := &Cluster{}
	for _, n := range nodes {
		host := Host{Name: n.Name, Partition: n.Partition, Features: n.Features}
		host.Free = Amount{n.Cores, n.GPUs, math.MaxInt64}
		c.boundless = append(c.boundless, host)
		if n.Memory > 0 {
			host.Free.Memory = n.Memory
		}
		c.idle = append(c.idle, host)
	}
	return c
}

// Check fails with [backends.ErrNoFit] if the cores, GPUs, hosts or properties can never be had. Too much memory is
// only a finding, because Torque accepts such jobs.
func (c *Cluster) Check(r *translate.Request) ([]translate.Finding, error) {
	switch {
	case len(c.idle) == 0 || Fit(r, c.idle) != nil:
		return nil, nil
	case Fit(r, c.boundless) == nil:
		reason, property := c.shortfall(r)
		return nil, &backends.FitError{Err: backends.ErrNoFit, Reason: reason, Property: property}
	}
	return tooMuchMemory(), nil
}

func tooMuchMemory() []translate.Finding {
	return []translate.Finding{{
		Level: translate.Approximated, Subject: "memory", Cause: translate.TooMuchMemory,
		Reason: "no set of nodes has that much now, so the job will wait; ask for less, or for more nodes",
	}}
}

// CheckWithin is [Cluster.Check] for a job with a fence.
func (c *Cluster) CheckWithin(fence *Fence, r *translate.Request) ([]translate.Finding, error) {
	findings, err := c.Check(r)
	if err != nil || fence == nil || len(c.idle) == 0 {
		return findings, err
	}
	fits := func(hosts []Host) bool {
		return fence.Fit(r, slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !fence.Admits(&h) })) != nil
	}
	switch {
	case fits(c.idle):
		return nil, nil
	case fits(c.boundless):
		return tooMuchMemory(), nil
	}
	reason := "the job must keep to " + fence.String() + ", and too few of those nodes suit"
	return nil, &backends.FitError{Err: backends.ErrNoFit, Reason: reason}
}

// shortfall says why r does not fit, and which name or property no node has, if that is why.
func (c *Cluster) shortfall(r *translate.Request) (reason, property string) {
	var most Amount
	total := 0
	for _, h := range c.idle {
		most.Cores, most.GPUs = max(most.Cores, h.Free.Cores), max(most.GPUs, h.Free.GPUs)
		total += h.Free.Cores
	}
	for _, g := range r.Groups {
		for _, word := range append([]string{g.Host}, g.Features...) {
			if word != "" && !c.offers(word) {
				return fmt.Sprintf("no node has the name or property %q; pbsnodes lists them", word), word
			}
		}
		if g.Cores > most.Cores {
			return fmt.Sprintf("no node has more than %d cores; ask for fewer on each", most.Cores), ""
		}
		if g.GPUs > most.GPUs {
			return fmt.Sprintf("no node has more than %d GPUs; ask for fewer on each", most.GPUs), ""
		}
	}
	for i, name := range r.Hosts {
		if !slices.ContainsFunc(c.idle, func(h Host) bool { return translate.HasHost(r.Hosts[i:i+1], h.Name) }) {
			return fmt.Sprintf("no node has the name %q; pbsnodes lists them", name), name
		}
	}
	if len(r.ExcludedHosts) > 0 {
		return "too few of the nodes that excludenodes leaves suit; exclude fewer, or ask for less", ""
	}
	const form = "there are %d nodes with %d cores in all, and too few of them suit; ask for less"
	return fmt.Sprintf(form, len(c.idle), total), ""
}

func (c *Cluster) offers(either string) bool {
	return slices.ContainsFunc(c.idle, func(h Host) bool { return h.HasAll([]string{either}) })
}
