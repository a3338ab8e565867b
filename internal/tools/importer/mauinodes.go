package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

const needsNodes = "it cannot be read without the nodes; add the nodes file, or import while the server runs"

var (
	hostPattern = regexp.MustCompile(`(?:\[[^\]]*\]|\{[^}]*\}|[^,\s])+`)
	plainHosts  = regexp.MustCompile(`^(?:[\w.-]|\[[\d,-]+\])+$`)
)

// hostPatterns cuts a list at the commas and blanks that are not in brackets.
func hostPatterns(list string) []string { return hostPattern.FindAllString(list, -1) }

// inLines joins hosts into lists that each fit into one directive.
func inLines(hosts []string) (lists []string) {
	const maxBytes = 100_000
	longest := 1
	for _, host := range hosts {
		longest = max(longest, len(host)+1)
	}
	for some := range slices.Chunk(hosts, max(maxBytes/longest, 1)) {
		lists = append(lists, strings.Join(some, ","))
	}
	return lists
}

// nodesOf returns the nodes in the brackets of NODECFG.
func (m *maui) nodesOf(s *setting) (nodes []object) {
	var names []string
	switch {
	case s.isDefault() && m.isUnknown(api.Node):
		return m.assume(s, object{api.Node, everyName})
	case s.isDefault():
		for _, n := range m.config.Nodes {
			names = append(names, n.Name)
		}
	default:
		names = m.nodesNamed(s, s.index)
	}
	for _, name := range names {
		nodes = append(nodes, object{api.Node, name})
	}
	if nodes == nil {
		m.missNode(s, s.index)
	}
	return nodes
}

func (m *maui) missNode(s *setting, pattern string) {
	switch {
	case m.isUnknown(api.Node):
		m.remark(s, translate.Refused, needsNodes)
	case len(m.torque.Nodes) > 0:
		m.remark(s, unneeded, "the old server had no node "+pattern)
	default:
		m.remark(s, translate.Refused, "the server has no node "+pattern+"; create it, and import again")
	}
}

// nodesNamed reads a name, or a range such as n[01-12]. Either the pattern or the node may have a host's short name.
func (m *maui) nodesNamed(s *setting, pattern string) (found []string) {
	pattern = strings.TrimPrefix(pattern, "r:")
	names, err := hostrange.Expand(pattern, maxRange)
	if err != nil || !plainHosts.MatchString(pattern) {
		return nil
	}
	for _, name := range names {
		short, _, _ := strings.Cut(strings.ToLower(name), ".")
		if node, known := m.nodeNames[strings.ToLower(name)]; known {
			found = append(found, node)
		} else if node = m.nodeNames[short]; strings.EqualFold(node, short) && node != "" {
			found = append(found, node)
		} else if m.isUnknown(api.Node) && m.assume(s, object{api.Node, name}) != nil {
			m.indexNode(name)
			found = append(found, name)
		}
	}
	return found
}

// maxRange is the most nodes in one range. It keeps a mistyped one from making a script without end.
const maxRange = 20_000

func (m *maui) indexNode(name string) {
	lower := strings.ToLower(name)
	if short, _, _ := strings.Cut(lower, "."); m.nodeNames[short] == "" {
		m.nodeNames[short] = name
	}
	m.nodeNames[lower] = name
}

// hostsIn returns the nodes of a HOSTLIST.
func (m *maui) hostsIn(s *setting) (hosts []string) {
	seen := map[string]bool{}
	for _, pattern := range hostPatterns(s.value) {
		for _, host := range m.hostsLike(s, pattern) {
			if !seen[host] {
				hosts = append(hosts, host)
			}
			seen[host] = true
		}
	}
	return hosts
}

// hostsLike takes a name or a range as what it seems, and anything else as a regular expression. Maui took all for
// such expressions, so that n1 was n10 too, and no more is taken than it did.
func (m *maui) hostsLike(s *setting, pattern string) []string {
	hosts := m.nodesNamed(s, pattern)
	expression, err := regexp.Compile("(?i)" + strings.TrimPrefix(pattern, "x:"))
	if err != nil && hosts == nil {
		m.remark(s, translate.Refused, pattern+" is not a node, a range or a regular expression")
	}
	if err != nil || (hosts != nil && (m.isMoab() || m.isUnknown(api.Node))) {
		return hosts
	}
	var matched []string
	for _, n := range m.config.Nodes {
		short, _, _ := strings.Cut(n.Name, ".")
		if !m.isUnknown(api.Node) && (expression.MatchString(n.Name) || expression.MatchString(short)) {
			matched = append(matched, n.Name)
		}
	}
	both := slices.DeleteFunc(slices.Clone(matched), func(host string) bool { return !slices.Contains(hosts, host) })
	switch {
	case matched == nil && hosts == nil:
		m.missNode(s, pattern)
	case matched == nil:
		return hosts
	case len(both) == 0:
		return matched
	case len(both) < max(len(matched), len(hosts)):
		m.remark(s, translate.Approximated, "Maui read "+pattern+" as a regular expression, which matches "+
			strings.Join(matched, ",")+"; only "+strings.Join(both, ",")+" is taken")
	}
	return both
}

func (m *maui) generics() {
	for _, s := range m.each("NODECFG", "GRES") {
		for entry := range strings.FieldsFuncSeq(s.value, func(r rune) bool { return r == ',' || r == '+' }) {
			if !strings.Contains(entry, ":") {
				entry += ":1"
			}
			if strings.EqualFold(s.index, "GLOBAL") {
				m.extend(s, theServer, config.AttrFloatingGres, entry)
				continue
			}
			for _, node := range m.nodesOf(s) {
				m.extend(s, node, config.AttrGres, entry)
			}
		}
	}
	for _, s := range m.each("NODECFG", "FEATURES") {
		for _, node := range m.nodesOf(s) {
			m.extend(s, node, config.AttrProperties, strings.Join(s.list(), ","))
		}
	}
}

func (m *maui) nodeSets() {
	policy, attribute := m.take("NODESETPOLICY", "NONE"), m.take("NODESETATTRIBUTE", "NONE")
	sets, delay := m.take("NODESETLIST", ""), m.take("NODESETDELAY", "0")
	optional, order := m.take("NODESETISOPTIONAL", ""), m.take("NODESETPRIORITYTYPE", "")
	seconds, isTime := secondsIn(delay.value)
	switch {
	case policy.word() == "NONE":
		return
	case !isAmong(policy.word(), "ONEOF FIRSTOF") || attribute.word() != "FEATURE" || len(sets.list()) == 0:
		m.remark(policy, translate.Ignored,
			"node_sets takes the place of ONEOF with a NODESETLIST of features; give like nodes a property, and list it there")
		return
	case !isTime:
		m.remark(delay, translate.Refused, notATime)
	}
	if order.isGiven() {
		m.remark(order, translate.Approximated, "a job gets the first set that has room")
	}
	m.setServer(sets, config.AttrNodeSets, strings.Join(sets.list(), ","))
	if optional.isTrue() || (!optional.isGiven() && seconds == 0) {
		m.setServer(delay, config.AttrNodeSetsOptional, "True")
	} else {
		m.setServer(delay, config.AttrNodeSetsOptional, "False")
	}
}
