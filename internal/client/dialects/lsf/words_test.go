package lsf

import (
	"os"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The words in testdata must never be written anew: every later release has to read them as they are.
func TestStoredWordsAreRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/words1.json")
	testbed.Check(t, err)
	job := api.Job{Name: "call_variants", Attributes: api.Attributes{
		{Name: pbs.AttrDialect, Value: pbs.LSFDialect}, {Name: pbs.AttrDialectWords, Value: api.Text(stored)},
	}}
	testbed.Equal(t, "the words", Words{
		Version: 1, Name: "call variants", Group: "/lab/wgs", Description: "the second step",
		Requirements: "span[hosts=1] rusage[mem=8GB]", Dependency: "done(align)",
	}, WordsOf(job))
}
