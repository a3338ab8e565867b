package hostlist

import (
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                "",
		"b,a":             "b a",
		"n[08-10,7],gpu1": "n08 n09 n10 n7 gpu1",
		"r[1-2]n[9-10]x":  "r1n9x r1n10x r2n9x r2n10x",
	} {
		hosts, err := Expand(list)
		testbed.Equal(t, list, nil, err)
		testbed.Equal(t, list, want, strings.Join(hosts, " "))
	}
	for _, list := range []string{"n[1", "n[]", "n[3-1]", "n[a]", "n[1-4000000000]", "a[1-2000]b[1-2000]"} {
		if hosts, err := Expand(list); err == nil {
			t.Errorf("Expand(%q) gave %d hosts, want an error", list, len(hosts))
		}
	}
}

// The hosts of a list, written out, are a list of the same hosts.
func FuzzExpand(f *testing.F) {
	padded := "n[" + strings.Repeat("0", 300) + "-9]"
	for _, seed := range []string{"n[08-10,7],gpu1", "r[1-2]n[9-10]x", ",,a,", "n[1", padded} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := Expand(list)
		if len(hosts) > maxHosts ||
			slices.ContainsFunc(hosts, func(host string) bool { return host == "" || len(host) > 255 }) {
			t.Fatalf("%d hosts, such as %.300q", len(hosts), hosts[0])
		}
		if err != nil || len(hosts) > 1000 {
			return
		}
		if again, err := Expand(strings.Join(hosts, ",")); !slices.Equal(hosts, again) {
			t.Errorf("%q written out gives %q (%v)", hosts, again, err)
		}
	})
}
