package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// noPartition is the name of no partition. As the server's whole list, it leaves a job only those of its parties.
const noPartition = "NONE"

func (m *maui) qualitiesOfService() {
	for _, s := range m.settings {
		if s.name == "QOSCFG" && !s.isDefault() {
			m.subjects(s)
		}
	}
	const holders = "USERCFG GROUPCFG ACCOUNTCFG CLASSCFG SYSCFG"
	lists, defaults := m.each(holders, "QLIST"), m.each(holders, "QDEF")
	for _, s := range slices.Concat(lists, defaults) {
		for _, name := range namesIn(s) {
			m.resolve(s, object{api.QOS, name})
		}
	}
	m.accessLists(lists, defaults, config.AttrAllowedQOS, config.AttrDefaultQOS)
	for _, s := range m.each("QOSCFG", "MEMBERULIST") {
		for _, qos := range m.subjects(s) {
			for _, name := range s.list() {
				m.admit(s, name, qos.name)
			}
		}
	}
}

// admit adds to a user's list, and keeps what the user had from the default's.
func (m *maui) admit(s *setting, name, qos string) {
	for _, user := range m.resolve(s, object{api.User, name}) {
		if attributesIn(m.config, user).Get(config.AttrAllowedQOS) == "" {
			inherited := attributesIn(m.config, object{api.User, backends.Default}).Get(config.AttrAllowedQOS)
			m.extend(s, user, config.AttrAllowedQOS, inherited)
		}
		m.extend(s, user, config.AttrAllowedQOS, qos)
	}
}

func (m *maui) partitions() {
	for _, s := range m.each("NODECFG", "PARTITION") {
		for _, node := range m.nodesOf(s) {
			m.put(s, node, config.AttrPartition, s.value)
		}
	}
	if s := m.take("FEATUREPARTITIONHEADER", ""); s.isGiven() {
		m.partitionByProperty(s)
	}
	lists := slices.Concat(m.each("CLASSCFG", "PARTITION"), m.each(allParties, "PLIST"))
	for _, s := range lists {
		if s.name == "SYSCFG" && len(namesIn(s)) == 0 {
			s.value = noPartition
		}
		if slices.Contains(namesIn(s), "ALL") {
			s.value = strings.Join(m.allPartitions(), ",")
		}
	}
	// A list of all partitions says nothing as the server's, and would undo the parties' narrower ones.
	narrows := slices.ContainsFunc(lists, isMarked)
	lists = slices.DeleteFunc(lists, func(s *setting) bool {
		isOutside := func(name string) bool { return !slices.Contains(namesIn(s), name) }
		return s.name == "SYSCFG" && narrows && !slices.ContainsFunc(m.allPartitions(), isOutside)
	})
	m.accessLists(lists, m.each(allParties, "PDEF"), config.AttrAllowedPartitions, config.AttrDefaultPartition)
}

func (m *maui) allPartitions() (names []string) {
	for _, n := range m.config.Nodes {
		if name := cmp.Or(n.Partition, backends.Default); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (m *maui) partitionByProperty(s *setting) {
	if m.isUnknown(api.Node) {
		m.remark(s, translate.Refused, needsNodes)
	}
	for _, n := range m.config.Nodes {
		for _, property := range n.Properties {
			if name, found := strings.CutPrefix(property, s.value); found && name != "" && n.Partition == "" {
				m.put(s, object{api.Node, n.Name}, config.AttrPartition, name)
			}
		}
	}
}

// namesIn returns the members of a list without the marks by which Maui let it narrow the other parties' lists.
func namesIn(s *setting) []string {
	unmarked := setting{value: strings.NewReplacer("&", "", "^", "").Replace(s.value)}
	return unmarked.list()
}

func isMarked(s *setting) bool { return strings.ContainsAny(s.value, "&^") }

// lowerSystemList makes the server's list the default of the one kind of party whose lists narrow it.
func lowerSystemList(lists []*setting) []*setting {
	isSystem := func(s *setting) bool { return s.name == "SYSCFG" }
	i, own := slices.IndexFunc(lists, isSystem), slices.DeleteFunc(slices.Clone(lists), isSystem)
	isOther := func(s *setting) bool { return s.name != own[0].name || !isMarked(s) }
	if i < 0 || len(own) == 0 || slices.ContainsFunc(own, isOther) {
		return lists
	}
	lowered := *lists[i]
	lowered.name, lowered.index = own[0].name, backends.Default
	return append([]*setting{&lowered}, own...)
}

// accessLists carries over who may have which QOS or partition, and which without asking. Here a job's lists add up.
func (m *maui) accessLists(lists, defaults []*setting, allowed, fallback string) {
	lists = lowerSystemList(lists)
	for _, s := range lists {
		m.putAll(s, allowed, strings.Join(namesIn(s), ","))
	}
	for _, s := range defaults {
		m.putAll(s, fallback, strings.Join(namesIn(s), ","))
	}
	all := slices.Concat(lists, defaults)
	for _, s := range all {
		isOtherKind := func(other *setting) bool { return other.name != s.name && other.value != noPartition }
		if isMarked(s) && slices.ContainsFunc(all, isOtherKind) {
			m.remark(s, translate.Ignored, "the mark is left out, so a job may also have what its other parties' lists allow")
		}
	}
}

// classes carries over what only a queue has.
func (m *maui) classes() {
	for _, s := range m.each("CLASSCFG", "DEFAULT.FEATURES REQUIRED.FEATURES") {
		for _, queue := range m.subjects(s) {
			torque := attributesIn(m.torque, queue).Members(config.AttrFeaturesRequired)
			m.put(s, queue, config.AttrFeaturesRequired, strings.Join(slices.Concat(torque, s.list()), ","))
		}
	}
	for _, s := range m.each("CLASSCFG", "HOSTLIST") {
		if s.word() == "ALL" {
			continue
		}
		hosts := m.hostsIn(s)
		if hosts == nil {
			// An empty list would open all nodes to the queue.
			hosts = hostPatterns(s.value)
		}
		for _, queue := range m.subjects(s) {
			set := m.put
			for _, list := range inLines(hosts) {
				set(s, queue, config.AttrHostlist, list)
				set = m.extend
			}
		}
	}
	for _, s := range m.each("CLASSCFG", "NODEACCESSPOLICY") {
		policies := slices.Clone(accessPolicies)
		policies[0].value = "shared"
		m.putAll(s, config.AttrResourcesDefault+".naccesspolicy", m.pick(s, policies))
	}
	for _, s := range m.each("CLASSCFG", "REQUIREDUSERLIST") {
		for _, queue := range m.subjects(s) {
			m.requireUsers(s, queue)
		}
	}
}

// requireUsers narrows a list of Torque's own, since both held.
func (m *maui) requireUsers(s *setting, queue object) {
	users := s.list()
	if q := m.torque.Queue(queue.name); q != nil && q.UserACLEnabled.Value {
		users = slices.DeleteFunc(slices.Clone(q.UserACL), func(entry string) bool {
			user, _, _ := strings.Cut(strings.TrimLeft(entry, "+-"), "@")
			return !slices.Contains(s.list(), user)
		})
	}
	if len(users) == 0 {
		m.remark(s, translate.Refused, "it names nobody whom the queue admits; set the queue's acl_users")
		return
	}
	m.put(s, queue, "acl_users", strings.Join(users, ","))
	m.put(s, queue, "acl_user_enable", "True")
}
