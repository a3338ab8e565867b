package gridengine

import (
	"path"
	"slices"
	"strings"
)

// maxExpression bounds an expression, which is tried on every host.
const maxExpression = 64 << 10

// Matches reports whether a name fits a pattern with *, ? and [...], or is that very text.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name) // A bad pattern matches nothing.
	return matched || pattern == name
}

func isPattern(text string) bool { return strings.ContainsAny(text, "*?[") }

// expression is patterns joined by |, & and !, with brackets. It is either a word, or an operator with its operands.
type expression struct {
	word     string
	operator byte
	operands []expression
}

// holds reports whether the expression is true, given which of its words are.
func (e expression) holds(isTrue func(word string) bool) bool {
	holds := func(operand expression) bool { return operand.holds(isTrue) }
	switch e.operator {
	case '|':
		return slices.ContainsFunc(e.operands, holds)
	case '&':
		return !slices.ContainsFunc(e.operands, func(operand expression) bool { return !holds(operand) })
	case '!':
		return !holds(e.operands[0])
	}
	return isTrue(e.word)
}

func (e expression) matches(name string) bool {
	return e.holds(func(word string) bool { return Matches(word, name) })
}

func (e expression) words() []string {
	if e.operator == 0 {
		return []string{e.word}
	}
	var words []string
	for _, operand := range e.operands {
		words = append(words, operand.words()...)
	}
	return words
}

func parseExpression(text string) (expression, bool) {
	r := expressionReader{rest: text, failed: len(text) > maxExpression}
	e := r.list("|&")
	return e, !r.failed && r.rest == ""
}

type expressionReader struct {
	rest   string
	depth  int
	failed bool
}

func (r *expressionReader) take(operator byte) bool {
	rest, found := strings.CutPrefix(r.rest, string(operator))
	r.rest = rest
	return found && !r.failed
}

// list reads operands that are joined by the first of the operators. The later ones bind more tightly.
func (r *expressionReader) list(operators string) expression {
	if operators == "" {
		return r.operand()
	}
	e := expression{operator: operators[0]}
	for more := true; more; more = r.take(e.operator) {
		e.operands = append(e.operands, r.list(operators[1:]))
	}
	return e
}

func (r *expressionReader) operand() expression {
	const maxDepth = 32
	r.depth++
	defer func() { r.depth-- }()
	r.failed = r.failed || r.depth > maxDepth
	if r.take('!') {
		return expression{operator: '!', operands: []expression{r.operand()}}
	}
	if r.take('(') {
		inner := r.list("|&")
		r.failed = !r.take(')')
		return inner
	}
	end := strings.IndexAny(r.rest+"|", "|&()")
	word := r.rest[:end]
	r.rest, r.failed = r.rest[end:], r.failed || word == ""
	return expression{word: word}
}
