package shims

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

const allHosts = "ALL"

// chooseHosts returns the nodes that a booking stands for, in the order of their creation.
func (c *call) chooseHosts(b *booking, calendar *calendar) ([]string, error) {
	var hosts []string
	for _, node := range calendar.nodes {
		properties := strings.Split(node.Attributes.Get(config.AttrProperties), ",")
		if !slices.ContainsFunc(b.features, func(feature string) bool { return !slices.Contains(properties, feature) }) {
			hosts = append(hosts, node.Name)
		}
	}
	count, counted := strings.CutPrefix(b.expression, "TASKS")
	switch {
	case len(calendar.nodes) == 0:
		return nil, errors.New("the native backend has no nodes; reserve those of Slurm with scontrol")
	case len(hosts) == 0:
		return nil, fmt.Errorf("no node has the features %s", strings.Join(b.features, ":"))
	case b.expression == allHosts:
		return hosts, nil
	case counted && strings.IndexAny(count, "=<>") == 0:
		running, err := c.runningJobs()
		if err != nil {
			return nil, err
		}
		return takeHosts(calendar.available(hosts, b), count, freeFrom(running, b.start.Unix()))
	}
	return matchHosts(hosts, b.expression)
}

// matchHosts reads names and patterns, separated by commas. As under Maui, a pattern may match any part of a name.
func matchHosts(hosts []string, expression string) ([]string, error) {
	chosen := map[string]bool{}
	for part := range strings.SplitSeq(expression, ",") {
		if slices.Contains(hosts, part) {
			chosen[part] = true
			continue
		}
		pattern, err := regexp.Compile("(?i)" + part)
		if err != nil || part == "" {
			return nil, fmt.Errorf("%q is neither a node nor a regular expression", part)
		}
		if !slices.ContainsFunc(hosts, pattern.MatchString) {
			return nil, fmt.Errorf("%q matches no node that can be reserved", part)
		}
		for _, host := range hosts {
			chosen[host] = chosen[host] || pattern.MatchString(host)
		}
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return !chosen[host] }), nil
}

// available leaves out the hosts that are out of service, or reserved for a part of the booking's time. A standing
// reservation has its nodes from its next period on.
func (cal *calendar) available(hosts []string, b *booking) []string {
	taken := map[string]bool{}
	for _, node := range cal.nodes {
		state := node.Attributes.Get(config.AttrState)
		taken[node.Name] = strings.Contains(state, "down") || strings.Contains(state, "offline")
	}
	for _, r := range cal.reservations {
		if (r.LastEnd == 0 || r.LastEnd > b.start.Unix()) && (b.end.IsZero() || r.Start < b.end.Unix()) {
			for _, share := range r.Hosts {
				taken[share.Host] = true
			}
		}
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return taken[host] })
}

// freeFrom says when each host is rid of the jobs that may run past start.
func freeFrom(running []view.Reservation, start int64) map[string]int64 {
	free := map[string]int64{}
	for _, job := range running {
		if end := cmp.Or(job.End, math.MaxInt64); end > start {
			for _, share := range job.Hosts {
				free[share.Host] = max(free[share.Host], end)
			}
		}
	}
	return free
}

// takeHosts reads "==N" or ">=N". A task is a whole node, and those that are free soonest come first.
func takeHosts(hosts []string, count string, freeFrom map[string]int64) ([]string, error) {
	digits, atLeast := strings.CutPrefix(count, ">=")
	if !atLeast {
		digits = strings.TrimPrefix(count, "==")
	}
	n, err := strconv.Atoi(digits)
	switch {
	case err != nil || n < 1:
		return nil, fmt.Errorf("%q is not TASKS==COUNT or TASKS>=COUNT", "TASKS"+count)
	case n > len(hosts):
		return nil, fmt.Errorf("TASKS%s: a task is a whole node, and only %d are in service and not reserved then", count,
			len(hosts))
	case atLeast:
		return hosts, nil
	}
	bySoonest := func(a, b string) int { return cmp.Compare(freeFrom[a], freeFrom[b]) }
	soonest := slices.SortedStableFunc(slices.Values(hosts), bySoonest)[:n]
	return slices.DeleteFunc(hosts, func(host string) bool { return !slices.Contains(soonest, host) }), nil
}
