package importer

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// setting is "NAME value", or one attribute of "NAME[index] ATTRIBUTE=value ...". Names are in upper case.
type setting struct {
	at                            place
	name, index, attribute, value string
	// taken is set once the setting is carried over or has a finding.
	taken bool
}

// key is the setting without its value.
func (s *setting) key() string {
	text := s.name
	if s.index != "" {
		text += "[" + s.index + "]"
	}
	return strings.TrimSpace(text + " " + s.attribute)
}

// maui is maui.cfg or moab.cfg being imported.
type maui struct {
	*importer
	path     string
	settings []*setting
}

var (
	mauiLine   = regexp.MustCompile(`^(\w+)\s*(?:\[([^\]]*)\])?[\s=]*(.*)$`)
	mauiEquals = regexp.MustCompile(`\s*([=,])\s*`)
	mauiWord   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
)

func (m *maui) parse(text string) {
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(line, "#INCLUDE") {
			m.note(place{m.path, i + 1}, translate.Refused, line, "included files are not read; paste the file's lines in")
		}
	}
	for at, line := range settingsIn(m.path, joinContinued(text)) {
		if !utf8.ValidString(line) {
			// The value stays out, since it may be a key.
			m.note(at, translate.Refused, strings.ToValidUTF8(strings.Fields(line)[0], "?"),
				"the line is not valid UTF-8; convert the file with iconv")
			continue
		}
		parts := mauiLine.FindStringSubmatch(line)
		if parts == nil {
			m.note(at, translate.Refused, line, "it is not a parameter and its value")
			continue
		}
		s := setting{
			at: at, name: strings.ToUpper(parts[1]), index: strings.TrimSpace(parts[2]), value: strings.Trim(parts[3], `"`),
		}
		if !strings.HasSuffix(s.name, "CFG") || s.value == "" {
			m.settings = append(m.settings, &s)
			continue
		}
		for _, word := range mauiWord.FindAllString(mauiEquals.ReplaceAllString(parts[3], "$1"), -1) {
			one := s
			attribute, value, _ := strings.Cut(word, "=")
			one.attribute, one.value = strings.ToUpper(attribute), strings.Trim(value, `"'`)
			m.settings = append(m.settings, &one)
		}
	}
}

// take returns the last setting of a parameter that has the given names, or else the default, at no line.
func (m *maui) take(names, fallback string) *setting {
	spellings := strings.Fields(names)
	last := &setting{at: place{file: m.path}, name: spellings[0], value: fallback}
	for _, s := range m.settings {
		if !slices.Contains(spellings, s.name) || (s.index != "" && s.index != "0") {
			continue
		}
		if last.isGiven() && last.value != s.value {
			m.remark(last, translate.Ignored, "line "+strconv.Itoa(s.at.line)+" sets it again, and is taken")
		}
		s.taken, last = true, s
	}
	return last
}

func (s *setting) isGiven() bool { return s.at.line > 0 }

// isDefault minds the case for a class, since many sites have a queue named default.
func (s *setting) isDefault() bool {
	return s.index == "DEFAULT" || (s.name != "CLASSCFG" && strings.EqualFold(s.index, "DEFAULT"))
}

// each takes the settings of one attribute of a parameter, those for DEFAULT first.
func (m *maui) each(name string, attributes ...string) []*setting {
	var defaults, named []*setting
	for _, s := range m.settings {
		if s.name != name || !slices.Contains(attributes, s.attribute) {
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
	n, err := strconv.ParseFloat(s.value, 64)
	if err != nil || math.IsNaN(n) || math.Abs(n) > math.MaxInt64 {
		m.remark(s, translate.Refused, "it is not a number; Maui's default of "+config.FormatDecimal(fallback)+" is taken")
		return fallback, s
	}
	return n, s
}

func (m *maui) remark(s *setting, level translate.Level, reason string) {
	subject := strings.TrimSpace(s.key() + " " + s.value)
	if s.attribute != "" {
		subject = s.key() + "=" + s.value
	}
	if !s.isGiven() {
		subject += " (the default)"
	}
	m.note(s.at, level, subject, reason)
}

// reportRest gives a finding to each setting that nothing has taken.
func (m *maui) reportRest() {
	for _, s := range m.settings {
		if s.taken {
			continue
		}
		topic := s.name
		if slices.Contains([]string{"USERCFG", "GROUPCFG", "ACCOUNTCFG", "CLASSCFG", "NODECFG", "SYSCFG"}, s.name) {
			topic = cmp.Or(s.attribute, s.name)
		}
		// The value stays out, since a key or a password may be among them.
		m.note(s.at, translate.Ignored, s.key(), adviceOnMauiSetting(topic))
	}
}
