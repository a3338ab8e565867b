package header

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	maxMacroDepth = 32
	// maxExpandedBytes bounds the work for one file, since macros can double at each level.
	maxExpandedBytes = 64 << 20
	// referenceCost is what a macro counts for, even if it is empty.
	referenceCost = 32
)

// Macros expands the $(NAME) and $FUNCTION(ARGUMENT) of LoadLeveler and HTCondor.
type Macros struct {
	// Lookup returns a template. It may call [Macros.Expand].
	Lookup func(function, argument string) (string, error)

	depth, spent int
}

// Expand returns the template that a value stands for.
func (m *Macros) Expand(value string) (string, error) {
	if m.depth == maxMacroDepth {
		return "", errors.New("a macro refers to itself")
	}
	m.depth++
	defer func() { m.depth-- }()
	var out strings.Builder
	for {
		before, function, argument, rest, found := cutReference(value)
		out.WriteString(pbs.Literal(before))
		m.spent += len(before) + referenceCost
		switch {
		case out.Len() > pbs.MaxValueBytes:
			return "", fmt.Errorf("the value is longer than %d bytes", pbs.MaxValueBytes)
		case m.spent > maxExpandedBytes:
			return "", errors.New("the file's macros grow to more than 64 MiB")
		case !found:
			return out.String(), nil
		}
		template, err := m.Lookup(function, argument)
		if err != nil {
			return "", err
		}
		out.WriteString(template)
		value, m.spent = rest, m.spent+len(template)
	}
}

// cutReference finds the first macro. If there is none, before is the whole value.
func cutReference(value string) (before, function, argument, rest string, found bool) {
	const letters = "$_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	for from := 0; ; {
		start := strings.IndexByte(value[from:], '$')
		if start < 0 {
			return value, "", "", "", false
		}
		start += from
		call := strings.TrimLeft(value[start:], letters)
		from = len(value) - len(call)
		if inside, opens := strings.CutPrefix(call, "("); opens {
			if argument, rest, found = strings.Cut(inside, ")"); !found {
				return value, "", "", "", false
			}
			// In $A$(B), only the second dollar starts a macro.
			function = value[start+1 : from]
			if last := strings.LastIndexByte(function, '$'); last > 0 {
				start, function = start+1+last, function[last+1:]
			}
			return value[:start], function, argument, rest, true
		}
	}
}
