package lsf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// maxDepth bounds how deeply brackets nest.
const maxDepth = 32

// either is an expression of -w or of select[].
type either struct {
	Choices []both `parser:"@@ ( '||' @@ )*"`
}

type both struct {
	Terms []term `parser:"@@ ( '&&' @@ )*"`
}

type term struct {
	Nots  []string `parser:"@'!'*"`
	Inner *either  `parser:"( '(' @@ ')'"`
	Test  *test    `parser:"| @@ )"`
}

// test is "NAME", "NAME OP VALUE", "NAME(SUBJECT)" or "NAME(SUBJECT, OP VALUE)". Words keep their quotes.
type test struct {
	Name     string `parser:"@(Word | String)"`
	Subject  string `parser:"( '(' @(Word | String) ','?"`
	Operator string `parser:"  @Operator?"`
	Value    string `parser:"  @Word? ')'"`
	Compared string `parser:"| @Operator"`
	With     string `parser:"  @(Word | String) )?"`
}

var grammar = sync.OnceValue(func() *participle.Parser[either] {
	return participle.MustBuild[either](participle.Elide("Space"), participle.Lexer(lexer.MustSimple([]lexer.SimpleRule{
		{Name: "Space", Pattern: `\s+`},
		{Name: "Operator", Pattern: `[=!<>]=|[=<>]`},
		{Name: "Mark", Pattern: `&&|\|\||[()!,]`},
		{Name: "String", Pattern: `"[^"]*"|'[^']*'`},
		{Name: "Word", Pattern: `(?:\[[^\[\]]*\]|[^\s()\[\]!&|<>=,'"])+`},
	})))
})

func parseExpression(text string) (*either, error) {
	if len(text) > pbs.MaxValueBytes {
		return nil, fmt.Errorf("an expression has at most %d bytes", pbs.MaxValueBytes)
	}
	// Brackets in quotes close nothing, so that they cannot hide the depth of the others.
	depth := 0
	var quote rune
	for _, r := range text {
		switch {
		case r == quote:
			quote = 0
		case r == '(':
			depth++
		case quote != 0:
		case r == '"' || r == '\'':
			quote = r
		case r == '[':
			quote = ']'
		case r == ')':
			depth--
		}
		if depth > maxDepth {
			return nil, fmt.Errorf("brackets nest at most %d deep", maxDepth)
		}
	}
	parsed, err := grammar().ParseString("", text)
	if bad, ok := errors.AsType[participle.Error](err); ok {
		rest := strings.TrimSpace(text[min(bad.Position().Offset, len(text)):])
		if rest == "" {
			return nil, errors.New("the expression is not complete")
		}
		return nil, fmt.Errorf("the expression cannot be read at %.40q", rest)
	}
	return parsed, err
}

// condition is an expression in which only tests are negated. It is a test, or else all or any of its parts.
type condition struct {
	*test
	negated bool
	isAny   bool
	parts   []condition
}

// conditionsOf returns the conditions that must all hold.
func conditionsOf(text string) ([]condition, error) {
	parsed, err := parseExpression(text)
	if err != nil {
		return nil, err
	}
	c := parsed.condition(false)
	if c.test != nil || c.isAny {
		return []condition{c}, nil
	}
	return c.parts, nil
}

func (e *either) condition(negated bool) condition {
	var choices []condition
	for _, choice := range e.Choices {
		var terms []condition
		for _, t := range choice.Terms {
			own := negated != (len(t.Nots)%2 == 1)
			if t.Inner != nil {
				terms = append(terms, t.Inner.condition(own))
			} else {
				terms = append(terms, condition{test: t.Test, negated: own})
			}
		}
		choices = append(choices, joined(terms, negated))
	}
	return joined(choices, !negated)
}

// joined takes in the parts of those that are joined in the same way.
func joined(parts []condition, isAny bool) condition {
	if len(parts) == 1 {
		return parts[0]
	}
	whole := condition{isAny: isAny}
	for _, part := range parts {
		if part.test == nil && part.isAny == isAny {
			whole.parts = append(whole.parts, part.parts...)
		} else {
			whole.parts = append(whole.parts, part)
		}
	}
	return whole
}

// choices returns the conditions of which one must hold.
func (c condition) choices() []condition {
	if c.isAny {
		return c.parts
	}
	return []condition{c}
}

func (c condition) tests() (all []*test) {
	if c.test != nil {
		return []*test{c.test}
	}
	for _, part := range c.parts {
		all = append(all, part.tests()...)
	}
	return all
}

func (c condition) holds(passes func(*test) bool) bool {
	if c.test != nil {
		return passes(c.test) != c.negated
	}
	decides := func(part condition) bool { return part.holds(passes) == c.isAny }
	return slices.ContainsFunc(c.parts, decides) == c.isAny
}
