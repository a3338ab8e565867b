package importer

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/translate"
)

// weight is the product of one of Maui's weights and that of its component.
type weight struct {
	attribute string
	value     float64
	from      *setting
}

func (m *maui) weigh(attribute, names string, fallback, component float64) weight {
	value, s := m.number(names, fallback)
	return weight{attribute, value * component, s}
}

func (m *maui) priorities() {
	for _, s := range m.each("CLASSCFG", "PRIORITY") {
		for _, queue := range m.queuesOf(s) {
			m.set(s.at, api.Queue, queue, config.AttrPriority, s.value)
		}
	}
	service, _ := m.number("SERVICEWEIGHT SERVWEIGHT", 1)
	credentials, _ := m.number("CREDWEIGHT", 1)
	resources, _ := m.number("RESWEIGHT RESOURCEWEIGHT", 1)
	wait := m.weigh(config.AttrWaitWeight, "QUEUETIMEWEIGHT", 1, service)
	queue := m.weigh(config.AttrQueuePriorityWeight, "CLASSWEIGHT", 0, credentials)
	if queue.value == 0 &&
		slices.ContainsFunc(m.config.Queues, func(q *config.Queue) bool { return q.Priority.Value != 0 }) {
		m.remark(queue.from, translate.Exact,
			"the queues' priorities count for nothing, as before; set queue_priority_weight if they should")
	}
	m.setWeights(append([]weight{
		wait,
		queue,
		m.weigh(config.AttrJobPriorityWeight, "USERPRIOWEIGHT", 0, service),
		m.weigh(config.AttrSizeWeight, "PROCWEIGHT", 0, resources),
	}, m.fairShare()...))
}

// setWeights scales all weights alike if one is too large, which leaves the order of jobs as it was.
func (m *maui) setWeights(weights []weight) {
	largest := slices.MaxFunc(weights, func(a, b weight) int { return cmp.Compare(math.Abs(a.value), math.Abs(b.value)) })
	divisor := 1.0
	for math.Abs(largest.value)/divisor > config.MaxWeight {
		divisor *= 10
	}
	if divisor > 1 {
		m.remark(largest.from, translate.Exact,
			"all weights are divided by "+config.FormatDecimal(divisor)+" to fit, which keeps the order of jobs")
	}
	for _, w := range weights {
		value := w.value / divisor
		switch {
		case w.attribute == config.AttrWaitWeight && value < config.MinWaitWeight:
			value = config.MinWaitWeight
			m.remark(w.from, translate.Approximated, "waiting always counts, so wait_weight is "+config.FormatDecimal(value))
		case w.attribute != config.AttrSizeWeight && value < 0:
			value = 0
			m.remark(w.from, translate.Ignored, w.attribute+" cannot be below zero, and is 0")
		}
		m.setServer(w.from, w.attribute, config.FormatDecimal(value))
	}
}

// fairShare returns the weights. With fair share off, only what the file gives is set, so that turning it on does
// something.
func (m *maui) fairShare() (weights []weight) {
	on := m.choose("FSPOLICY", config.AttrFairshare, option{"NONE OFF", "False", ""},
		option{"DEDICATEDPS PSDEDICATED", "True", ""},
		option{"DEDICATEDPES PESDEDICATED UTILIZEDPS PSUTILIZED DEDICATEDPS% DEDICATEDPES% UTILIZEDPS% ON", "True",
			"use is cores times walltime, and counts as its distance from the target, as by DEDICATEDPS"}) == "True"
	if s := m.take("FSINTERVAL", "12:00:00"); on || s.isGiven() {
		m.setInterval(s)
	}
	if s := m.take("FSDEPTH", "8"); on || s.isGiven() {
		m.setServer(s, config.AttrFairshareDepth, s.value)
	}
	if s := m.take("FSDECAY", "1"); on || s.isGiven() {
		m.setServer(s, config.AttrFairshareDecay, s.value)
	}
	component, _ := m.number("FSWEIGHT", 1)
	for _, kind := range []string{"user", "group", "account"} {
		upper := strings.ToUpper(kind)
		w := m.weigh("fairshare_"+kind+"_weight", "FS"+upper+"WEIGHT "+upper[:1]+"FSWEIGHT", 0, component)
		if hasDefault := m.targets(kind); on && w.value > 0 && !hasDefault {
			m.remark(w.from, translate.Approximated,
				"Maui passed over each "+kind+" without an FSTARGET; here its target is 0, so its use costs it priority")
		}
		if on || w.from.isGiven() {
			weights = append(weights, w)
		}
	}
	return weights
}

// setInterval reads [[[DD:]HH:]MM:]SS.
func (m *maui) setInterval(s *setting) {
	seconds, ok := translate.Amount("walltime", s.value)
	if !ok {
		m.remark(s, translate.Refused, "it is not a time; set fairshare_interval")
		return
	}
	given := time.Duration(seconds) * time.Second
	interval := min(max(given.Round(fairshare.Grain), fairshare.Grain), fairshare.MaxWindow)
	if interval != given {
		m.remark(s, translate.Approximated,
			"an interval is whole hours, up to 180 days, so it became "+translate.FormatTime(interval))
	}
	m.setServer(s, config.AttrFairshareInterval, translate.FormatTime(interval))
}

// targets lowers each target by DEFAULT's. Here the rest have the target 0, and only differences count.
func (m *maui) targets(kind string) (hasDefault bool) {
	base := 0.0
	for _, s := range m.each(strings.ToUpper(kind)+"CFG", "FSTARGET") {
		digits := strings.TrimRight(s.value, "+-^%")
		percent, err := strconv.ParseFloat(digits, 64)
		if err != nil || !(percent >= 0 && percent <= 100) || strings.Contains(s.index, ",") {
			m.remark(s, translate.Refused, "give one "+kind+" a percentage from 0 to 100")
			continue
		}
		if digits != s.value {
			m.remark(s, translate.Approximated, "there are no floors, ceilings or caps; it became a plain target")
		}
		if s.isDefault() {
			base, hasDefault = percent, percent > 0
			m.remark(s, translate.Exact,
				"the default target is 0 here, so the named ones are lowered by as much, which keeps the order of jobs")
			continue
		}
		if percent < base {
			m.remark(s, translate.Approximated, "a target cannot be below the default one, and became the same")
		}
		lowered := math.Round(max(percent-base, 0)*1e6) / 1e6
		m.add(s.at, api.Server, "", config.AttrFairshareTargets, kind+":"+s.index+":"+config.FormatDecimal(lowered))
	}
	return hasDefault
}
