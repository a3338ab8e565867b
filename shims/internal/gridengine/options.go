package gridengine

import (
	"fmt"
	"slices"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/submit"
)

// commandLine is the words of a command other than qsub and qalter, in order. An operand is an option with no name.
type commandLine []submit.Option

// parseLine takes the options' names with blanks between them. A name ends in ":" if a value follows it, and in "?" if
// one may. The name "..." allows operands.
func parseLine(spec string, args []string) (line commandLine, err error) {
	names := strings.Fields(spec)
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		valueFollows := len(args) > 0 && !strings.HasPrefix(args[0], "-")
		switch {
		case !strings.HasPrefix(word, "-") && slices.Contains(names, "..."):
			line = append(line, submit.Option{Values: []string{word}})
		case valueFollows && (slices.Contains(names, word+":") || slices.Contains(names, word+"?")):
			line = append(line, submit.Option{Name: word, Values: args[:1]})
			args = args[1:]
		case slices.Contains(names, word+":"):
			return nil, fmt.Errorf("%s option must have argument", word)
		case slices.Contains(names, word+"?") || (slices.Contains(names, word) && strings.Trim(word, ":?.") == word):
			line = append(line, submit.Option{Name: word})
		default:
			return nil, fmt.Errorf("invalid option argument %q", word)
		}
	}
	return line, nil
}

func (line commandLine) has(names ...string) bool {
	return slices.ContainsFunc(line, func(o submit.Option) bool { return slices.Contains(names, o.Name) })
}

// list returns the entries of all values of an option.
func (line commandLine) list(name string) (entries []string) {
	for _, o := range line {
		if o.Name == name {
			entries = append(entries, front.SplitList(o.Value())...)
		}
	}
	return entries
}

// value returns the last value of an option, or nothing.
func (line commandLine) value(name string) (value string) {
	for _, o := range line {
		if o.Name == name {
			value = o.Value()
		}
	}
	return value
}

// letters returns all values of an option as one word.
func (line commandLine) letters(name string) string { return strings.Join(line.list(name), "") }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return front.Matches(pattern, name) })
}
