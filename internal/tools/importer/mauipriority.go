package importer

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// partyWords begin the names of Maui's parameters for each kind of party.
var partyWords = []string{"USER", "GROUP", "ACCOUNT", "CLASS", "QOS"}

// weight is the product of one of Maui's weights, or of a cap on points, and the weight of its component.
type weight struct {
	on        object
	attribute string
	value     float64
	from      *setting
}

func (m *maui) weigh(attribute, names string, fallback, component float64) weight {
	value, s := m.number(names, fallback)
	return weight{theServer, attribute, value * component, s}
}

func (m *maui) priorities() {
	m.setWeights(slices.Concat(m.service(), m.credentials(), m.resources(), m.fairShare()))
	targets, _ := m.number("TARGETWEIGHT TARGWEIGHT", 1)
	aims := m.loseWeights(targets, "TARGETQUEUETIME", "TARGETXFACTOR")
	for _, s := range m.each("QOSCFG", "QTTARGET XFTARGET TARGETQT TARGETXF") {
		if !aims {
			m.remark(s, unneeded, "it had no weight")
		}
	}
	m.loseCap("TARGETCAP TARGCAP", false)
	usage, _ := m.number("USAGEWEIGHT", 1)
	m.loseWeights(usage, "CONSUMED", "REMAINING", "PERCENT", "USAGEEXECUTIONTIME")
	m.loseCap("USAGECAP", false)
	attributes, _ := m.number("ATTRWEIGHT", 1)
	m.loseWeights(attributes, "ATTRATTR", "ATTRSTATE")
	m.loseCap("ATTRCAP", false)
}

// loseWeights reports the parts of priority that have no counterpart, if they counted.
func (m *maui) loseWeights(component float64, parts ...string) (counted bool) {
	for _, part := range parts {
		if w := m.weigh("", part+"WEIGHT", 0, component); w.value != 0 {
			m.remark(w.from, translate.Ignored, "priority has no such part")
			counted = true
		}
		m.loseCap(part+"CAP", false)
	}
	return counted
}

// loseCap reports a cap that has no counterpart, if it was on something that counts here.
func (m *maui) loseCap(names string, counts bool) {
	if most, s := m.number(names, 0); most > 0 && counts {
		m.remark(s, translate.Ignored, "this part of priority has no cap")
	}
}

func anyCounts(weights []weight) bool {
	return slices.ContainsFunc(weights, func(w weight) bool { return w.value != 0 })
}

func (m *maui) service() []weight {
	component, _ := m.number("SERVICEWEIGHT SERVWEIGHT", 1)
	weights := []weight{
		m.weigh(config.AttrWaitWeight, "QUEUETIMEWEIGHT", 1, component),
		m.weigh(config.AttrExpansionWeight, "XFACTORWEIGHT", 0, component),
		m.weigh(config.AttrJobPriorityWeight, "USERPRIOWEIGHT", 0, component),
	}
	for _, own := range [][2]string{{"QTWEIGHT", config.AttrWaitWeight}, {"XFWEIGHT", config.AttrExpansionWeight}} {
		for _, s := range m.each("QOSCFG", own[0]) {
			for _, qos := range m.subjects(s) {
				weights = append(weights, weight{qos, own[1], m.numberOf(s, 0) * component, s})
			}
		}
	}
	for _, own := range [][2]string{{"QUEUETIMECAP", config.AttrWaitCap}, {"XFACTORCAP", config.AttrExpansionCap}} {
		if most, s := m.number(own[0], 0); s.isGiven() {
			m.setServer(s, own[1], config.FormatDecimal(max(most, 0)))
		}
	}
	expands := func(w weight) bool { return w.attribute == config.AttrExpansionWeight && w.value != 0 }
	if s := m.take("XFMINWCLIMIT", "120"); s.value != "-1" && (s.isGiven() || slices.ContainsFunc(weights, expands)) {
		m.setServer(s, config.AttrExpansionMinWalltime, s.value)
	}
	m.loseWeights(component, "BYPASS", "SPVIOLATION")
	m.loseCap("SERVICECAP SERVICEWCAP SERVCAP", anyCounts(weights))
	return weights
}

func (m *maui) credentials() (weights []weight) {
	component, _ := m.number("CREDWEIGHT DIRECTSPECWEIGHT", 1)
	for _, word := range partyWords {
		kind := kindNamed(word)
		w := m.weigh(config.PriorityWeightAttr(kind), word+"WEIGHT", 0, component)
		hasPriorities := m.partyPriorities(m.each(word+"CFG", "PRIORITY"))
		if kind == api.Queue {
			hasPriorities = slices.ContainsFunc(m.config.Queues, func(q *config.Queue) bool { return q.Priority.Value != 0 })
		}
		if w.value == 0 && hasPriorities {
			m.remark(w.from, translate.Exact,
				"a "+string(kind)+"'s Priority counts for nothing, as before; set "+w.attribute+" if it should")
		}
		m.loseCap(word+"CAP", w.value != 0)
		weights = append(weights, w)
	}
	m.loseCap("CREDCAP", anyCounts(weights))
	return weights
}

// partyPriorities follows Maui, which gave DEFAULT's priority to all whose own was 0, but to no QOS.
func (m *maui) partyPriorities(settings []*setting) (given bool) {
	for _, s := range settings {
		if s.value == "0" && !s.isDefault() && settings[0].isDefault() && s.name != "QOSCFG" {
			continue
		}
		for _, o := range m.subjects(s) {
			if torque := attributesIn(m.torque, o).Get(config.AttrPriority); !s.isDefault() || cmp.Or(torque, "0") == "0" {
				m.put(s, o, config.AttrPriority, s.value)
			}
		}
	}
	return len(settings) > 0
}

func (m *maui) resources() (weights []weight) {
	component, _ := m.number("RESWEIGHT RESOURCEWEIGHT", 1)
	for _, part := range [][2]string{
		{"PROC", config.AttrSizeWeight}, {"NODE", config.AttrNodeWeight}, {"MEM", config.AttrMemoryWeight},
		{"WALLTIME", config.AttrWalltimeWeight}, {"PS", config.AttrCoreSecondWeight},
	} {
		w := m.weigh(part[1], part[0]+"WEIGHT", 0, component)
		m.loseCap(part[0]+"CAP", w.value != 0)
		weights = append(weights, w)
	}
	equivalents := m.weigh("", "PEWEIGHT", 0, component)
	if equivalents.value != 0 {
		m.remark(equivalents.from, translate.Approximated, "it is added to size_weight, in which memory does not count")
		weights[0].value += equivalents.value
	}
	m.loseCap("PECAP", equivalents.value != 0)
	m.loseWeights(component, "SWAP", "DISK", "UPROC", "UJOB")
	if component < 0 {
		m.loseCap("RESCAP RESOURCECAP", anyCounts(weights))
	} else if most := m.weigh(config.AttrSizeCap, "RESCAP RESOURCECAP", 0, component); most.value > 0 {
		weights = append(weights, most)
	}
	return weights
}

// setWeights scales all weights alike if one is too large, which leaves the order of jobs as it was.
func (m *maui) setWeights(weights []weight) {
	size := func(w weight) float64 {
		if strings.HasSuffix(w.attribute, "_cap") {
			return 0
		}
		return math.Abs(w.value)
	}
	largest := slices.MaxFunc(weights, func(a, b weight) int { return cmp.Compare(size(a), size(b)) })
	divisor := 1.0
	for size(largest)/divisor > config.MaxWeight {
		divisor *= 10
	}
	if divisor > 1 {
		m.remark(largest.from, translate.Exact,
			"all weights are divided by "+config.FormatDecimal(divisor)+" to fit, which keeps the order of jobs")
	}
	signed := []string{
		config.AttrSizeWeight, config.AttrNodeWeight, config.AttrMemoryWeight, config.AttrWalltimeWeight,
		config.AttrCoreSecondWeight,
	}
	for _, w := range weights {
		value := w.value/divisor + 0 // The sum is never minus zero.
		if value < 0 && !slices.Contains(signed, w.attribute) {
			value = 0
			m.remark(w.from, translate.Ignored, w.attribute+" cannot be below zero")
		}
		if w.on == theServer && w.attribute == config.AttrWaitWeight && value < config.MinWaitWeight {
			value = config.MinWaitWeight
			m.remark(w.from, translate.Approximated, "waiting always counts, so wait_weight is "+config.FormatDecimal(value))
		}
		m.put(w.from, w.on, w.attribute, config.FormatDecimal(value))
	}
}
