package scheduling

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// showsGPUs prints what the script sees, what a task sees on each node, and the GPU file.
const showsGPUs = `echo "script ${CUDA_VISIBLE_DEVICES-unset}"
pbsdsh -s -o -u sh -c 'echo "task $PBS_NODENUM ${CUDA_VISIBLE_DEVICES-unset}"'
cat "$PBS_GPUFILE"
`

// gpusSeenBy runs a job that is submitted with -V from a shell that has GPUs of its own.
func gpusSeenBy(c *testbed.Cluster, resources string) string {
	c.Write("gpus.pbs", showsGPUs)
	c.Await("C", c.Must("CUDA_VISIBLE_DEVICES=7 qsub -V -j oe -o gpus.out -l "+resources+" gpus.pbs"))
	return c.Read("gpus.out")
}

// restartWithFourGPUs brings the cluster up under a stand-in for nvidia-smi, and the given variables.
func restartWithFourGPUs(c *testbed.Cluster, variables string) {
	c.Write("nvidia-smi", "#!/bin/sh\nfor i in 0 1 2 3; do echo \"GPU $i: NVIDIA A100 (UUID: GPU-$i)\"; done\n")
	c.Manage(`pbsgate down && PATH=$PWD:$PATH ` + variables + ` pbsgate up`)
}

func TestAJobSeesOnlyItsOwnGPUs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4 gpus=3\nn2 np=4 gpus=2\nn3 np=4 gpus=0"})
	c.Await("R", c.Submit(testbed.WaitsForGo, "-l", "nodes=n1:gpus=1"))
	for resources, want := range map[string]string{
		"nodes=n1:gpus=2+n2:gpus=1+n3": "script 1,2\ntask 0 1,2\ntask 1 0\ntask 2 \nn1-gpu1\nn1-gpu2\nn2-gpu0\n",
		"nodes=n1+n2:gpus=2":           "script \ntask 0 \ntask 1 0,1\nn2-gpu0\nn2-gpu1\n",
		"nodes=n2,gres=gpu+2":          "script 0,1\ntask 0 0,1\nn2-gpu0\nn2-gpu1\n",
		"nodes=n3":                     "script unset\ntask 0 unset\n",
	} {
		c.Equal("what "+resources+" sees", want, gpusSeenBy(c, resources))
	}
}

func TestLocalNodesDivideTheMachinesGPUs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4 gpus=1\nn2 np=4 gpus=2"})
	restartWithFourGPUs(c, "CUDA_VISIBLE_DEVICES=3,1,2")
	c.Equal("what a job on both nodes sees",
		"script GPU-3\ntask 0 GPU-3\ntask 1 GPU-1,GPU-2\nn1-gpu0\nn2-gpu0\nn2-gpu1\n",
		gpusSeenBy(c, "nodes=n1:gpus=1+n2:gpus=2"))
	c.Equal("what a job without GPUs sees", "script \ntask 0 \ntask 1 \n", gpusSeenBy(c, "nodes=2"))
}

func TestNodesWithoutANumberOfferTheGPUsThatTheyFind(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4\nn2 np=4\nn3 np=4 gpus=1"})
	restartWithFourGPUs(c, "")
	c.Contains(c.Must("pbsnodes n1"), "gpus = 2")
	c.Equal("what a job on all nodes sees",
		"script GPU-1,GPU-2\ntask 0 GPU-1,GPU-2\ntask 1 GPU-3\ntask 2 GPU-0\nn1-gpu0\nn1-gpu1\nn2-gpu0\nn3-gpu0\n",
		gpusSeenBy(c, "nodes=n1:gpus=2+n2:gpus=1+n3:gpus=1"))
	c.Refused(c.Run("echo true | qsub -l nodes=1:gpus=3"), "cannot locate feasible nodes")
}

func TestAJobWithoutGPUsSeesNoneOfThoseThatTheSiteStates(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4 gpus=1\nn2 np=4 gpus=1"})
	c.Equal("what the job sees", "script \ntask 0 \ntask 1 \n", gpusSeenBy(c, "nodes=2"))
}

func TestCountedResourcesMakeJobsWait(t *testing.T) {
	for _, tt := range []struct{ name, first, second, place string }{
		{"a node's own", "gres=fpga+2", "gres=fpga", "n2/0"},
		{"a custom resource of PBS Pro", "select=1:fpga=2", "select=1:fpga=1", "n2/0"},
		{"a floating one, taken once by a job of two nodes", "nodes=2,software=matlab+3", "nodes=n1,gres=matlab", "n1/0"},
		{"GPUs", "nodes=1:gpus=1", "gres=gpu", "n2/0"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := testbed.StartParallel(t, testbed.Options{
				Nodes: "n1 np=4 gpus=0\nn2 np=4 gpus=1",
				Qmgr:  "set node n2 gres = fpga:2\nset server floating_gres = matlab:3",
			})
			c.Await("R", c.Submit(testbed.WaitsForGo, "-l", tt.first))
			second := c.Submit("true", "-l", tt.second)
			c.Await("C", c.Submit("true", "-l", "nodes=n1,walltime=10"))
			c.Equal("the state once a later job has run", "Q", c.Attr(second, "job_state"))
			c.Write("go", "")
			c.Await("C", second)
			c.Equal("the place", tt.place, c.Attr(second, "exec_host"))
		})
	}
}
