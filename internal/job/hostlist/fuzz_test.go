package hostlist

import (
	"slices"
	"strings"
	"testing"
)

// The hosts of a list, written out, are a list of the same hosts.
func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"n[08-10,7],gpu1", "r[1-2]n[9-10]x", ",,a,", "n[1", "n[" + strings.Repeat("0", 300) + "-9]"} {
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
