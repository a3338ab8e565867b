package importer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// readMaui follows the table "From Maui" in docs/import.md.
func (im *importer) readMaui(path, text string) {
	m := &maui{importer: im, path: path}
	m.parse(text)
	m.placement()
	m.limits()
	m.priorities()
	m.generics()
	m.roles()
	m.reportRest()
}

func (m *maui) setServer(s *setting, name, value string) { m.set(s.at, api.Server, "", name, value) }

// option is what one of a parameter's values becomes. With a caveat it is only the nearest; without a value it needs no
// setting.
type option struct{ words, value, caveat string }

// choose carries over a parameter that has a few values. The first option is Maui's default.
func (m *maui) choose(parameter, attribute string, options ...option) (chosen string) {
	fallback, _ := firstWord(options[0].words)
	s := m.take(parameter, fallback)
	i := slices.IndexFunc(options, func(o option) bool {
		return slices.Contains(strings.Fields(o.words), strings.ToUpper(strings.Trim(s.value, "[]")))
	})
	if i < 0 {
		m.remark(s, translate.Refused, "this value is not known; Maui's default of "+fallback+" is taken")
		i = 0
	} else if options[i].caveat != "" {
		m.remark(s, translate.Approximated, options[i].caveat)
	}
	if options[i].value != "" {
		m.setServer(s, attribute, options[i].value)
	}
	return options[i].value
}

func (m *maui) placement() {
	backfill := m.choose("BACKFILLPOLICY", config.AttrBackfill, option{"FIRSTFIT ON", "True", ""},
		option{"NONE OFF", "False", ""}, option{"BESTFIT GREEDY BESTTIMEFIT LAZY PREEMPT OPTIMISTIC", "True",
			"gaps are filled in order of priority, as by FIRSTFIT"})
	if depth := m.take("RESERVATIONDEPTH", "1"); depth.value == "0" {
		m.remark(depth, translate.Approximated, "at least one waiting job has a reservation")
		m.setServer(depth, config.AttrReservationDepth, "1")
	} else if depth.isGiven() || backfill == "True" {
		m.setServer(depth, config.AttrReservationDepth, depth.value)
	}
	m.choose("RESERVATIONPOLICY", "", option{words: "CURRENTHIGHEST"},
		option{"HIGHEST NEVER", "", "the jobs that are highest now have the reservations, as by CURRENTHIGHEST"})
	m.choose("NODEALLOCATIONPOLICY", config.AttrNodeAllocation,
		option{"LASTAVAILABLE", "first", "nodes are taken in the order of their creation"},
		option{"FIRSTAVAILABLE", "first", ""}, option{"MINRESOURCE", "pack", "it became pack, which goes by free cores"},
		option{"CPULOAD PROCESSORLOAD", "spread", "it became spread, which goes by free cores and not by load"},
		option{"PRIORITY FASTEST CONTIGUOUS MAXBALANCE LOCAL MINLOCAL MINGLOBAL FIRSTSET", "first",
			"it became first; the others are pack and spread"})
	m.choose("NODEACCESSPOLICY", config.AttrResourcesDefault+".naccesspolicy", option{words: "SHARED"},
		option{"SINGLEJOB DEDICATED", "singlejob", ""}, option{"SINGLETASK SINGLEUSER UNIQUEUSER", "singlejob",
			"it became singlejob, so a node runs one job at a time; unset it to share nodes"})
	m.choose("JOBNODEMATCHPOLICY", config.AttrNodePacking, option{"NONE", "True", ""}, option{"EXACTNODE", "False", ""},
		option{"EXACTPROC", "True", "a node may have more cores than a job's ppn"})
}

// limits keeps a limit of Torque's own where that is lower, since both held.
func (m *maui) limits() {
	torque := m.config
	for _, s := range m.each("USERCFG", "MAXJOB") {
		m.limitEveryone(s, config.AttrMaxUserRun, torque.Server.MaxUserRun)
	}
	for _, s := range m.each("GROUPCFG", "MAXJOB") {
		m.limitEveryone(s, config.AttrMaxGroupRun, torque.Server.MaxGroupRun)
	}
	for _, s := range m.each("CLASSCFG", "MAXJOB") {
		for _, queue := range m.queuesOf(s) {
			m.limit(s, api.Queue, queue, config.AttrMaxRunning, torque.Queue(queue).MaxRunning)
		}
	}
	for _, s := range m.each("CLASSCFG", "MAXJOBPERUSER", "MAXJOB[USER]") {
		for _, queue := range m.queuesOf(s) {
			m.limit(s, api.Queue, queue, config.AttrMaxUserRun, torque.Queue(queue).MaxUserRun)
		}
	}
}

func (m *maui) limitEveryone(s *setting, name string, torque config.Optional[int]) {
	if !s.isDefault() {
		m.remark(s, translate.Ignored, "a limit holds for all alike; use a queue with an access list and its own "+name)
		return
	}
	m.limit(s, api.Server, "", name, torque)
}

func (m *maui) limit(s *setting, kind api.Kind, object, name string, torque config.Optional[int]) {
	value := s.value
	if _, hard, hasSoft := strings.Cut(value, ","); hasSoft {
		value = hard
		m.remark(s, translate.Approximated, "there are no soft limits; the hard one is taken")
	}
	if n, err := strconv.Atoi(value); err == nil && torque.Value > 0 && (n <= 0 || n > torque.Value) {
		m.remark(s, translate.Ignored, "Torque's own "+name+" is lower, and is kept")
		return
	}
	m.set(s.at, kind, object, name, value)
}

func (m *maui) queuesOf(s *setting) (names []string) {
	for _, q := range m.config.Queues {
		if q.Type == config.Execution && (s.isDefault() || q.Name == s.index) {
			names = append(names, q.Name)
		}
	}
	if names == nil {
		m.remark(s, translate.Ignored, "the dump has no such execution queue")
	}
	return names
}

func (m *maui) generics() {
	for _, s := range m.each("NODECFG", "GRES") {
		for entry := range strings.FieldsFuncSeq(s.value, func(r rune) bool { return r == ',' || r == '+' }) {
			if strings.EqualFold(s.index, "GLOBAL") {
				m.add(s.at, api.Server, "", config.AttrFloatingGres, entry)
				continue
			}
			for _, node := range m.nodesOf(s) {
				m.add(s.at, api.Node, node, config.AttrGres, entry)
			}
		}
	}
	for _, s := range m.each("NODECFG", "FEATURES") {
		for _, node := range m.nodesOf(s) {
			m.add(s.at, api.Node, node, config.AttrProperties, strings.ReplaceAll(s.value, ":", ","))
		}
	}
}

func (m *maui) nodesOf(s *setting) (names []string) {
	for _, n := range m.config.Nodes {
		if short, _, _ := strings.Cut(n.Name, "."); s.isDefault() || n.Name == s.index || short == s.index {
			names = append(names, n.Name)
		}
	}
	if names == nil {
		m.remark(s, translate.Ignored, "neither the nodes file nor a dump has such a node")
	}
	return names
}

// roles gives rights on the scheduler's host alone: Maui names no host, and any host would be more than it gave.
func (m *maui) roles() {
	host := m.take("SERVERHOST", "").value
	for _, s := range m.each("SCHEDCFG", "SERVER") {
		host, _, _ = strings.Cut(s.value, ":")
	}
	for _, s := range m.settings {
		level := strings.TrimPrefix(s.name, "ADMIN")
		if s.name == "ADMINCFG" && s.attribute == "USERS" {
			level = s.index
		}
		role := map[string]string{"1": config.AttrManagers, "2": config.AttrOperators}[level]
		if role == "" {
			continue
		}
		s.taken = true
		users := strings.Fields(strings.ReplaceAll(s.value, ",", " "))
		if host == "" || strings.ContainsAny(s.value+host, "*@") || strings.Contains(host, ",") ||
			slices.Contains(users, "ALL") {
			m.remark(s, translate.Refused, "it takes users by name, and a SERVERHOST; add each to "+role+" as user@host")
			continue
		}
		for _, user := range users {
			m.add(s.at, api.Server, "", role, user+"@"+host)
		}
		m.remark(s, translate.Approximated,
			"they became "+role+" of the whole server, from "+host+"; change the host if the new one has another name")
	}
}
