package placement

import (
	"slices"

	"github.com/pbsgate/pbsgate/translate"
)

func chunkOf(r *translate.Request, g *translate.Group) Amount {
	return Amount{g.Cores, g.GPUs, r.ChunkMemory(*g)}
}

func widened(g *translate.Group, chunk Amount, h *Host) Amount {
	if g.WholeHost {
		chunk.Cores = max(chunk.Cores, h.Free.Cores)
	}
	return chunk
}

func shareOf(g *translate.Group, chunk Amount, host, chunks int) Share {
	share := Share{Host: host, Amount: Amount{}.Plus(chunks, chunk), Ranks: chunks * g.Ranks}
	if g.WholeHost && g.Ranks == g.Cores {
		share.Ranks = share.Cores
	}
	return share
}

// room returns how many chunks of g fit in what is left of a host.
func room(r *translate.Request, g *translate.Group, chunk Amount, h *Host, left Amount) int {
	chunk = widened(g, chunk, h)
	if left.Cores < chunk.Cores || ((r.Exclusive || g.WholeHost) && h.Busy) {
		return 0
	}
	n := g.Count
	if chunk.Cores > 0 {
		n = min(n, left.Cores/chunk.Cores)
	}
	if chunk.GPUs > 0 {
		n = min(n, left.GPUs/chunk.GPUs)
	}
	if chunk.Memory > 0 {
		n = int(min(int64(n), left.Memory/chunk.Memory))
	}
	if n <= 0 || !suits(r, g, h) {
		return 0
	}
	return n
}

// suits reports whether the host has the name and properties that a group asks for.
func suits(r *translate.Request, g *translate.Group, h *Host) bool {
	if g.Host != "" && !h.answersTo(g.Host) {
		return false
	}
	if (len(r.Hosts) > 0 && !translate.HasHost(r.Hosts, h.Name)) || translate.HasHost(r.ExcludedHosts, h.Name) {
		return false
	}
	return h.HasAll(g.Features)
}

func (h *Host) answersTo(word string) bool {
	return slices.Contains(h.Features, word) || translate.SameHost(word, h.Name)
}

// HasAll reports whether the host meets each entry of a [translate.Group]'s features, by a property or by its name.
func (h *Host) HasAll(features []string) bool {
	for _, entry := range features {
		if !translate.MeetsFeature(entry, h.answersTo) {
			return false
		}
	}
	return true
}

// Gauge rates hosts one by one, so that [Fit] need only be asked about those that may suffice.
type Gauge struct {
	request *translate.Request
	fence   *Fence
	chunks  []Amount
	// Least is what a host must have to be worth anything.
	Least Amount
	// Need is the least worth that the hosts of any fit add up to.
	Need int
}

// NewGauge returns the gauge for a request.
func NewGauge(r *translate.Request, fence *Fence) Gauge {
	gauge := Gauge{request: r, fence: fence}
	var whole Amount
	for i := range r.Groups {
		g := &r.Groups[i]
		chunk := chunkOf(r, g)
		gauge.chunks = append(gauge.chunks, chunk)
		if i == 0 {
			gauge.Least = chunk
		}
		gauge.Least = gauge.Least.Least(chunk)
		gauge.Need += g.Count * max(g.Cores, 1)
		whole = whole.Plus(g.Count, Amount{Cores: g.Cores, GPUs: g.GPUs})
	}
	if r.Pack {
		gauge.Least = gauge.Least.Most(whole)
	}
	return gauge
}

// Worth returns the most that the host can bring towards Need.
func (g *Gauge) Worth(h *Host) (worth int) {
	if !h.Free.Covers(g.Least) || !g.fence.Admits(h) {
		return 0
	}
	for i := range g.request.Groups {
		group := &g.request.Groups[i]
		n := room(g.request, group, g.chunks[i], h, h.Free)
		if group.Spread && group.Host == "" {
			n = min(n, 1)
		}
		worth += n * max(group.Cores, 1)
	}
	if g.request.Pack && worth < g.Need {
		return 0
	}
	return worth
}

// Suits reports whether the host has the name and properties that some part of the request asks for.
func (g *Gauge) Suits(h *Host) bool {
	return slices.ContainsFunc(g.request.Groups, func(group translate.Group) bool { return suits(g.request, &group, h) })
}

// Admits reports whether the host is inside the request's fence.
func (g *Gauge) Admits(h *Host) bool { return g.fence.Admits(h) }

// Fit places the request on hosts that are worth something.
func (g *Gauge) Fit(hosts []Host) []Share { return g.fence.Fit(g.request, hosts) }
