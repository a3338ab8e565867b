package submit

import (
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

// entry is one member of a list of the form "name=value,name".
type entry struct {
	name, value string
	assigned    bool
	at          translate.Position
}

// splitList cuts an option's value at its commas. A value keeps a comma that follows a backslash, or that is inside
// quotes which enclose the whole value. Empty entries are dropped.
func splitList(o option) []entry {
	var entries []entry
	for rest := o.value; ; {
		rest = strings.TrimLeft(rest, ", \t\r\n")
		if rest == "" {
			return entries
		}
		e := entry{at: o.at}
		if o.inScript() {
			e.at.Column += len(o.value) - len(rest)
		}
		end := strings.IndexAny(rest, "=,")
		if end < 0 {
			end = len(rest)
		}
		e.name = strings.TrimSpace(rest[:end])
		rest, e.assigned = strings.CutPrefix(rest[end:], "=")
		if e.assigned {
			e.value, rest = cutValue(rest)
		}
		entries = append(entries, e)
	}
}

func cutValue(text string) (value, rest string) {
	if text != "" && (text[0] == '"' || text[0] == '\'') {
		inner, after, closed := strings.Cut(text[1:], text[:1])
		after = strings.TrimLeft(after, " ")
		if closed && (after == "" || after[0] == ',') {
			return inner, after
		}
	}
	end := 0
	for end < len(text) && (text[end] != ',' || end > 0 && text[end-1] == '\\') {
		end++
	}
	return strings.ReplaceAll(text[:end], `\,`, ","), text[end:]
}

func (e entry) String() string {
	if e.assigned {
		return e.name + "=" + e.value
	}
	return e.name
}

// rejoin gives back to the value before it each entry that a comma has cut off by mistake.
func rejoin(entries []entry, belongs func(before, e entry) bool) []entry {
	var joined []entry
	for i := 0; i < len(entries); {
		first, pieces := entries[i], []string{entries[i].value}
		i++
		for i < len(entries) && first.assigned && belongs(first, entries[i]) {
			pieces = append(pieces, entries[i].String())
			i++
		}
		first.value = strings.Join(pieces, ",")
		joined = append(joined, first)
	}
	return joined
}

func isIdentifier(text string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return madeOf(text, letters+"0123456789") && madeOf(text[:1], letters)
}
