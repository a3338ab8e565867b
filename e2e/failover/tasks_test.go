package failover

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestTaskOutlivesASingleServerButNotItsCaller(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("job.sh", ownCommands+`cd "$PBS_O_WORKDIR"
{ echo before; until [ -e go ]; do sleep 0.1; done; seq 200000; } | pbs_tmrsh n2 "tee $PWD/seen" >echoed
pbsdsh -h n2 sh -c "cd $PWD; trap 'touch hung-up; exit' HUP; touch second; while sleep 0.1; do :; done" &
until [ -e second.go ]; do sleep 0.1; done
kill -KILL $!
until [ -e hung-up ]; do sleep 0.1; done`)
	id := c.Must("qsub -l nodes=n1+n2 job.sh")
	c.AwaitText("seen", "before\n")
	c.KillServer()
	c.Must("touch go")
	c.Up()
	c.AwaitFile("second")
	c.Must("{ echo before; seq 200000; } | cmp - echoed && touch second.go")
	c.AwaitExit(id, "0")
}
