package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

const maxExpressionBytes = 64 << 10

// expression is the form that nodes, select, place and -L share: "2:ppn=4:fast+n1#excl".
type expression struct {
	Parts []part `parser:"@@ ( '+' @@ )*"`
	// Suffixes apply to every part.
	Suffixes []string `parser:"( '#' @Word )*"`
}

type part struct {
	Terms []term `parser:"@@ ( ':' @@ )*"`
}

// term is a count, a bare word or name=value. A value may hold more equals signs, as in place=socket=2.
type term struct {
	Name   string   `parser:"@Word"`
	Values []string `parser:"( '=' @( Word | Quoted ) )*"`
}

func (t term) bare() bool { return len(t.Values) == 0 }

func (t term) value() string { return strings.Trim(strings.Join(t.Values, "="), `"'`) }

func (t term) String() string {
	if t.bare() {
		return t.Name
	}
	return t.Name + "=" + t.value()
}

var expressionGrammar = sync.OnceValue(func() *participle.Parser[expression] {
	return participle.MustBuild[expression](
		participle.Elide("Space"),
		participle.Lexer(lexer.MustSimple([]lexer.SimpleRule{
			{Name: "Word", Pattern: `[^\s:+=#,"'\x00-\x1f]+`},
			{Name: "Mark", Pattern: `[:+=#]`},
			{Name: "Quoted", Pattern: `"[^"]*"|'[^']*'`},
			{Name: "Space", Pattern: `[ \t]+`},
		})),
	)
})

// parseExpression names the expected form in its error.
func parseExpression(text, form string) (*expression, error) {
	if len(text) > maxExpressionBytes {
		return nil, fmt.Errorf("the value is longer than %d bytes", maxExpressionBytes)
	}
	if parsed := plainExpression(text); parsed != nil {
		return parsed, nil
	}
	parsed, err := expressionGrammar().ParseString("", text)
	if err == nil {
		return parsed, nil
	}
	if syntax, ok := errors.AsType[participle.Error](err); ok && syntax.Position().Offset < len(text) {
		return nil, fmt.Errorf("cannot be read from %q on; the form is %s", text[syntax.Position().Offset:], form)
	}
	return nil, fmt.Errorf("the value ends too early; the form is %s", form)
}

// plainExpression is a short cut past the grammar, which is far slower, for a well-formed expression without blanks,
// quotes or suffixes. It returns nil for any other.
func plainExpression(text string) *expression {
	if strings.ContainsFunc(text,
		func(r rune) bool { return r <= ' ' || r > '~' || r == '#' || r == ',' || r == '"' || r == '\'' }) {
		return nil
	}
	parsed := &expression{}
	for partText := range strings.SplitSeq(text, "+") {
		terms := make([]term, 0, strings.Count(partText, ":")+1)
		for termText := range strings.SplitSeq(partText, ":") {
			words := strings.Split(termText, "=")
			if slices.Contains(words, "") {
				return nil
			}
			terms = append(terms, term{words[0], words[1:]})
		}
		parsed.Parts = append(parsed.Parts, part{terms})
	}
	return parsed
}

// parseParts is parseExpression for the words that take no suffix.
func parseParts(text, form string) ([]part, error) {
	parsed, err := parseExpression(text, form)
	if err != nil {
		return nil, err
	}
	if len(parsed.Suffixes) > 0 {
		return nil, fmt.Errorf("#%s has no meaning here; the form is %s", parsed.Suffixes[0], form)
	}
	return parsed.Parts, nil
}

// leadingCount splits off the number that a part may start with, which is 1 if there is none.
func (p part) leadingCount() (count int, rest []term, err error) {
	first := p.Terms[0]
	if !first.bare() || !isNumber(strings.Replace(first.Name, ".", "", 1)) && first.Name[0] != '-' {
		return 1, p.Terms, nil
	}
	count, err = parseCount(first.Name, 1)
	return count, p.Terms[1:], err
}
