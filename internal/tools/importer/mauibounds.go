package importer

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

// jobBounds carries over what one job may ask for.
func (m *maui) jobBounds() {
	for _, b := range []struct {
		resource                string
		measure                 quota.Measure
		most, least, systemWide string
	}{
		{"walltime", quota.Seconds, "MAX.WCLIMIT", "MIN.WCLIMIT", systemMaxWalltime},
		{"procct", quota.Cores, "MAX.PROC MAX.PROCS MAXPROCPERJOB", "MIN.PROC MIN.PROCS MINPROC", "SYSTEMMAXPROCPERJOB"},
		{"nodect", quota.Nodes, "MAX.NODE MAX.NODES MAXNODEPERJOB", "MIN.NODE MIN.NODES", "SYSTEMMAXNODEPERJOB"},
	} {
		most, least := config.AttrResourcesMax+"."+b.resource, config.AttrResourcesMin+"."+b.resource
		for _, s := range m.each(allParties, b.most) {
			m.bound(s, m.subjects(s), most, b.measure)
		}
		for _, s := range m.each("CLASSCFG", b.least) {
			m.bound(s, m.subjects(s), least, b.measure)
		}
		for _, s := range m.given(b.systemWide) {
			m.bound(s, m.withLaxerQueues(s, most, b.measure), most, b.measure)
		}
	}
	for _, s := range m.each("CLASSCFG SYSCFG", "DEFAULT.WCLIMIT") {
		m.setDefaultWalltime(s, m.subjects(s))
	}
	for _, s := range m.given("SYSTEMDEFAULTJOBWALLTIME") {
		m.setDefaultWalltime(s, []object{theServer})
	}
	for _, s := range slices.Concat(m.each("CLASSCFG SYSCFG", "MAX.WCLIMIT"), m.given(systemMaxWalltime)) {
		m.closeWalltimeGap(s)
	}
}

const (
	maxWalltime       = config.AttrResourcesMax + ".walltime"
	defaultWalltime   = config.AttrResourcesDefault + ".walltime"
	systemMaxWalltime = "SYSTEMMAXJOBWALLTIME SYSTEMMAXJOBTIME"
)

// closeWalltimeGap makes a maximum the default where none is below it. A job without a walltime would escape it here.
func (m *maui) closeWalltimeGap(s *setting) {
	objects := []object{theServer}
	if s.name == "CLASSCFG" {
		objects = m.subjects(s)
	}
	for _, o := range objects {
		own := attributesIn(m.config, o)
		most, isBounded := secondsIn(own.Get(maxWalltime))
		inherited, isInherited := secondsIn(m.config.Server.Defaults.Get("walltime"))
		if isBounded && own.Get(defaultWalltime) == "" && (!isInherited || inherited > most) {
			m.put(s, o, defaultWalltime, own.Get(maxWalltime))
		}
	}
}

// withLaxerQueues returns the server, and the queues whose own maximum would take the place of a lower one there.
func (m *maui) withLaxerQueues(s *setting, attribute string, measure quota.Measure) []object {
	objects := []object{theServer}
	most, _ := mauiAmount(measure, s.value)
	for _, q := range m.config.Queues {
		if own, isSet := mauiAmount(measure, q.Describe(nil).Get(attribute)); isSet && own > most {
			objects = append(objects, object{api.Queue, q.Name})
		}
	}
	return objects
}

// bound keeps a bound of Torque's own where that is tighter, since both held.
func (m *maui) bound(s *setting, objects []object, attribute string, measure quota.Measure) {
	amount, ok := mauiAmount(measure, s.value)
	if !ok {
		m.remark(s, translate.Refused, "it is not a whole number or a time")
		return
	}
	isMaximum := strings.HasPrefix(attribute, config.AttrResourcesMax)
	for _, o := range objects {
		torque, isSet := mauiAmount(measure, attributesIn(m.torque, o).Get(attribute))
		hasDefault := attributesIn(m.config, object{o.kind, backends.Default}).Get(attribute) != ""
		switch {
		case amount == 0:
		case isSet && amount != torque && (amount > torque) == isMaximum:
			m.remark(s, unneeded, "Torque's own "+attribute+" is tighter, and is kept")
		case amount != noLimit:
			m.put(s, o, attribute, strconv.FormatInt(amount, 10))
		case isMaximum && hasDefault && o.kind != api.Server:
			m.put(s, o, attribute, strconv.Itoa(math.MaxInt32))
		case o.kind == api.Queue && attributesIn(m.config, o).Get(attribute) != "":
			m.remark(s, translate.Ignored, "queue "+o.name+" keeps its "+attribute+"; unset that")
		}
	}
}

func (m *maui) setDefaultWalltime(s *setting, objects []object) {
	seconds, ok := secondsIn(s.value)
	for _, o := range objects {
		switch {
		case !ok:
			m.remark(s, translate.Refused, notATime)
		case attributesIn(m.torque, o).Get(defaultWalltime) != "":
			m.remark(s, unneeded, "Torque's own "+defaultWalltime+" came first, and is kept")
		case seconds > 0:
			m.put(s, o, defaultWalltime, strconv.FormatInt(seconds, 10))
		}
	}
}
