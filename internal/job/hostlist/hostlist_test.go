package hostlist

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                "",
		"b,a":             "b a",
		"n[08-10,7],gpu1": "n08 n09 n10 n7 gpu1",
		"r[1-2]n[9-10]x":  "r1n9x r1n10x r2n9x r2n10x",
	} {
		hosts, err := Expand(list)
		if diff := cmp.Diff(want, strings.Join(hosts, " ")); diff != "" || err != nil {
			t.Errorf("Expand(%q): %v (-want +got):\n%s", list, err, diff)
		}
	}
	for _, list := range []string{"n[1", "n[]", "n[3-1]", "n[a]", "n[1-4000000000]", "a[1-2000]b[1-2000]"} {
		if hosts, err := Expand(list); err == nil {
			t.Errorf("Expand(%q) gave %d hosts, want an error", list, len(hosts))
		}
	}
}
