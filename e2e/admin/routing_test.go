package admin

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const gpuQueues = `create queue gpu queue_type=execution, enabled=true, started=true
set queue gpu resources_min.gpus=1, resources_max.gpus=2
create queue cpu queue_type=execution, enabled=true, started=true, backend=native, resources_max.gpus=0
create queue entry queue_type=route, route_destinations="gpu,cpu"
set queue entry enabled=true, started=true
set server default_queue=entry`

func TestEveryWordForGPUsRoutes(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4 gpus=4\nn2 np=4 gpus=4", Qmgr: gpuQueues})
	for options, want := range map[string]string{
		"-l nodes=1:ppn=2:gpus=1": "gpu", "-l nodes=2:gpus=1": "gpu", "-l gpus=2": "gpu", "-l ngpus=1": "gpu",
		"-l select=2:ncpus=1:ngpus=1": "gpu", "-L tasks=1:gpus=1": "gpu", "-l gres=gpu@1": "gpu", "-W x=GRES:gpu+2": "gpu",
		"-l gres=matlab": "cpu", "-N plain": "cpu", "-l nodes=2:ppn=2": "cpu", "-l gpus=0": "cpu",
		"-l select=1:ncpus=2:ngpus=0": "cpu",
	} {
		c.Equal("the queue for "+options, want, c.Attr(c.Submit("true", strings.Fields("-h "+options)...), "queue"))
	}
	for _, list := range []string{
		"nodes=2:gpus=2", "nodes=2,gpus=2", "ngpus=3", "select=3:ngpus=1", "nodes=2,gres=gpu+2",
	} {
		c.Refused(c.Run("echo true | qsub -l "+list), "rejected by all possible destinations")
	}
}

func TestSlurmGetsTheGPUJobsAndTheRestStayNative(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, Nodes: "m1 np=4", Qmgr: gpuQueues})
	want := map[string]string{}
	for list, place := range map[string]string{
		"nodes=1:gpus=1": "hpc n2 0", "select=1:ngpus=1": "hpc n2 0", "nodes=1:ppn=2": "native m1 0",
	} {
		want[c.Submit("true", "-l", list)] = place
	}
	for id, place := range want {
		c.Await("C", id)
		host, _, _ := strings.Cut(c.Attr(id, "exec_host"), "/")
		c.Equal("backend, host and status", place, c.Attr(id, "backend")+" "+host+" "+c.Attr(id, "exit_status"))
	}
}
