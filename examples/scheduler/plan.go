package main

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

type job struct {
	id       string
	walltime time.Duration
	// nodes is zero if the cores may be anywhere.
	cores, nodes int
}

type node struct {
	name string
	free int
}

type placement struct{ job, hosts string }

// plan is the policy. It places up to most jobs, and returns the others.
func plan(jobs []job, nodes []node, most int) (placements []placement, left []job) {
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(a.walltime, b.walltime) })
	for i, j := range jobs {
		if len(placements) == most {
			return placements, append(left, jobs[i:]...)
		}
		slices.SortStableFunc(nodes, func(a, b node) int { return b.free - a.free })
		shares := fit(j, nodes)
		if shares == nil {
			left = append(left, j)
			continue
		}
		var hosts []string
		for n, cores := range shares {
			nodes[n].free -= cores
			hosts = append(hosts, nodes[n].name)
		}
		placements = append(placements, placement{j.id, strings.Join(hosts, "+")})
	}
	return placements, left
}

// fit returns the cores to take from each of the first nodes, or nil. It takes a job's nodes to be alike.
func fit(j job, nodes []node) (shares []int) {
	wanted := j.cores
	for _, n := range nodes {
		cores := min(wanted, n.free)
		if j.nodes > 0 {
			cores = wanted / (j.nodes - len(shares))
		}
		if cores == 0 || cores > n.free {
			return nil
		}
		shares, wanted = append(shares, cores), wanted-cores
		if wanted == 0 {
			return shares
		}
	}
	return nil
}
