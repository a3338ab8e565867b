package header

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/translate"
)

// maxExpressionBytes also bounds how deeply brackets can nest.
const maxExpressionBytes = 16 << 10

// Test compares a name with a value, which has lost its quotes.
type Test struct {
	Name     string `parser:"@Word"`
	Operator string `parser:"@Operator"`
	Value    string `parser:"@(Word | String)"`
}

type either struct {
	Choices []both `parser:"@@ ( '||' @@ )*"`
}

type both struct {
	Terms []term `parser:"@@ ( '&&' @@ )*"`
}

type term struct {
	Inner *either `parser:"  '(' @@ ')'"`
	Test  *Test   `parser:"| @@"`
}

var expressionGrammar = sync.OnceValue(func() *participle.Parser[either] {
	return participle.MustBuild[either](participle.Elide("Space"), participle.Lexer(lexer.MustSimple([]lexer.SimpleRule{
		{Name: "Space", Pattern: `\s+`},
		{Name: "Operator", Pattern: `=\?=|=!=|[=!<>]=|[<>]`},
		{Name: "Mark", Pattern: `&&|\|\||[()]`},
		{Name: "String", Pattern: `"[^"]*"`},
		{Name: "Word", Pattern: `[\w.-]+`},
	})))
})

var errExpression = errors.New("only tests such as NAME == VALUE can be read, joined by && or ||")

// Conditions reads an expression of LoadLeveler's or HTCondor's. It holds if one test of each list does.
func Conditions(expression string) ([][]Test, error) {
	if len(expression) > maxExpressionBytes {
		return nil, errors.New("the expression is longer than 16 KiB")
	}
	parsed, err := expressionGrammar().ParseString("", expression)
	if err != nil {
		return nil, errExpression
	}
	return parsed.conditions()
}

func (e *either) conditions() ([][]Test, error) {
	var some []Test
	for _, choice := range e.Choices {
		all, err := choice.conditions()
		switch {
		case err != nil || len(e.Choices) == 1:
			return all, err
		case len(all) > 1:
			return nil, errors.New("&& inside || cannot be honoured")
		}
		some = append(some, all[0]...)
	}
	return [][]Test{some}, nil
}

func (b both) conditions() (all [][]Test, err error) {
	for _, t := range b.Terms {
		if t.Test != nil {
			operator := strings.NewReplacer("=?=", "==", "=!=", "!=").Replace(t.Test.Operator)
			all = append(all, []Test{{t.Test.Name, operator, strings.Trim(t.Test.Value, `"`)}})
			continue
		}
		inner, err := t.Inner.conditions()
		if err != nil {
			return nil, err
		}
		all = append(all, inner...)
	}
	return all, nil
}

// Requirements chooses hosts by name, feature and memory.
// Their system and architecture are taken to be this host's.
func (j *Job) Requirements(o submit.Option) Outcome {
	conditions, err := Conditions(o.Value())
	if err != nil {
		return Refuse("%v", err)
	}
	var allowed, excluded, features []string
	result := Exact("the hosts that the job may use")
	for _, tests := range conditions {
		hosts, isHosts := valuesOf(tests, "machine", "==")
		avoided, isAvoided := valuesOf(tests, "machine", "!=")
		properties, isFeatures := valuesOf(tests, "feature", "==")
		memory, isMemory := leastOf(tests, "memory", "mb")
		_, isDisk := leastOf(tests, "disk", "kb")
		switch {
		case slices.ContainsFunc(tests, holdsHere):
		case isMemory:
			j.Layout.hostMemory, j.Layout.requirement = max(j.Layout.hostMemory, memory), o
			result = Approximate("the memory is reserved, unless the job asks for its own amount")
		case isDisk:
			j.Note(o, translate.Ignored, translate.NoEffect.Because("scratch space is not counted"))
		case isHosts && allowed == nil:
			allowed = hosts
		case isAvoided && len(avoided) == 1:
			excluded = append(excluded, avoided...)
		case isFeatures:
			features = append(features, strings.Join(properties, "|"))
		default:
			t := tests[0]
			return Refuse("hosts cannot be chosen by %.80s %s %.80q; drop the test, or use a queue of such hosts", t.Name,
				t.Operator, t.Value)
		}
	}
	j.SetResource("hostlist", strings.Join(allowed, "+"), o.Position)
	j.SetResource("excludenodes", strings.Join(excluded, ":"), o.Position)
	j.SetResource("feature", strings.Join(features, ":"), o.Position)
	return result
}

func (t Test) subject() string { return strings.TrimPrefix(strings.ToLower(t.Name), "target.") }

// valuesOf returns the values of the tests, if all are of one kind.
func valuesOf(tests []Test, subject, operator string) (values []string, alike bool) {
	for _, t := range tests {
		if t.subject() != subject || t.Operator != operator || t.Value == "" {
			return nil, false
		}
		values = append(values, t.Value)
	}
	return values, true
}

// leastOf returns the bytes of a lone test such as Memory >= 1024.
func leastOf(tests []Test, subject, unit string) (bytes int64, isSuch bool) {
	t := tests[0]
	bytes, err := Size(t.Value, unit)
	return bytes, err == nil && len(tests) == 1 && t.subject() == subject && strings.HasPrefix(t.Operator, ">")
}

func holdsHere(t Test) bool {
	architectures := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}
	here := map[string]string{"opsys": runtime.GOOS, "arch": cmp.Or(architectures[runtime.GOARCH], runtime.GOARCH)}
	fact, known := here[t.subject()]
	same := strings.EqualFold(fact, t.Value)
	return known && (t.Operator == "==" && same || t.Operator == "!=" && !same)
}
