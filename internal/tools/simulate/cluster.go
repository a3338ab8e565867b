package simulate

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
)

const (
	maxNodes     = 100_000
	maxNodeCores = 1 << 16
	// ampleMemory stands in for a node's memory where nothing states it. That of maxNodes still fits an int64.
	ampleMemory = 1 << 46
)

// Cluster describes the nodes of a simulation. Nodes and Cores leave out those that are offline.
type Cluster struct {
	Nodes   int    `json:"nodes"`
	Cores   int    `json:"cores"`
	Offline int    `json:"offline_nodes"`
	Source  string `json:"source"`
	// Unsized counts the nodes whose memory is unknown, and so holds back no job.
	Unsized int `json:"nodes_without_memory"`

	nodes []backends.Node
	// plain is set where the nodes' properties, GPUs and generic resources are unknown.
	plain bool
}

func uniformNodes(count, cores int) []backends.Node {
	nodes := make([]backends.Node, count)
	for i := range nodes {
		nodes[i] = backends.Node{Name: "n" + strconv.Itoa(i+1), Cores: cores}
	}
	return nodes
}

// cluster prefers what the site says to what the trace implies.
func (s *Site) cluster(t *Trace) (Cluster, error) {
	c := Cluster{nodes: slices.Clone(t.nodes), Source: t.nodesFrom, plain: true}
	switch {
	case s.options.Nodes > 0:
		c.nodes, c.Source = uniformNodes(s.options.Nodes, s.options.Cores), "from --nodes and --cores"
	case len(s.config.Nodes) > 0:
		c = Cluster{nodes: s.config.NativeNodes(), Source: "from " + strings.Join(s.nodesFrom, " and ")}
	case s.memory > 0:
		for i := range c.nodes {
			c.nodes[i].Memory = s.memory
		}
	}
	all := len(c.nodes)
	c.nodes = slices.DeleteFunc(c.nodes, func(n backends.Node) bool { return n.Offline })
	c.Nodes, c.Offline = len(c.nodes), all-len(c.nodes)
	for i := range c.nodes {
		n := &c.nodes[i]
		c.Cores += n.Cores
		n.GPUs, n.Memory = max(n.GPUs, 0), cmp.Or(n.Memory, s.memory)
		if n.Memory == 0 {
			n.Memory = ampleMemory
			c.Unsized++
		}
	}
	if c.Cores == 0 {
		return c, errors.New("there is no node in service to run jobs on; give --nodes-file, or --nodes and --cores")
	}
	return c, nil
}
