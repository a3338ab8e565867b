package importer

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

// setting is "NAME value", or one attribute of "NAME[index] ATTRIBUTE[qualifier]=value ...". Names are in upper case,
// and an old parameter such as SRDAYS[0] has those of its successor.
type setting struct {
	at                            place
	name, index, attribute, value string
	qualifiers                    []string
	// key is what the file has before the value, with the sign or blank between them.
	key string
	// taken is set once the setting is carried over or has a finding.
	taken bool
}

var (
	mauiLine      = regexp.MustCompile(`^(\w+)\s*(?:\[((?:[^\[\]]|\[[^\]]*\])*)\])?[\s=]*(.*)$`)
	mauiInclude   = regexp.MustCompile(`^\s*(?:#INCLUDE\s+(\S+)|#(?i:include)\s+(\S+\.cfg)\s*$)`)
	mauiJoint     = regexp.MustCompile(`\s+(\+?=|,)`)
	mauiWord      = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	mauiQualifier = regexp.MustCompile(`\[([^\]]*)\]`)
)

// parse puts the settings of included files last, as Maui did.
func (m *maui) parse(path, content string) {
	for at, line := range settingsIn(path, joinContinued(content)) {
		m.parseLine(at, line)
	}
	for i, line := range strings.Split(content, "\n") {
		if parts := mauiInclude.FindStringSubmatch(line); parts != nil {
			m.include(place{path, i + 1}, strings.Trim(parts[1]+parts[2], `"`))
		}
	}
}

// include reads only what is in the folder of the main file, since the old host's paths mean nothing here.
func (m *maui) include(at place, name string) {
	folder := filepath.Dir(m.path)
	found, ok := findBelow(folder, name)
	if !ok {
		m.note(at, translate.Refused, "#INCLUDE "+name, "there is no such file in "+folder+"; copy it there")
		return
	}
	path := filepath.Join(folder, found)
	if slices.ContainsFunc(m.Sources.paths[Scheduler], func(read string) bool { return filepath.Clean(read) == path }) {
		return
	}
	data, err := siteconfig.ReadFile(path)
	if err != nil {
		m.note(at, translate.Refused, "#INCLUDE "+name, err.Error())
		return
	}
	sources := *m.Sources
	sources.paths = maps.Clone(sources.paths)
	sources.paths[Scheduler] = slices.Concat(sources.paths[Scheduler], []string{path})
	m.Sources = &sources
	m.parse(path, string(text.Clean(data)))
}

// findBelow returns the longest end of a path that names a file inside a folder.
func findBelow(folder, path string) (string, bool) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", false
	}
	defer root.Close()
	for ; path != ""; _, path, _ = strings.Cut(path, "/") {
		if info, err := fs.Stat(root.FS(), path); err == nil && info.Mode().IsRegular() {
			return path, true
		}
	}
	return "", false
}

func (m *maui) parseLine(at place, line string) {
	if !utf8.ValidString(line) {
		// The value stays out, since it may be a key.
		m.note(at, translate.Refused, strings.ToValidUTF8(strings.Fields(line)[0], "?"),
			"the line is not valid UTF-8; convert the file with iconv")
		return
	}
	parts := mauiLine.FindStringSubmatch(line)
	if parts == nil {
		m.note(at, translate.Refused, line, "it is not a parameter and its value")
		return
	}
	if parts[3] == "" && !strings.HasSuffix(strings.ToUpper(parts[1]), "CFG") {
		// Brackets with nothing after them are the value, as in FSPOLICY [NONE].
		parts[2], parts[3] = "", parts[2]
	}
	s := setting{at: at, name: strings.ToUpper(parts[1]), index: strings.TrimSpace(parts[2])}
	s.key = strings.TrimSuffix(s.name+"["+s.index+"]", "[]") + " "
	if !strings.HasSuffix(s.name, "CFG") || parts[3] == "" {
		s.value = strings.Trim(parts[3], `"`)
		m.settings = append(m.settings, &s)
		return
	}
	for _, word := range attributeWords(parts[3]) {
		m.addAttribute(s, word)
	}
}

// attributeWords cuts a line into its ATTRIBUTE=value, whatever blanks surround the signs and commas.
func attributeWords(line string) (words []string) {
	for _, word := range mauiWord.FindAllString(mauiJoint.ReplaceAllString(line, "$1"), -1) {
		last := len(words) - 1
		isAttribute := strings.Contains(strings.Trim(word, "<>="), "=") || strings.HasSuffix(word, "=")
		if last >= 0 && !isAttribute && strings.TrimRight(words[last], "=,") != words[last] {
			words[last] += word
		} else {
			words = append(words, word)
		}
	}
	return words
}

func (m *maui) addAttribute(s setting, word string) {
	written, value, _ := strings.Cut(word, "=")
	written, adds := strings.CutSuffix(written, "+")
	name, _, _ := strings.Cut(written, "[")
	s.attribute, s.value = strings.ToUpper(name), strings.Trim(value, `"'`)
	s.key += s.attribute + written[len(name):] + "="
	for _, match := range mauiQualifier.FindAllStringSubmatch(written, -1) {
		s.qualifiers = append(s.qualifiers, match[1])
	}
	for i := len(m.settings) - 1; adds && i >= 0; i-- {
		if earlier := m.settings[i]; earlier.key == s.key {
			earlier.value += "," + s.value
			return
		}
	}
	m.settings = append(m.settings, &s)
}

// modernize turns the numbered parameters of reservations and QOS into attributes of SRCFG and QOSCFG.
func (m *maui) modernize() {
	names := map[[2]string]string{{"QOS", "0"}: backends.Default}
	for _, s := range m.settings {
		if family, isName := strings.CutSuffix(s.name, "NAME"); isName && (family == "SR" || family == "QOS") {
			names[[2]string{family, cmp.Or(s.index, "0")}], s.taken = s.value, true
		}
	}
	for _, s := range m.settings {
		for _, family := range []string{"SR", "QOS"} {
			attribute, isOld := strings.CutPrefix(s.name, family)
			if isOld && !slices.Contains([]string{"CFG", "NAME", "WEIGHT", "CAP"}, attribute) {
				number := cmp.Or(s.index, "0")
				s.name, s.attribute, s.index = family+"CFG", attribute, cmp.Or(names[[2]string{family, number}], number)
			}
		}
	}
}
