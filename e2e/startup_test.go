package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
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

func TestCommandsAreLinksToTheSmallerProgramIfThereIsOne(t *testing.T) {
	dir := t.TempDir()
	run := func(snippet string) string {
		t.Helper()
		sh := exec.CommandContext(t.Context(), "sh", "-c", snippet, "sh", testbed.Bin())
		sh.Dir = dir
		output, _ := sh.CombinedOutput()
		return strings.Join(strings.Fields(string(output)), " ")
	}
	const install = "; ./pbsgate shims install . >/dev/null; readlink qsub; ./qsub --version 2>&1 | head -n 1"
	testbed.Equal(t, "with pbsgate alone", "pbsgate Version: 6.1.2", run(`cp "$1/pbsgate" .`+install))
	testbed.Equal(t, "with both", "pbsgate-commands Version: 6.1.2", run(`cp "$1/pbsgate-commands" .`+install))
	testbed.Equal(t, "with pbsgate alone again", "pbsgate Version: 6.1.2", run("mv pbsgate-commands aside"+install))
	if said := run("mkdir apart; mv aside apart/pbsgate-commands; apart/pbsgate-commands status; echo $?"); !strings.HasSuffix(said, "in one folder 1") {
		t.Errorf("the smaller program alone says %q", said)
	}
}
