package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// standing is one SRCFG being imported.
type standing struct {
	*maui
	name    string
	own     []*setting
	changes []api.Change
	// dropped is set if the reservation must not be made. What is left of it could take more than it did.
	dropped bool
}

func (m *maui) reservations() {
	var all []*standing
	for _, s := range m.settings {
		if s.name != "SRCFG" {
			continue
		}
		i := slices.IndexFunc(all, func(r *standing) bool { return r.name == s.index })
		if i < 0 {
			i, all = len(all), append(all, &standing{maui: m, name: s.index})
		}
		all[i].own = append(all[i].own, s)
	}
	// Those that may choose among their hosts come last, and leave the others' nodes alone.
	slices.SortStableFunc(all, func(a, b *standing) int { return len(a.all("TASKCOUNT")) - len(b.all("TASKCOUNT")) })
	for _, r := range all {
		r.checkKind()
		r.timetable()
		r.access()
		for i, part := range r.parts() {
			r.make(i, part)
		}
	}
}

func (r *standing) all(attributes string) (settings []*setting) {
	for _, s := range r.own {
		if isAmong(s.attribute, attributes) {
			s.taken, settings = true, append(settings, s)
		}
	}
	return settings
}

// last returns a setting at no line, and without a value, for an attribute that is not given.
func (r *standing) last(attributes string) *setting {
	settings := slices.Concat([]*setting{{}}, r.all(attributes))
	return settings[len(settings)-1]
}

func (r *standing) drop(s *setting, level translate.Level, reason string) {
	r.remark(s, level, reason+"; the reservation is not made")
	r.dropped = true
}

func assignment(name, value string) api.Change {
	return api.Change{Name: name, Operator: "=", Value: value}
}

func (r *standing) assign(name, value string) { r.changes = append(r.changes, assignment(name, value)) }

func (r *standing) checkKind() {
	if s := r.last("DISABLE"); s.isTrue() {
		r.drop(s, unneeded, "it was switched off")
	}
	if s := r.last("ROLLBACKOFFSET"); s.isGiven() {
		r.drop(s, translate.Ignored, "a reservation does not move ahead with the time")
	}
	for _, s := range r.all("FLAGS") {
		for _, flag := range s.list() {
			switch flag = strings.ToUpper(flag); {
			case flag == "BYNAME":
				r.assign(config.AttrByName, "True")
			case !isAmong(flag, "STANDINGRES SPACEFLEX DEDICATEDRESOURCE DEDICATEDNODE FORCE IGNSTATE IGNJOBRSV IGNRSV"):
				r.note(s.at, translate.Ignored, s.key+flag, "this flag has no counterpart, and is left out")
			}
		}
	}
}

func (r *standing) timetable() {
	period, days := r.last("PERIOD"), r.last("DAYS")
	opens, closes := r.offset("STARTTIME"), r.offset("ENDTIME")
	from, until := r.offset("WSTARTTIME"), r.offset("WENDTIME")
	names := cmp.Or(strings.Join(days.list(), ","), config.EveryDay)
	isDaily := isAmong(cmp.Or(period.word(), "DAY"), "DAY DAILY")
	switch isWeekly := isAmong(period.word(), "WEEK WEEKLY"); {
	case isAmong(period.word(), "INFINITY INFINITE"):
		names, opens, closes = config.EveryDay, 0, 0
	case !isDaily && !isWeekly:
		r.drop(period, translate.Refused, "give DAY, WEEK or INFINITY")
	case from+until > 0 && (isWeekly || opens+closes == 0):
		names, opens, closes = weekly(from, until)
	case isWeekly && (!days.isGiven() || max(opens, closes) > day):
		names, opens, closes = weekly(opens, closes)
	case from+until > 0:
		r.drop(period.or(r.own[0]), translate.Refused, "give the times either of the day or of the week")
	}
	r.assign(config.AttrDays, names)
	if opens > 0 {
		r.assign(config.AttrOpens, translate.FormatTime(opens))
	}
	if closes > 0 {
		r.assign(config.AttrCloses, translate.FormatTime(closes))
	}
}

func (s *setting) or(other *setting) *setting {
	if s.isGiven() {
		return s
	}
	return other
}

// weekly turns two times from the start of Sunday into the day of the first, and the times from the start of that.
func weekly(from, until time.Duration) (name string, opens, closes time.Duration) {
	if until <= from {
		until += week
	}
	return time.Weekday(from / day % 7).String(), from % day, until - from.Truncate(day)
}

// offset reads a time of the day or of the week, which may begin with the name of a day.
func (r *standing) offset(attribute string) time.Duration {
	s := r.last(attribute)
	value := cmp.Or(s.word(), "0")
	for d := range time.Weekday(7) {
		value = strings.Replace(value, strings.ToUpper(d.String()[:3])+":", strconv.Itoa(int(d))+":", 1)
	}
	seconds, ok := secondsIn(value)
	if !ok || seconds > int64(week/time.Second) {
		r.drop(s, translate.Refused, "it is not a time within a week; write [DD:]HH:MM:SS")
		return 0
	}
	if strings.Count(value, ":") == 1 {
		r.remark(s, translate.Exact, "these are minutes and seconds, as under Maui; write HH:MM:SS for hours")
	}
	return time.Duration(seconds) * time.Second
}

// access keeps only the required lists if there are any, since here one list is enough to admit a job.
func (r *standing) access() {
	var lists, required []api.Change
	var requiring *setting
	for _, kind := range [][2]string{
		{"USERLIST", config.AttrUsers}, {"GROUPLIST", config.AttrGroups}, {"ACCOUNTLIST", config.AttrAccounts},
		{"CLASSLIST", config.AttrQueues}, {"QOSLIST", config.AttrQOS}, {"MAXTIME TIMELIMIT", config.AttrMaxWalltime},
	} {
		for _, s := range r.all(kind[0]) {
			change, ok := r.admitted(s, kind[1])
			if !ok {
				continue
			}
			lists = append(lists, change)
			if strings.ContainsAny(s.value, "*&") {
				required, requiring = append(required, change), s
			}
		}
	}
	if logic := r.last("TIMELOGIC"); logic.word() == "AND" {
		requiring = logic
	}
	isOtherKind := func(c api.Change) bool { return c.Name != lists[0].Name }
	if requiring != nil && slices.ContainsFunc(lists, isOtherKind) {
		r.remark(requiring, translate.Ignored, "a job cannot be made to meet two conditions; one that is required admits it")
	}
	if required != nil {
		lists = required
	}
	r.changes = append(r.changes, lists...)
}

// admitted leaves out the marks of affinity, which said only where an admitted job would rather run.
func (r *standing) admitted(s *setting, attribute string) (api.Change, bool) {
	const marks = "+-=*&^"
	if attribute == config.AttrMaxWalltime {
		seconds, ok := secondsIn(strings.Trim(s.value, marks+"<"))
		if !ok {
			r.drop(s, translate.Refused, "give the longest walltime as [[[DD:]HH:]MM:]SS")
		}
		return assignment(attribute, strconv.FormatInt(seconds, 10)), seconds > 0
	}
	var names []string
	for _, entry := range s.list() {
		switch name := strings.Trim(entry, marks); {
		case strings.ContainsAny(name, "!~"):
			r.note(s.at, translate.Ignored, s.key+entry, "a reservation has no list of those that it keeps out")
		case name == "ALL":
			r.drop(s, translate.Ignored, "no list admits everybody")
		default:
			names = append(names, name)
		}
	}
	return api.Change{Name: attribute, Operator: "+=", Value: strings.Join(names, ",")}, names != nil
}

// make names the further parts NAME.1 and so on, for which a job's advres=NAME also stands.
func (r *standing) make(i int, nodes []api.Change) {
	d := &api.Directive{Command: api.Create, Kind: api.Reservation, Name: r.name, Changes: slices.Concat(nodes, r.changes)}
	if i > 0 {
		d.Name += "." + strconv.Itoa(i)
	}
	next, _, err := r.config.Apply(d, config.Owner, 0)
	if err != nil {
		r.note(r.own[0].at, translate.Refused, "SRCFG["+r.name+"]", pbs.WithHint(err)+"; the reservation is not made")
		return
	}
	r.config = next
}
