package importer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// object names something in qmgr.
type object struct {
	kind api.Kind
	name string
}

var theServer = object{kind: api.Server}

// everyName stands in for all queues or nodes while none is known.
const everyName = "every.one"

// allParties are the parameters that give the policy for some jobs.
const allParties = "USERCFG GROUPCFG ACCOUNTCFG CLASSCFG QOSCFG SYSCFG"

// kindNamed takes Maui's word for a kind of party, or the name of its parameter.
func kindNamed(word string) api.Kind {
	switch word {
	case "USER", "USERCFG":
		return api.User
	case "GROUP", "GROUPCFG":
		return api.Group
	case "ACCOUNT", "ACCT", "ACCOUNTCFG":
		return api.Account
	case "CLASS", "CLASSCFG":
		return api.Queue
	case "QOS", "QOSCFG":
		return api.QOS
	case "SYSCFG":
		return api.Server
	}
	return ""
}

// partyName matches the names that need no quotes in a script, where they cannot have any.
var partyName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.:/$-]*$`)

func (m *maui) checkName(s *setting, name string) bool {
	if !partyName.MatchString(name) || strings.HasSuffix(name, "-") {
		m.remark(s, translate.Refused,
			strconv.Quote(name)+" is not one name, of letters and digits with . _ - $ : or / between")
		return false
	}
	return true
}

// owner returns the party in a setting's brackets, which may be its kind's default.
func (s *setting) owner() object {
	switch kind := kindNamed(s.name); {
	case kind == api.Server:
		return theServer
	case s.isDefault():
		return object{kind, backends.Default}
	default:
		return object{kind, s.index}
	}
}

// subjects returns the objects on which a party's setting belongs, and makes them if need be.
func (m *maui) subjects(s *setting) []object { return m.resolve(s, s.owner()) }

func (m *maui) resolve(s *setting, o object) []object {
	switch {
	case o.kind == api.Server:
	case !m.checkName(s, o.name):
		return nil
	case o.kind == api.Queue:
		return m.queuesNamed(s, o.name)
	case !m.create(s.at, o.kind, o.name):
		return nil
	}
	return []object{o}
}

// borrow takes the running server's queues and nodes if the old site's files have none.
func (m *maui) borrow() {
	next := *m.config
	if len(next.Queues) == 0 {
		next.Queues = m.Target.config.Queues
	}
	if len(next.Nodes) == 0 {
		next.Nodes = m.Target.config.Nodes
	}
	for _, n := range next.Nodes {
		m.indexNode(n.Name)
	}
	m.config = &next
}

// giveBack leaves only the queues and nodes that the old site's files define.
func (m *maui) giveBack() {
	next := *m.config
	next.Queues = slices.DeleteFunc(slices.Clone(next.Queues),
		func(q *config.Queue) bool { return m.torque.Queue(q.Name) == nil })
	if len(m.torque.Nodes) == 0 {
		next.Nodes = nil
	}
	m.config = &next
}

// isUnknown reports whether neither a file nor a running server tells which objects of a kind there are.
func (m *maui) isUnknown(kind api.Kind) bool {
	if kind == api.Queue {
		return m.Target.name == "" && len(m.torque.Queues) == 0
	}
	return m.Target.name == "" && len(m.torque.Nodes) == 0
}

// assume takes Maui's word for it that a queue or node exists.
func (m *maui) assume(s *setting, o object) []object {
	if exists(m.config, o.kind, o.name) {
		return []object{o}
	}
	if !m.checkName(s, o.name) || !m.create(s.at, o.kind, o.name) {
		return nil
	}
	m.assumed = append(m.assumed, o)
	m.note(place{file: m.path}, translate.Exact, "the "+string(o.kind)+"s that it names",
		"no file defines them, so create them before you load the script")
	return []object{o}
}

func (m *maui) queuesNamed(s *setting, name string) (queues []object) {
	if m.isUnknown(api.Queue) {
		if name == backends.Default {
			name = everyName
		}
		return m.assume(s, object{api.Queue, name})
	}
	if q := m.Target.config.Queue(name); q != nil && m.config.Queue(name) == nil {
		next := *m.config
		next.Queues = slices.Concat(next.Queues, []*config.Queue{q})
		m.config = &next
	}
	for _, q := range m.config.Queues {
		if q.Type != config.Route && (name == backends.Default || q.Name == name) {
			queues = append(queues, object{api.Queue, q.Name})
		}
	}
	if queues == nil && len(m.torque.Queues) > 0 {
		m.remark(s, unneeded, "the old server had no such execution queue")
	} else if queues == nil {
		m.remark(s, translate.Refused, "the server has no such execution queue; create it, and import again")
	}
	return queues
}

// put sets an attribute.
func (m *maui) put(s *setting, o object, name, value string) {
	m.edit(s, o, api.Change{Name: name, Operator: "=", Value: value})
}

func (m *maui) putAll(s *setting, name, value string) {
	for _, o := range m.subjects(s) {
		m.put(s, o, name, value)
	}
}

func (m *maui) extend(s *setting, o object, name, value string) {
	m.edit(s, o, api.Change{Name: name, Operator: "+=", Value: value})
}

func (m *maui) edit(s *setting, o object, c api.Change) {
	isBorrowed := (o.kind == api.Queue && m.torque.Queue(o.name) == nil) ||
		(o.kind == api.Node && len(m.torque.Nodes) == 0)
	if m.change(s.at, o.kind, o.name, c) && isBorrowed {
		m.amended = append(m.amended, &api.Directive{Command: api.Set, Kind: o.kind, Name: o.name, Changes: []api.Change{c}})
	}
}

// attributesIn lists what a configuration has for the server, a queue or a party.
func attributesIn(c *config.Config, o object) api.Attributes {
	switch {
	case o.kind == api.Server:
		return c.Server.Describe(nil)
	case !exists(c, o.kind, o.name):
		return nil
	case o.kind == api.Queue:
		return c.Queue(o.name).Describe(nil)
	}
	return c.Party(backends.Party{Kind: backends.PartyKind(o.kind), Name: o.name}).Describe()
}
