package tryout

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/tools/cluster"
	"github.com/pbsgate/pbsgate/translate"
)

// shape is one node of the cluster.
type shape struct {
	name     string
	features []string
	placement.Amount
}

// fit returns a cluster on which each job can start at once, whatever this machine really has.
func fit(jobs []*submit.Job) (*cluster.Layout, error) {
	var shapes []*shape
	var queues []string
	for _, job := range jobs {
		settings, queue, err := job.Settings()
		if err != nil {
			return nil, err
		}
		request, _, err := settings.Request()
		if err != nil {
			return nil, err
		}
		own, err := shapesFor(&request)
		if err != nil {
			return nil, err
		}
		shapes = widen(shapes, own)
		if queue = cmp.Or(queue, "batch"); !slices.Contains(queues, queue) {
			queues = append(queues, queue)
		}
	}
	layout := &cluster.Layout{}
	for _, n := range shapes {
		// Spare cores let an array's elements run side by side.
		cores := n.Cores
		if len(shapes) == 1 {
			cores = max(cores, runtime.NumCPU())
		}
		layout.AddNode(&config.Node{
			Name: n.name, Properties: n.features, Cores: config.Optional[int]{Value: max(cores, 1), IsSet: true},
			GPUs: config.Optional[int]{Value: n.GPUs, IsSet: true},
		}, max(n.Memory, cluster.MachineMemory()))
	}
	for _, queue := range queues {
		layout.AddQueue(queue)
	}
	layout.Setup = append(layout.Setup, cluster.SetServer(config.AttrMailDomain, "never", config.AttrACLRoots, "root"))
	return layout, nil
}

// widen returns nodes that can stand in for either list.
func widen(shapes, more []*shape) []*shape {
	for _, n := range more {
		i := slices.IndexFunc(shapes, func(s *shape) bool { return s.name == n.name })
		if i < 0 {
			shapes = append(shapes, n)
			continue
		}
		s := shapes[i]
		s.Amount = placement.Amount{Cores: max(s.Cores, n.Cores), GPUs: max(s.GPUs, n.GPUs), Memory: max(s.Memory, n.Memory)}
		s.features = slices.Compact(slices.Sorted(slices.Values(append(s.features, n.features...))))
	}
	return shapes
}

// shapesFor gives each spread chunk a node, and each named host one. The other chunks share one.
func shapesFor(r *translate.Request) ([]*shape, error) {
	var shapes []*shape
	var shared *shape
	for _, g := range r.Groups {
		nodes, chunks := 1, g.Count
		if (g.Spread || g.WholeHost) && g.Host == "" && !r.Pack {
			nodes, chunks = g.Count, 1
		}
		if len(shapes)+nodes > cluster.MaxLocalNodes {
			return nil, fmt.Errorf(
				"the job needs more than the %d nodes that one machine can stand in for; try it with a smaller -l",
				cluster.MaxLocalNodes)
		}
		sharesNode := r.Pack || (g.Host == "" && !g.Spread && !g.WholeHost)
		for range nodes {
			n := &shape{name: g.Host}
			named := slices.IndexFunc(shapes, func(s *shape) bool { return g.Host != "" && translate.SameHost(s.name, g.Host) })
			switch {
			case named >= 0:
				n = shapes[named]
			case shared != nil && sharesNode:
				n = shared
				n.name = cmp.Or(n.name, g.Host)
			default:
				shapes = append(shapes, n)
				if sharesNode {
					shared = n
				}
			}
			n.Amount = n.Plus(chunks, placement.Amount{Cores: g.Cores, GPUs: g.GPUs, Memory: r.ChunkMemory(g)})
			for _, either := range g.Features {
				if first, _, _ := strings.Cut(either, "|"); !strings.HasPrefix(first, "!") {
					n.features = append(n.features, first)
				}
			}
		}
	}
	nameShapes(shapes, r)
	return shapes, nil
}

// nameShapes names the nodes that the request does not: from its host list, or else n1, n2 and so on.
func nameShapes(shapes []*shape, r *translate.Request) {
	candidates := slices.Clone(r.Hosts)
	if host, err := os.Hostname(); err == nil && len(shapes) == 1 {
		candidates = append(candidates, host)
	}
	for i := range 2*len(shapes) + len(r.ExcludedHosts) {
		candidates = append(candidates, cluster.NodeName(i))
	}
	candidates = slices.DeleteFunc(candidates, func(name string) bool { return translate.HasHost(r.ExcludedHosts, name) })
	for _, n := range shapes {
		for ; n.name == ""; candidates = candidates[1:] {
			if !slices.ContainsFunc(shapes, func(s *shape) bool { return translate.SameHost(s.name, candidates[0]) }) {
				n.name = candidates[0]
			}
		}
	}
}
