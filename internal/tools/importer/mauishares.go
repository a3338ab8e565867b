package importer

import (
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/translate"
)

// fairShare returns the weights. With fair share off, only what the file gives is set, so that turning it on does
// something.
func (m *maui) fairShare() (weights []weight) {
	on := m.sharePolicy()
	if s := m.take("FSINTERVAL", "12:00:00"); on || s.isGiven() {
		m.setInterval(s)
	}
	if s := m.take("FSDEPTH", "8"); on || s.isGiven() {
		m.setServer(s, config.AttrFairshareDepth, s.value)
	}
	if s := m.take("FSDECAY", "1"); on || s.isGiven() {
		m.setServer(s, config.AttrFairshareDecay, s.value)
	}
	component, _ := m.number("FSWEIGHT FAIRSHAREWEIGHT", 1)
	for _, word := range partyWords {
		kind := backends.PartyKind(kindNamed(word))
		w := m.weigh(config.AttrFairshareWeight(kind), "FS"+word+"WEIGHT "+word[:1]+"FSWEIGHT", 0, component)
		if on || w.from.isGiven() {
			weights = append(weights, w)
		}
		m.loseCap("FS"+word+"CAP", on && w.value != 0)
		for _, s := range m.each(word+"CFG", "FSTARGET") {
			m.target(s)
		}
	}
	if most := m.weigh(config.AttrFairshareCap, "FSCAP", 0, component); most.value > 0 {
		weights = append(weights, most)
	}
	return weights
}

func (m *maui) sharePolicy() (on bool) {
	s := m.take("FSPOLICY", "NONE")
	plain := *s
	plain.value = strings.TrimRight(s.value, "% ")
	charge := m.pick(&plain, []option{
		{words: "NONE OFF"}, {"DEDICATEDPS PSDEDICATED ON", config.ChargeCores, ""},
		{"DEDICATEDPES PESDEDICATED", config.ChargeEquivalents, ""},
		{"UTILIZEDPS PSUTILIZED", config.ChargeCores, "a job is charged for the cores that it holds, busy or not"},
	})
	m.setServer(s, config.AttrFairshare, pbs.FormatBool(charge != ""))
	if charge != "" {
		m.setServer(s, config.AttrFairshareCharge, charge)
		m.setServer(s, config.AttrFairshareTargetsOnly, "True")
		m.setServer(s, config.AttrFairshareRelative, pbs.FormatBool(plain.value != s.value))
	}
	return charge != ""
}

// setInterval reads [[[DD:]HH:]MM:]SS.
func (m *maui) setInterval(s *setting) {
	seconds, ok := secondsIn(s.value)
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

func (m *maui) target(s *setting) {
	digits := strings.TrimRight(s.value, "+-^%")
	mark := s.value[len(digits):]
	percent, err := strconv.ParseFloat(digits, 64)
	switch {
	case err != nil || !(percent >= 0) || len(mark) > 1:
		m.remark(s, translate.Refused, "give a percentage, with + for a floor or - for a ceiling")
		return
	case percent == 0 || !m.checkName(s, s.index):
		return
	case mark == "^" || mark == "%":
		m.remark(s, translate.Ignored, "past use never blocks a job; the cap became a ceiling")
		mark = "-"
	}
	if percent > 100 {
		m.remark(s, translate.Ignored, "a target is at most 100 percent, and became that; give a Priority for the rest")
		percent = 100
	}
	party := s.owner()
	m.extend(s, theServer, config.AttrFairshareTargets,
		string(party.kind)+":"+party.name+":"+config.FormatDecimal(percent)+mark)
}
