package translate

import (
	"slices"
	"strings"
)

// Slurm can be told of nodes that a job must have or must not have, but not of nodes to choose from, nor of a feature
// to avoid. This file bridges that.

func isNegated(feature string) bool { return strings.Contains(feature, "!") }

func negatedAmong(features []string) (negated []string) {
	for _, feature := range features {
		if isNegated(feature) {
			negated = append(negated, feature)
		}
	}
	return negated
}

// excludeNodes tells each part whose nodes are not all named which ones to keep off.
func (t *slurmer) excludeNodes() {
	for i := range t.job.Parts {
		p := &t.job.Parts[i]
		for _, host := range p.Hosts {
			if HasHost(t.request.ExcludedHosts, host) {
				t.note(Refused, t.source("excludenodes"), Contradictory.Because("the job also asks for the host %q", host))
			}
		}
		if p.Nodes == 0 || p.Nodes > len(p.Hosts) {
			p.Excluded = t.excludedFor(p.Avoided)
		}
	}
}

// excludedFor returns the nodes that a part must not get. It gives Slurm's own names, since Slurm refuses others.
func (t *slurmer) excludedFor(negated []string) []string {
	request := &t.request
	if len(t.site.Nodes) == 0 {
		for _, feature := range negated {
			if t.site.NodesFollow {
				t.exact(t.featureSource(feature), "becomes --exclude, with the nodes that do not suit")
				continue
			}
			t.note(Refused, t.featureSource(feature),
				NotHonoured.Because("Slurm cannot avoid a feature, and its nodes are not known").
					Advise("name the hosts with excludenodes="))
		}
		return request.ExcludedHosts
	}
	if len(negated)+len(request.ExcludedHosts)+len(request.Hosts) == 0 {
		return nil
	}
	var excluded []string
	for node := range t.site.Nodes {
		unlisted := len(request.Hosts) > 0 && !HasHost(request.Hosts, node)
		if unlisted || HasHost(request.ExcludedHosts, node) || !t.nodeMeets(node, negated) {
			excluded = append(excluded, node)
		}
	}
	slices.Sort(excluded)
	return excluded
}

// nodeMeets reports whether one of Slurm's nodes meets all features, which are in the user's words.
func (t *slurmer) nodeMeets(node string, features []string) bool {
	has := func(property string) bool {
		return SameHost(property, node) || slices.Contains(t.site.Nodes[node], renamed(t.site.Features, property))
	}
	return !slices.ContainsFunc(features, func(entry string) bool { return !MeetsFeature(entry, has) })
}

func (t *slurmer) hostsSource() Resource { return t.source("hostlist", "host") }

// allowedHosts returns the request's hosts, less those in taken and any repeats.
func (t *slurmer) allowedHosts(taken map[string]bool) []string {
	var hosts []string
	for _, host := range t.request.Hosts {
		if !taken[host] && !HasHost(t.request.ExcludedHosts, host) {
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
			t.note(Refused, source,
				Contradictory.Because("the job also asks for the host %q, which is not in this list", g.Host))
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

// chooseAllowedHosts names allowed hosts for the nodes that have no name yet. Where Slurm's nodes are known, all others
// have been excluded instead.
func (t *slurmer) chooseAllowedHosts() {
	if len(t.request.Hosts) == 0 || len(t.site.Nodes) > 0 {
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
		t.note(Refused, t.hostsSource(), Contradictory.Because("on Slurm the job needs %d more hosts than this list has",
			needed-len(free)).Advise("name more, or none"))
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
	if len(chosen) > 8 {
		chosen = append(chosen[:8], "...")
	}
	why := Reinterpreted.Because("Slurm takes no list to choose from, so the job waits for %s", strings.Join(chosen, ", "))
	switch {
	case loose:
		why.Why += ", and gets other hosts too if these are too small"
	case len(open) > 1, len(open) == 1 && spare > 0:
		why.Why += ", in this order"
	default:
		return
	}
	t.note(Approximated, t.hostsSource(), why.Advise("a feature of these hosts would do better"))
}
