// Package scheduling tests the native backend's policy, and the commands that explain it, through the real binary.
package scheduling

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
