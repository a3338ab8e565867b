package mauicfg

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// reservation writes one that has an end and does not repeat as a comment, since maui.cfg has no place for it.
func (f file) reservation(r *backends.Reservation, attributes api.Attributes, allNodes int) {
	var s Settings
	name := "SRCFG[" + r.Name + "]"
	switch {
	case r.Repeat != nil:
		s = timetable(r.Repeat)
	case r.End.IsZero():
		s.add("PERIOD", "INFINITY")
	default:
		name = "# " + name
	}
	s.add("HOSTLIST", choose(len(r.Hosts) > 0, strings.Join(r.Hosts, ","), "ALL"))
	if r.Cores > 0 {
		// Without a count, Maui would fill the hosts with such tasks.
		s.add("RESOURCES", "PROCS:"+strconv.Itoa(r.Cores))
		s.add("TASKCOUNT", strconv.Itoa(cmp.Or(len(r.Hosts), allNodes)))
		s.add("TPN", "1")
	}
	s = append(s, AccessOf(attributes)...)
	s.add("FLAGS", choose(r.ByName, "BYNAME", ""))
	f.parameter(name, s.String())
	f.remark("reservation "+r.Name, attributes, config.AttrStart, config.AttrEnd, config.AttrTimeZone)
}

// AccessOf returns whom a reservation with these attributes admits.
func AccessOf(a api.Attributes) (s Settings) {
	lists := [...]string{config.AttrUsers, config.AttrGroups, config.AttrAccounts, config.AttrQueues, config.AttrQOS}
	for i, kind := range backends.PartyKinds {
		s.add(Word(kind)+"LIST", a.Get(lists[i]))
	}
	s.add("MAXTIME", a.Get(config.AttrMaxWalltime))
	return s
}

// timetable gives a period that goes past midnight an ENDTIME beyond 24 hours.
func timetable(t *backends.Timetable) (s Settings) {
	var days []string
	for d, opens := range t.Days {
		if opens {
			days = append(days, strings.ToUpper(time.Weekday(d).String()[:3]))
		}
	}
	s.add("PERIOD", "DAY")
	s.add("DAYS", choose(len(days) == len(t.Days), "ALL", strings.Join(days, ",")))
	s.add("STARTTIME", translate.FormatTime(t.Opens))
	s.add("ENDTIME", translate.FormatTime(t.Closes))
	return s
}
