package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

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
	said := run("mkdir apart; mv aside apart/pbsgate-commands; apart/pbsgate-commands status; echo $?")
	if !strings.HasSuffix(said, "in one folder 1") {
		t.Errorf("the smaller program alone says %q", said)
	}
}
