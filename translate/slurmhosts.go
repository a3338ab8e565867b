package translate

import (
	"fmt"
	"slices"
	"strings"
)

// Slurm can be told of nodes that a job must have, but not of nodes to choose from. This file bridges that.

func (t *slurmer) hostsSource() Resource { return t.source("hostlist", "host") }

// allowedHosts returns the request's hosts, less those in taken and any repeats.
func (t *slurmer) allowedHosts(taken map[string]bool) []string {
	var hosts []string
	for _, host := range t.request.Hosts {
		if !taken[host] {
			taken[host] = true
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// narrowToOneHost checks the groups against the allowed hosts. Where only one is allowed, every group names it.
func (t *slurmer) narrowToOneHost(groups []Group) []Group {
	isAllowed := map[string]bool{}
	allowed, source := t.allowedHosts(isAllowed), t.hostsSource()
	if len(allowed) == 0 {
		return groups
	}
	for _, host := range allowed {
		t.checkName(source, "host", host)
	}
	spread := 0
	for _, g := range groups {
		if g.Host != "" && !isAllowed[g.Host] {
			t.note(Refused, source, fmt.Sprintf("the job also asks for the host %q, which is not in this list", g.Host))
		} else if g.Host == "" && g.Spread {
			spread += g.Count
		}
	}
	if len(allowed) == 1 && spread <= 1 {
		for i := range groups {
			groups[i].Host = allowed[0]
		}
	}
	return groups
}

// chooseAllowedHosts names allowed hosts for the nodes that have no name yet.
func (t *slurmer) chooseAllowedHosts() {
	if len(t.request.Hosts) == 0 {
		return
	}
	taken := map[string]bool{}
	var open []*SlurmPart
	needed, loose := 0, false
	for i := range t.job.Parts {
		p := &t.job.Parts[i]
		for _, host := range p.Hosts {
			taken[host] = true
		}
		if p.Nodes == 0 || p.Nodes > len(p.Hosts) {
			open, needed, loose = append(open, p), needed+max(p.Nodes-len(p.Hosts), 1), loose || p.Nodes == 0
		}
	}
	free := t.allowedHosts(taken)
	if needed > len(free) {
		t.note(Refused, t.hostsSource(), fmt.Sprintf("on Slurm the job needs %d more hosts than this list has; name more, or none", needed-len(free)))
		return
	}
	spare := len(free) - needed
	chosen := slices.Clone(free)
	for _, p := range open {
		count := p.Nodes - len(p.Hosts)
		if p.Nodes == 0 {
			count = min(p.Tasks, 1+spare)
			spare -= count - 1
		}
		p.Hosts, free = append(p.Hosts, free[:count]...), free[count:]
	}
	chosen = chosen[:len(chosen)-len(free)]
	reason := "Slurm takes no list to choose from, so the job waits for " + strings.Join(chosen[:min(len(chosen), 8)], ", ")
	if len(chosen) > 8 {
		reason += ", ..."
	}
	switch {
	case loose:
		t.note(Approximated, t.hostsSource(), reason+", and gets other hosts too if these are too small; a feature of these hosts would do better")
	case len(open) > 1, len(open) == 1 && spare > 0:
		t.note(Approximated, t.hostsSource(), reason+", in this order; a feature of these hosts would do better")
	}
}
