package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// If this fails, the commands have come to import net: "go list -deps ./shims" shows it.
func TestCommandsRunBeforeTheNetworkIsInitialised(t *testing.T) {
	costly := []string{"net/netip", "net", "crypto/tls", "net/http", "html/template"}
	for _, tt := range []struct {
		name, access string
		want         []string
	}{
		{"with the socket alone", "", []string{}},
		{"unless they may need the TLS port", "head:1,ab,token", costly},
	} {
		t.Run(tt.name, func(t *testing.T) {
			qsub := exec.CommandContext(t.Context(), filepath.Join(testbed.Bin(), "qsub"), "--version")
			qsub.Env = []string{"GODEBUG=inittrace=1", api.JobAccessVariable + "=" + tt.access}
			output, err := qsub.CombinedOutput()
			if err != nil || !strings.Contains(string(output), "Version: ") {
				t.Fatalf("%v\n%s", err, output)
			}
			got := slices.DeleteFunc(slices.Clone(costly), func(name string) bool { return !strings.Contains(string(output), "init "+name+" @") })
			testbed.Equal(t, "the packages that were initialised", tt.want, got)
		})
	}
}
