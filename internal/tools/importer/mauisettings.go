package importer

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// take returns the last setting of a parameter that has the given names, or else the default, at no line.
func (m *maui) take(names, fallback string) *setting {
	spellings := strings.Fields(names)
	last := &setting{at: place{file: m.path}, name: spellings[0], key: spellings[0] + " ", value: fallback}
	for _, s := range m.settings {
		if !slices.Contains(spellings, s.name) || (s.index != "" && s.index != "0") {
			continue
		}
		if last.isGiven() && last.value != s.value {
			m.remark(last, unneeded, s.at.String()+" sets it again, and is taken")
		}
		s.taken, last = true, s
	}
	return last
}

// given is take for a parameter that has no default.
func (m *maui) given(names string) []*setting {
	if s := m.take(names, ""); s.isGiven() {
		return []*setting{s}
	}
	return nil
}

func (s *setting) isGiven() bool { return s.at.line > 0 }

// isDefault minds the case for a class or a QOS, since many sites have one named default.
func (s *setting) isDefault() bool {
	return s.index == backends.Default ||
		(s.name != "CLASSCFG" && s.name != "QOSCFG" && strings.EqualFold(s.index, backends.Default))
}

// word is the value as one of Maui's keywords.
func (s *setting) word() string { return strings.ToUpper(strings.Trim(s.value, "[]")) }

func (s *setting) isTrue() bool { return isAmong(s.word(), "TRUE ON YES 1") }

// list cuts the value at any of Maui's separators.
func (s *setting) list() []string {
	return strings.FieldsFunc(s.value, func(r rune) bool { return strings.ContainsRune(",:|[] \t", r) })
}

func isAmong(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// each takes the settings of some attributes of some parameters, those for DEFAULT first.
func (m *maui) each(names, attributes string) []*setting {
	var defaults, named []*setting
	parameters, spellings := strings.Fields(names), strings.Fields(attributes)
	for _, s := range m.settings {
		if !slices.Contains(parameters, s.name) || !slices.Contains(spellings, s.attribute) || s.qualifiers != nil {
			continue
		}
		s.taken = true
		if s.isDefault() {
			defaults = append(defaults, s)
		} else {
			named = append(named, s)
		}
	}
	return append(defaults, named...)
}

// number takes a parameter that is a number, and falls back to the default if it is none.
func (m *maui) number(names string, fallback float64) (float64, *setting) {
	s := m.take(names, config.FormatDecimal(fallback))
	return m.numberOf(s, fallback), s
}

func (m *maui) numberOf(s *setting, fallback float64) float64 {
	n, err := strconv.ParseFloat(s.value, 64)
	if err != nil || math.IsNaN(n) || math.Abs(n) > math.MaxInt64 {
		m.remark(s, translate.Refused, "it is not a number; Maui's default of "+config.FormatDecimal(fallback)+" is taken")
		return fallback
	}
	return n
}

const notATime = "it is not a time; write [[[DD:]HH:]MM:]SS"

func secondsIn(value string) (int64, bool) { return translate.Amount("walltime", value) }

func (m *maui) remark(s *setting, level translate.Level, reason string) {
	subject := strings.TrimSpace(s.key + s.value)
	if !s.isGiven() {
		subject += " (the default)"
	}
	m.note(s.at, level, subject, reason)
}
