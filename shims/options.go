package shims

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// givenOptions is a command line in which the order of the options does not matter.
type givenOptions struct {
	options  []getopt.Option
	operands []string
}

func parseGiven(spec string, words []string) (givenOptions, error) {
	options, operands, err := getopt.Parse(spec, words)
	given := givenOptions{options: options}
	for _, operand := range operands {
		given.operands = append(given.operands, operand.Text)
	}
	return given, err
}

// parseOptionsOnly is parseGiven for a command that takes no operands.
func parseOptionsOnly(spec string, words []string) (givenOptions, error) {
	given, err := parseGiven(spec, words)
	if err == nil && len(given.operands) > 0 {
		err = fmt.Errorf("unexpected argument %q", given.operands[0])
	}
	return given, err
}

// withShortXML returns the words with -x in place of --xml.
func withShortXML(words []string) []string {
	words = slices.Clone(words)
	if i := slices.Index(words, "--xml"); i >= 0 {
		words[i] = "-x"
	}
	return words
}

// withShortOptions returns the words with a letter of spec in place of each long option. A value may follow "=".
func withShortOptions(words []string, spec string, letters map[string]byte) (short []string, err error) {
	isValue := false
	for i, word := range words {
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		letter, known := letters[name]
		needsValue := strings.Contains(spec, string(letter)+":")
		switch {
		case !isValue && word == "--":
			return append(short, words[i:]...), nil
		case isValue || !known || !strings.HasPrefix(word, "--"):
			short = append(short, word)
			isValue = !isValue && len(word) == 2 && word[0] == '-' && strings.Contains(spec, word[1:]+":")
		case hasValue && !needsValue:
			return nil, fmt.Errorf("option '--%s' takes no value", name)
		case needsValue && (hasValue && value == "" || !hasValue && i == len(words)-1):
			return nil, fmt.Errorf("option '--%s' needs a value", name)
		default:
			short = append(short, "-"+string(letter)+value)
			isValue = needsValue && !hasValue
		}
	}
	return short, nil
}

// withoutXMLOption takes Moab's request for XML out of the words ahead of any "--".
func withoutXMLOption(words []string) (rest []string, found bool) {
	for i, word := range words {
		switch word {
		case "--":
			return append(rest, words[i:]...), found
		case "--xml", "--format=xml":
			found = true
		default:
			rest = append(rest, word)
		}
	}
	return rest, found
}

// among returns those of the letters that were given, each once.
func (g givenOptions) among(letters string) string {
	return strings.Map(func(letter rune) rune {
		if len(g.values(byte(letter))) == 0 {
			return -1
		}
		return letter
	}, letters)
}

// has reports whether any of the letters was given.
func (g givenOptions) has(letters string) bool { return g.among(letters) != "" }

func (g givenOptions) values(letter byte) []string {
	var values []string
	for _, option := range g.options {
		if option.Letter == letter {
			values = append(values, option.Value)
		}
	}
	return values
}

// value returns the option's last value, or nothing.
func (g givenOptions) value(letter byte) string {
	if values := g.values(letter); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// count returns the option's value as a whole number, or fallback if it was not given.
func (g givenOptions) count(letter byte, fallback int) (int, error) {
	if !g.has(string(letter)) {
		return fallback, nil
	}
	n, err := strconv.ParseUint(g.value(letter), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("illegal -%c value %q: it must be a whole number", letter, g.value(letter))
	}
	return int(n), nil
}

// list returns the members of the comma-separated lists given to the option.
func (g givenOptions) list(letter byte) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(g.values(letter), " "), ",", " "))
}

// colonList is list for Maui's options, in which colons separate too.
func (g givenOptions) colonList(letter byte) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(g.list(letter), " "), ":", " "))
}

// needValues refuses an empty value, such as that of an unset shell variable, where it would widen the request.
func (g givenOptions) needValues(letters string) error {
	for _, option := range g.options {
		if strings.IndexByte(letters, option.Letter) >= 0 && strings.Trim(option.Value, ", \t\n") == "" {
			return fmt.Errorf("illegal -%c value: it is empty", option.Letter)
		}
	}
	return nil
}

// atMostOne refuses two different options from letters.
func (g givenOptions) atMostOne(letters string) error {
	if found := g.among(letters); len(found) > 1 {
		return fmt.Errorf("conflicting options: -%c and -%c", found[0], found[1])
	}
	return nil
}

// atMostOneOperand refuses a second operand, and the first too unless one is allowed.
func (g givenOptions) atMostOneOperand(allowed bool) error {
	extra := g.operands
	if allowed && len(extra) > 0 {
		extra = extra[1:]
	}
	if len(extra) > 0 {
		return fmt.Errorf("unexpected argument %q", extra[0])
	}
	return nil
}

// admits reports whether name is among the operands, or there are none to choose by.
func (g givenOptions) admits(name string) bool {
	return len(g.operands) == 0 || slices.Contains(g.operands, name)
}

// excludes refuses any of letters together with any of others.
func (g givenOptions) excludes(letters, others string) error {
	if a, b := g.among(letters), g.among(others); a != "" && b != "" {
		return fmt.Errorf("conflicting options: -%c and -%c", a[0], b[0])
	}
	return nil
}

// needs refuses any of letters without one of others.
func (g givenOptions) needs(letters, others string) error {
	if found := g.among(letters); found != "" && !g.has(others) {
		return fmt.Errorf("-%c needs -%s", found[0], strings.Join(strings.Split(others, ""), " or -"))
	}
	return nil
}

// jsonOnly checks PBS Pro's -F, which names an output format.
func (g givenOptions) jsonOnly() error {
	if g.has("F") && !strings.EqualFold(g.value('F'), "json") {
		return fmt.Errorf("illegal -F value %q: the only format is json", g.value('F'))
	}
	return nil
}

// withTaskAsIndex turns Grid Engine's "7.3" into "7[3]".
func withTaskAsIndex(id string) string {
	job, task, _ := strings.Cut(id, ".")
	if _, _, ok := pbs.ParseID(job + "[" + task + "]"); ok && task != "" {
		return job + "[" + task + "]"
	}
	return id
}
