package importer

import (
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
	m.accessLists(lists, m.each(allParties, "PDEF"), config.AttrAllowedPartitions, config.AttrDefaultPartition)
}

func (m *maui) allPartitions() []string {
	names := []string{backends.Default}
	for _, n := range m.config.Nodes {
		if n.Partition != "" && !slices.Contains(names, n.Partition) {
			names = append(names, n.Partition)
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

// accessLists carries over who may have which QOS or partition, and which without asking.
func (m *maui) accessLists(lists, defaults []*setting, allowed, fallback string) {
	for _, s := range lists {
		m.putAll(s, allowed, strings.Join(namesIn(s), ","))
	}
	for _, s := range defaults {
		m.putAll(s, fallback, strings.Join(namesIn(s), ","))
	}
	all := slices.Concat(lists, defaults)
	for _, s := range all {
		isOtherKind := func(other *setting) bool { return other.name != s.name && other.value != noPartition }
		if strings.ContainsAny(s.value, "&^") && slices.ContainsFunc(all, isOtherKind) {
			m.remark(s, translate.Ignored, "the mark is left out, so a job may also have what its other parties' lists allow")
		}
	}
}

// flagEffect is what one of the flags of a party becomes. One with a kind is only for that kind.
type flagEffect struct {
	words            string
	kind             api.Kind
	attribute, value string
}

var flagEffects = []flagEffect{
	{"PREEMPTOR", "", config.AttrPreemptor, "True"},
	{"PREEMPTEE", "", config.AttrPreemptible, "True"},
	{"NOBF", "", config.AttrNoBackfill, "True"},
	{"NORESERVATION", "", config.AttrNoReservation, "True"},
	{"DEDICATED DEDICATEDNODE", api.Queue, config.AttrResourcesDefault + ".naccesspolicy", "singlejob"},
	{"IGNUSER", api.QOS, config.AttrExemptFrom, "user"},
	{"IGNGROUP", api.QOS, config.AttrExemptFrom, "group"},
	{"IGNACCOUNT", api.QOS, config.AttrExemptFrom, "account"},
	{"IGNCLASS", api.QOS, config.AttrExemptFrom, "queue"},
	{"IGNSYSTEM", api.QOS, config.AttrExemptFrom, "server"},
	{"IGNALL", api.QOS, config.AttrExemptFrom, "user,group,account,queue,server"},
	{"IGNJOBPERUSER IGNMAXJOB", api.QOS, config.AttrOverrideLimit + ".jobs", config.Unlimited},
	{"IGNPROCPERUSER IGNMAXPROC", api.QOS, config.AttrOverrideLimit + ".cores", config.Unlimited},
	{"IGNNODEPERUSER IGNMAXNODE", api.QOS, config.AttrOverrideLimit + ".nodes", config.Unlimited},
	{"IGNPSPERUSER IGNMAXPS", api.QOS, config.AttrOverrideLimit + ".core_seconds", config.Unlimited},
	{words: "RESTARTABLE RESTARTPREEMPT NONE"},
}

func (m *maui) flags() {
	for _, s := range m.each(allParties, "FLAGS QFLAGS JOBFLAGS") {
		for _, flag := range s.list() {
			m.flag(s, strings.ToUpper(flag))
		}
	}
	policies := []option{
		{"REQUEUE", "requeue", ""}, {"SUSPEND", "suspend", ""}, {"CANCEL", "cancel", ""},
		{"CHECKPOINT", "requeue", "jobs are not checkpointed, so a victim is requeued"},
		{"OVERCOMMIT", "suspend", "jobs do not share cores, so a victim is suspended"},
	}
	if s := m.take("PREEMPTPOLICY", ""); s.isGiven() {
		m.setServer(s, config.AttrPreemptPolicy, m.pick(s, policies))
	}
	for _, s := range m.each(allParties, "PREEMPTPOLICY") {
		m.putAll(s, config.AttrPreemptPolicy, m.pick(s, policies))
	}
}

func (m *maui) flag(s *setting, flag string) {
	i := slices.IndexFunc(flagEffects, func(e flagEffect) bool {
		return isAmong(flag, e.words) && (e.kind == "" || e.kind == s.owner().kind)
	})
	if i < 0 {
		m.note(s.at, translate.Ignored, s.key+flag, "this flag has no counterpart, and is left out")
		return
	}
	switch effect := flagEffects[i]; effect.attribute {
	case "":
	case config.AttrExemptFrom:
		for _, qos := range m.subjects(s) {
			m.extend(s, qos, effect.attribute, effect.value)
		}
	default:
		m.putAll(s, effect.attribute, effect.value)
	}
	isOnJobs := func(other *setting) bool { return strings.HasPrefix(other.name, "SYSTEMMAX") }
	if isAmong(flag, "IGNSYSTEM IGNALL") && slices.ContainsFunc(m.settings, isOnJobs) {
		m.note(s.at, translate.Ignored, s.key+flag, "the server's resources_max holds for this QOS too")
	}
}

// shieldFromDefaultQOS undoes what a QOS would inherit here. Under Maui it had only the limits of DEFAULT.
func (m *maui) shieldFromDefaultQOS() {
	inherited := attributesIn(m.config, object{api.QOS, backends.Default})
	for _, qos := range m.config.Parties(api.QOS) {
		for name, neutral := range map[string]string{
			config.AttrPriority: "0", config.AttrWaitWeight: "0", config.AttrExpansionWeight: "0",
			config.AttrPreemptor: "False", config.AttrPreemptible: "False",
			config.AttrNoBackfill: "False", config.AttrNoReservation: "False",
		} {
			if inherited.Get(name) != "" && qos.Describe().Get(name) == "" {
				m.set(place{file: m.path}, api.QOS, qos.Name, name, neutral)
			}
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
		m.putAll(s, config.AttrHostlist, strings.Join(hosts, ","))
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
