// Package slurm tests the Slurm backend through the real binary, against a real Slurm.
package slurm

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
