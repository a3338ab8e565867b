// Package admin tests what an administrator configures and reads, through the real binary.
package admin

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
