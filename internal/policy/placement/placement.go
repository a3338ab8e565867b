// Package placement fits a request onto hosts, first fit. It is pure: equal arguments give equal answers.
package placement

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/translate"
)

// Amount is a quantity of a host's resources. Memory is in bytes.
type Amount struct {
	Cores, GPUs int
	Memory      int64
}

// Plus returns a with n times b added.
func (a Amount) Plus(n int, b Amount) Amount {
	return Amount{a.Cores + n*b.Cores, a.GPUs + n*b.GPUs, a.Memory + int64(n)*b.Memory}
}

// Least returns the smaller of each part of a and b.
func (a Amount) Least(b Amount) Amount {
	return Amount{min(a.Cores, b.Cores), min(a.GPUs, b.GPUs), min(a.Memory, b.Memory)}
}

// Most returns the larger of each part of a and b.
func (a Amount) Most(b Amount) Amount {
	return Amount{max(a.Cores, b.Cores), max(a.GPUs, b.GPUs), max(a.Memory, b.Memory)}
}

// Covers reports whether no part of a is less than that of b.
func (a Amount) Covers(b Amount) bool {
	return a.Cores >= b.Cores && a.GPUs >= b.GPUs && a.Memory >= b.Memory
}

// Host is what one host has to offer.
type Host struct {
	Name, Partition string
	Features        []string
	Free            Amount
	// Busy is set if any job runs there.
	Busy bool
}

// Share is what a request takes from the host with the given index.
type Share struct {
	Host int
	Amount
	Ranks int
}

// Fit returns one share for each host used, in the order of the request's groups, or nil if the request does not fit.
func Fit(r *translate.Request, hosts []Host) []Share {
	if !r.Pack {
		return fit(r, hosts)
	}
	for i := range hosts {
		if shares := fit(r, hosts[i:i+1]); shares != nil {
			shares[0].Host = i
			return shares
		}
	}
	return nil
}

// fitting is one try at placing a request.
type fitting struct {
	request *translate.Request
	hosts   []Host
	taken   map[int]Amount
	// shares holds each group's shares.
	shares [][]Share
}

// fit places the chunks with the least choice first: those that name a host, then those that need one to themselves.
func fit(r *translate.Request, hosts []Host) []Share {
	if len(r.Groups) == 1 && r.Groups[0].Host == "" {
		return fitAlike(r, hosts)
	}
	f := &fitting{request: r, hosts: hosts, taken: map[int]Amount{}, shares: make([][]Share, len(r.Groups))}
	var spread, loose []int
	for i, g := range r.Groups {
		named := -1
		if g.Host != "" {
			named = slices.IndexFunc(hosts, func(h Host) bool { return translate.SameHost(h.Name, g.Host) })
		}
		switch {
		case named >= 0:
			if f.room(g, named) < g.Count {
				return nil
			}
			f.take(i, named, g.Count)
		case g.Spread:
			spread = append(spread, i)
		default:
			loose = append(loose, i)
		}
	}
	if !f.placeSpread(spread) || !f.placeLoose(loose) {
		return nil
	}
	return f.merged()
}

// fitAlike is fit for one group that names no host, which is nearly every job and needs no matching.
func fitAlike(r *translate.Request, hosts []Host) []Share {
	g := &r.Groups[0]
	chunk, left := chunkOf(r, g), g.Count
	var shares []Share
	for i := range hosts {
		h := &hosts[i]
		n := min(left, room(r, g, chunk, h, h.Free))
		if g.Spread {
			n = min(n, 1)
		}
		if n == 0 {
			continue
		}
		shares = append(shares, shareOf(g, widened(g, chunk, h), i, n))
		left -= n
		if left == 0 {
			return shares
		}
	}
	return nil
}

func (f *fitting) room(g translate.Group, host int) int {
	h := &f.hosts[host]
	return room(f.request, &g, chunkOf(f.request, &g), h, h.Free.Plus(-1, f.taken[host]))
}

func (f *fitting) take(group, host, chunks int) {
	g := &f.request.Groups[group]
	share := shareOf(g, widened(g, chunkOf(f.request, g), &f.hosts[host]), host, chunks)
	f.taken[host] = f.taken[host].Plus(1, share.Amount)
	f.shares[group] = append(f.shares[group], share)
}

// placeSpread gives each chunk a host of its own. It is a bipartite matching: first fit alone would let the first
// group of "1+1:fast" take the only fast host.
func (f *fitting) placeSpread(groups []int) bool {
	owner := map[int]int{}
	// next is, for each group, the first host that may still be both unowned and suitable.
	next := make([]int, len(f.request.Groups))
	usable := func(group, host int) bool {
		_, named := f.taken[host]
		return !named && f.room(f.request.Groups[group], host) > 0
	}
	var assign func(group int, asked []bool) bool
	assign = func(group int, asked []bool) bool {
		asked[group] = true
		for ; next[group] < len(f.hosts); next[group]++ {
			if _, owned := owner[next[group]]; !owned && usable(group, next[group]) {
				owner[next[group]] = group
				return true
			}
		}
		for host := range f.hosts {
			if other, owned := owner[host]; owned && !asked[other] && usable(group, host) && assign(other, asked) {
				owner[host] = group
				return true
			}
		}
		return false
	}
	asked := make([]bool, len(f.request.Groups))
	for _, group := range groups {
		for range f.request.Groups[group].Count {
			clear(asked)
			if !assign(group, asked) {
				return false
			}
		}
	}
	for host, left := 0, len(owner); left > 0; host++ {
		if group, owned := owner[host]; owned {
			f.take(group, host, 1)
			left--
		}
	}
	return true
}

// placeLoose fills hosts in order, with the most demanding groups first.
func (f *fitting) placeLoose(groups []int) bool {
	slices.SortStableFunc(groups, func(i, j int) int {
		a, b := f.request.Groups[i], f.request.Groups[j]
		return cmp.Or(len(b.Features)-len(a.Features), b.GPUs-a.GPUs, b.Cores-a.Cores)
	})
	for _, group := range groups {
		g := f.request.Groups[group]
		left := g.Count
		for host := 0; left > 0; host++ {
			if host == len(f.hosts) {
				return false
			}
			if n := min(left, f.room(g, host)); n > 0 {
				f.take(group, host, n)
				left -= n
			}
		}
	}
	return true
}

func (f *fitting) merged() []Share {
	var all []Share
	at := map[int]int{}
	for _, share := range slices.Concat(f.shares...) {
		if i, seen := at[share.Host]; seen {
			all[i].Amount = all[i].Plus(1, share.Amount)
			all[i].Ranks += share.Ranks
		} else {
			at[share.Host] = len(all)
			all = append(all, share)
		}
	}
	return all
}
