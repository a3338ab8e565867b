package report

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestDiff(t *testing.T) {
	lines := func(letters string) string { return strings.Join(strings.Split(letters, ""), "\n") + "\n" }
	for _, tt := range []struct{ name, want, got, diff string }{
		{"a changed line", lines("abc"), lines("aXc"), " a|-b|+X| c"},
		{"an added line does not shift the rest", lines("ab"), lines("Xab"), "+X| a| b"},
		{"nothing was printed", lines("a"), "", "-a"},
		{"far lines are left out", lines("abcdefghijk"), lines("abcdeXghijk"), "…| c| d| e|-f|+X| g| h| i|…"},
		{"so are those between changes", lines("abcdefghij"), lines("XbcdefghiY"), "-a|+X| b| c| d|…| g| h| i|-j|+Y"},
		{"a missing line break shows", "a\n", "a", "-a|+a (no line break)"},
		{"a trailing space shows", "a\n", "a \n", "-a|+a (end of line)"},
	} {
		testbed.Equal(t, tt.name, strings.Split(tt.diff, "|"), Diff(tt.want, tt.got))
	}
}
