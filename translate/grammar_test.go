package translate

import (
	"flag"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func TestTheShortCutAgreesWithTheGrammar(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a2|.-]{0,2}([:+=][a2]{1,2}){0,5}[:+=#, "]?a?`).Draw(t, "text")
		if plain := plainExpression(text); plain != nil {
			parsed, err := expressionGrammar().ParseString("", text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(parsed, plain, cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("(-grammar +short cut):\n%s", diff)
			}
		}
	})
}
