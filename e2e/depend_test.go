package e2e

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMoabsDependenciesOrderJobsAlsoOnSlurm(t *testing.T) {
	for name, options := range map[string]testbed.Options{"native": {}, "Slurm": {Slurm: true}} {
		t.Run(name, func(t *testing.T) {
			c := testbed.StartParallel(t, options)
			const child = `cat "$PBS_O_WORKDIR/data"`
			parent := c.Submit(`echo ready >"$PBS_O_WORKDIR/data"`, "-h", "-N", "prepare")
			c.Write("moab.sh", "#!/bin/sh\n#MSUB -l depend=afterok:prepare\n"+child+"\n")
			children := []string{
				c.Submit(child, "-l", "depend="+parent),
				c.Submit(child, "-W", "x=depend:afterok:"+parent),
				c.Must("echo $(msub moab.sh)"),
			}
			c.Await("H", children...)
			c.Must("qrls " + parent)
			for _, id := range children {
				c.AwaitExit(id, "0")
			}
		})
	}
}
