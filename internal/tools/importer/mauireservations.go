package importer

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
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

func (r *standing) count(attribute string) int {
	s := r.last(attribute)
	n, err := strconv.ParseUint(cmp.Or(s.value, "0"), 10, 24)
	if err != nil {
		r.drop(s, translate.Refused, "it is not a whole number")
	}
	return int(n)
}

// coresPerTask is zero for a whole node.
func (r *standing) coresPerTask() int {
	s := r.last("RESOURCES")
	cores := int64(-1)
	if s.isGiven() {
		cores = 0
	}
	for entry := range strings.FieldsFuncSeq(s.word(), func(r rune) bool { return strings.ContainsRune(";,+ ", r) }) {
		name, amount, _ := strings.Cut(strings.Replace(entry, "=", ":", 1), ":")
		if isAmong(name, "PROC PROCS") {
			cores, _ = strconv.ParseInt(strings.Replace(strings.Trim(amount, "[]"), "ALL", "-1", 1), 10, 24)
		} else {
			r.note(s.at, translate.Ignored, s.key+entry, "a reservation keeps only cores")
		}
	}
	if cores == 0 {
		r.drop(s, translate.Refused, "give the cores of a task as PROCS:NUMBER")
	}
	return int(max(cores, 0))
}

// parts returns the attributes that choose the nodes. Where tasks do not fill all alike, each share is a reservation.
func (r *standing) parts() [][]api.Change {
	list, partition, features := r.last("HOSTLIST"), r.last("PARTITION"), r.last("NODEFEATURES FEATURES")
	tasks, perNode, cores := r.count("TASKCOUNT"), r.count("TPN"), r.coresPerTask()
	properties := slices.DeleteFunc(features.list(), func(name string) bool { return name == "NONE" })
	if !list.isGiven() && tasks == 0 && !r.dropped {
		r.drop(r.own[0], translate.Refused, "without a HOSTLIST or a TASKCOUNT, Maui reserved nothing")
	}
	hosts := r.hosts(list, partition)
	lists := inLines(hosts)
	var choice []api.Change
	if len(properties) > 0 {
		choice = append(choice, assignment(config.AttrProperties, strings.Join(properties, ",")))
	}
	switch {
	case r.dropped:
		return nil
	case cores == 0 && tasks == 0:
	case cores == 0:
		// One count cannot span several lists, so it chooses from the first, which is the longest.
		lists = lists[:min(len(lists), 1)]
		choice = append(choice, assignment(config.AttrNodeCount, strconv.Itoa(tasks)))
	case !r.isUnknown(api.Node):
		return r.spread(hosts, properties, tasks, perNode, cores)
	case tasks == 1 || (tasks > 0 && len(hosts) == 1):
		choice = append(choice,
			assignment(config.AttrNodeCount, "1"), assignment(config.AttrCoresPerNode, strconv.Itoa(tasks*cores)))
	default:
		r.drop(r.last("RESOURCES"), translate.Refused, needsNodes)
		return nil
	}
	if hosts == nil {
		return [][]api.Change{choice}
	}
	return onHosts(lists, choice)
}

func onHosts(lists []string, choice []api.Change) (parts [][]api.Change) {
	for _, list := range lists {
		parts = append(parts, slices.Concat([]api.Change{assignment(config.AttrHosts, list)}, choice))
	}
	return parts
}

// hosts returns nil for all nodes.
func (r *standing) hosts(list, partition *setting) (hosts []string) {
	if list.isGiven() && list.word() != "ALL" {
		hosts = r.hostsIn(list)
		r.dropped = r.dropped || hosts == nil
	}
	if !partition.isGiven() || partition.word() == "ALL" || r.dropped {
		return hosts
	}
	var inside []string
	for _, n := range r.config.Nodes {
		isListed := hosts == nil || slices.Contains(hosts, n.Name)
		if isListed && n.Name != everyName && cmp.Or(n.Partition, backends.Default) == partition.value {
			inside = append(inside, n.Name)
		}
	}
	if inside == nil {
		r.drop(partition, translate.Refused, "none of its nodes is known to be in this partition")
	}
	return inside
}

// spread fills the last nodes with tasks, and if it can, ones that no reservation names.
func (r *standing) spread(hosts, properties []string, tasks, perNode, cores int) (parts [][]api.Change) {
	var free, named []*config.Node
	for _, n := range slices.Backward(r.config.Nodes) {
		lacks := func(property string) bool { return !slices.Contains(n.Properties, property) }
		names := func(other *config.Reservation) bool { return slices.Contains(other.Hosts, n.Name) }
		switch {
		case (hosts != nil && !slices.Contains(hosts, n.Name)) || slices.ContainsFunc(properties, lacks):
		case n.Offline || slices.ContainsFunc(r.config.Reservations, names):
			named = append(named, n)
		default:
			free = append(free, n)
		}
	}
	// A node that is taken whole has the share 0.
	byShare, placed := map[int][]string{}, 0
	for _, n := range append(free, named...) {
		fit := n.Cores.Value / cores
		fit = min(fit, cmp.Or(perNode, fit))
		if tasks > 0 {
			fit = min(fit, tasks-placed)
		}
		if fit > 0 {
			share := fit * cores % n.Cores.Value
			byShare[share], placed = append(byShare[share], n.Name), placed+fit
		}
	}
	for _, share := range slices.Sorted(maps.Keys(byShare)) {
		slices.Reverse(byShare[share])
		var choice []api.Change
		if share > 0 {
			choice = append(choice, assignment(config.AttrCoresPerNode, strconv.Itoa(share)))
		}
		parts = append(parts, onHosts(inLines(byShare[share]), choice)...)
	}
	if parts == nil {
		r.drop(r.last("RESOURCES"), translate.Refused, "none of its nodes has so many cores")
	}
	return parts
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
