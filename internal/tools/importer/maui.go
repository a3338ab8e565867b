package importer

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// maui is maui.cfg or moab.cfg being imported.
type maui struct {
	*importer
	path     string
	settings []*setting
	// torque is what the old server's own files define.
	torque *config.Config
	// nodeNames has each node under its whole name and its short one, in lower case.
	nodeNames map[string]string
}

// readMaui follows docs/maui.md.
func (im *importer) readMaui(path, text string) {
	m := &maui{importer: im, path: path, torque: im.config, nodeNames: map[string]string{}}
	m.parse(path, text)
	m.modernize()
	m.borrow()
	m.placement()
	m.generics()
	m.nodeSets()
	m.partitions()
	m.classes()
	m.qualitiesOfService()
	m.flags()
	m.limits()
	m.jobBounds()
	m.priorities()
	m.shieldFromDefaultQOS()
	m.reservations()
	m.roles()
	m.giveBack()
	m.reportRest()
}

// isMoab goes by the file's name, or by parameters that Maui's files do not have.
func (m *maui) isMoab() bool {
	return strings.HasPrefix(strings.ToLower(filepath.Base(m.path)), "moab") ||
		slices.ContainsFunc(m.settings, func(s *setting) bool { return s.name == "ADMINCFG" || s.name == "SCHEDCFG" })
}

func (m *maui) setServer(s *setting, name, value string) { m.put(s, theServer, name, value) }

// option is what one of a parameter's values becomes. With a caveat it is only the nearest; without a value it needs no
// setting.
type option struct{ words, value, caveat string }

// choose carries over a parameter that has a few values. The first option is Maui's default.
func (m *maui) choose(parameter, attribute string, options ...option) (chosen string) {
	fallback, _ := firstWord(options[0].words)
	s := m.take(parameter, fallback)
	chosen = m.pick(s, options)
	if chosen != "" {
		m.setServer(s, attribute, chosen)
	}
	return chosen
}

func (m *maui) pick(s *setting, options []option) string {
	i := slices.IndexFunc(options, func(o option) bool { return isAmong(s.word(), o.words) })
	if i < 0 {
		fallback, _ := firstWord(options[0].words)
		m.remark(s, translate.Refused, "this value is not known; Maui's default of "+fallback+" is taken")
		i = 0
	} else if options[i].caveat != "" {
		m.remark(s, translate.Approximated, options[i].caveat)
	}
	return options[i].value
}

var accessPolicies = []option{
	{words: "SHARED"}, {"SINGLEJOB DEDICATED", "singlejob", ""},
	{"SINGLETASK SINGLEUSER UNIQUEUSER", "singlejob",
		"it became singlejob, so a node runs one job at a time; unset it to share nodes"},
}

func (m *maui) placement() {
	backfill := m.choose("BACKFILLPOLICY BACKFILLTYPE", config.AttrBackfill, option{"FIRSTFIT ON", "True", ""},
		option{"NONE OFF", "False", ""}, option{"BESTFIT GREEDY BESTTIMEFIT LAZY PREEMPT OPTIMISTIC", "True",
			"gaps are filled in order of priority, as by FIRSTFIT"})
	if depth := m.take("RESERVATIONDEPTH", "1"); backfill == "False" {
		if depth.isGiven() {
			m.remark(depth, unneeded, "without backfill, jobs start strictly in order")
		}
	} else if depth.value == "0" {
		m.remark(depth, translate.Approximated, "at least one waiting job has a reservation")
		m.setServer(depth, config.AttrReservationDepth, "1")
	} else {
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
	m.choose("NODEACCESSPOLICY", config.AttrResourcesDefault+".naccesspolicy", accessPolicies...)
	m.choose("JOBNODEMATCHPOLICY", config.AttrNodePacking, option{"NONE", "True", ""}, option{"EXACTNODE", "False", ""},
		option{"EXACTPROC", "True", "a node may have more cores than a job's ppn"})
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
		if level == "3" {
			m.readers(s)
		}
		if s.name == "ADMINCFG" && level == "5" {
			s.taken = true // All users have this level.
		}
		role := map[string]string{"1": config.AttrManagers, "2": config.AttrOperators}[level]
		if role == "" {
			continue
		}
		s.taken = true
		users := s.list()
		if host == "" && s.value == "root" {
			m.remark(s, unneeded, "whoever runs the server manages it")
			continue
		}
		if host == "" || strings.ContainsAny(s.value+host, "*@") || strings.Contains(host, ",") ||
			slices.Contains(users, "ALL") {
			m.remark(s, translate.Refused, "it takes users by name, and a SERVERHOST; add each to "+role+" as user@host")
			continue
		}
		for _, user := range users {
			m.extend(s, theServer, role, user+"@"+host)
		}
		m.remark(s, translate.Exact,
			"they became "+role+" of the whole server, from "+host+"; change the host if the new one has another name")
	}
}

// readers carries over who may look at everybody's jobs.
func (m *maui) readers(s *setting) {
	s.taken = true
	switch {
	case slices.ContainsFunc(s.list(), func(user string) bool { return strings.EqualFold(user, "ALL") }):
		m.setServer(s, "query_other_jobs", "True")
	case m.torque.Server.QueryOtherJobs.Value:
		m.remark(s, unneeded, "query_other_jobs lets everyone see all jobs")
	default:
		m.remark(s, translate.Ignored, "no role only reads; make them operators, or set query_other_jobs for everyone")
	}
}
