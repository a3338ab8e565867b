package pbsscript

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestTheShortCutAgreesWithTheGrammar(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ #a=,-]{0,12}[\t"\\ ]?[ #a]{0,3}`).Draw(t, "text")
		if words, ok := plainWords(text); ok {
			parsed, err := sentenceGrammar().ParseString("", text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(parsed.Words, words); diff != "" {
				t.Fatalf("(-grammar +short cut):\n%s", diff)
			}
		}
	})
}
