// Package scheduling tests the native backend's policy, and the commands that explain it, through the real binary.
package scheduling

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// waitsForGo is a script that runs until the file "go" exists.
const waitsForGo = `cd "$PBS_O_WORKDIR"; until [ -e go ]; do sleep 0.05; done`

func newSite(t *testing.T, o testbed.Options) *testbed.Cluster {
	t.Parallel()
	return testbed.Start(t, o)
}
