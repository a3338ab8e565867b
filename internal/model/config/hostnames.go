package config

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// HostIndex finds hosts by a name that may differ from theirs in case, or in having a domain.
type HostIndex map[string][]string

// IndexHosts returns the index of some hosts.
func IndexHosts(names []string) HostIndex {
	index := HostIndex{}
	for _, name := range names {
		index.Add(name)
	}
	return index
}

// NodeIndex returns the index of the configured nodes.
func (c *Config) NodeIndex() HostIndex {
	index := make(HostIndex, len(c.Nodes))
	for _, n := range c.Nodes {
		index.Add(n.Name)
	}
	return index
}

// Add puts a host into the index.
func (x HostIndex) Add(name string) {
	key := strings.ToLower(shortHost(name))
	if !slices.Contains(x[key], name) {
		x[key] = append(x[key], name)
	}
}

// Find returns the host that a name stands for, or nothing if there is none. It refuses a name that fits several.
func (x HostIndex) Find(name string) (string, error) {
	alike := x[strings.ToLower(shortHost(name))]
	if slices.Contains(alike, name) {
		return name, nil
	}
	found := ""
	for _, host := range alike {
		switch {
		case !translate.SameHost(host, name):
		case found != "":
			return "", pbs.Refusef(pbs.InvalidRequest, "%s may be %s or %s; give the whole name", name, found, host)
		default:
			found = host
		}
	}
	return found, nil
}

// withRanges lets a list of hosts be given with ranges. It keeps the hosts one by one.
func (r row[T]) withRanges() row[T] {
	change := r.change
	r.change = func(o *T, e edit) error {
		if !e.stored && strings.Contains(e.value, "[") {
			hosts, err := hostrange.Expand(strings.Join(members(e.value), ","), hostrange.MaxHosts)
			if err != nil {
				return err
			}
			e.value = strings.Join(hosts, ",")
		}
		return change(o, e)
	}
	return r
}
