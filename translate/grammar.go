package translate

import (
	"fmt"
	"strings"
)

const maxExpressionBytes = 64 << 10

// expression is the form that nodes, select, place and -L share: "2:ppn=4:fast+n1#excl".
type expression struct {
	Parts []part
	// Suffixes apply to every part.
	Suffixes []string
}

type part struct{ Terms []term }

// term is a count, a bare word or name=value. A value may hold more equals signs, as in place=socket=2.
type term struct {
	Name   string
	Values []string
}

func (t term) bare() bool { return len(t.Values) == 0 }

func (t term) value() string { return strings.Trim(strings.Join(t.Values, "="), `"'`) }

func (t term) String() string {
	if t.bare() {
		return t.Name
	}
	return t.Name + "=" + t.value()
}

// parseExpression names the expected form in its error.
func parseExpression(text, form string) (*expression, error) {
	if len(text) > maxExpressionBytes {
		return nil, fmt.Errorf("the value is longer than %d bytes", maxExpressionBytes)
	}
	s, parsed := &wordScanner{rest: text}, &expression{}
	for len(parsed.Parts) == 0 || s.skip("+") {
		var p part
		for len(p.Terms) == 0 || s.skip(":") {
			t := term{Name: s.word()}
			for s.skip("=") {
				t.Values = append(t.Values, s.value())
			}
			p.Terms = append(p.Terms, t)
		}
		parsed.Parts = append(parsed.Parts, p)
	}
	for s.skip("#") {
		parsed.Suffixes = append(parsed.Suffixes, s.word())
	}
	if s.rest != "" {
		return nil, fmt.Errorf("cannot be read from %q on; the form is %s", s.rest, form)
	} else if s.stuck {
		return nil, fmt.Errorf("the value ends too early; the form is %s", form)
	}
	return parsed, nil
}

// wordScanner passes over the blanks between an expression's words. Where a word is missing, it is stuck for good.
type wordScanner struct {
	rest  string
	stuck bool
}

func (s *wordScanner) skip(mark string) (found bool) {
	if !s.stuck {
		s.rest, found = strings.CutPrefix(strings.TrimLeft(s.rest, " \t"), mark)
	}
	return found
}

func (s *wordScanner) word() string {
	text := strings.TrimLeft(s.rest, " \t")
	s.rest = strings.TrimLeftFunc(text, func(r rune) bool { return r > ' ' && !strings.ContainsRune(`:+=#,"'`, r) })
	s.stuck = len(s.rest) == len(text)
	return text[:len(text)-len(s.rest)]
}

// value is a word or a quoted text, which keeps its quotes.
func (s *wordScanner) value() string {
	for _, quote := range []string{`"`, `'`} {
		text, opens := strings.CutPrefix(strings.TrimLeft(s.rest, " \t"), quote)
		if inner, rest, closes := strings.Cut(text, quote); opens && closes {
			s.rest = rest
			return quote + inner + quote
		}
	}
	return s.word()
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
