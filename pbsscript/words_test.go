package pbsscript

import (
	"flag"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestTheShortCutAgreesWithTheGrammar(t *testing.T) {
	testbed.Check(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ #a=,-]{0,12}[\t"\\ ]?[ #a]{0,3}`).Draw(t, "text")
		if words, ok := plainWords(text); ok {
			parsed, err := sentenceGrammar().ParseString("", text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(parsed.Words, words, cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("(-grammar +short cut):\n%s", diff)
			}
		}
	})
}
