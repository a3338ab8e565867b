package admin

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// checkLayouts looks at a job's PBS_NP, and the number of lines for each host in its node file.
func checkLayouts(c *testbed.Cluster) {
	c.Write("job", `echo $PBS_NP: $(uniq -c "$PBS_NODEFILE" | awk '{ print $1 }')`)
	for _, tt := range []struct{ set, options, want string }{
		{"node_packing = False", "-l nodes=2:ppn=2", "4: 2 2"},
		{"node_packing = True", "-l nodes=4:ppn=2", "8: 4 4"},
		{"node_packing = True", "-l nodes=2:ppn=2 -W x=NMATCHPOLICY:EXACTNODE", "4: 2 2"},
		{"node_packing = False, bare_nodes = cores", "-l nodes=8", "8: 4 4"},
		{"bare_nodes = whole_nodes", "-l nodes=2", "8: 4 4"},
		{"bare_nodes = whole_nodes", "-l nodes=2:ppn=1", "2: 1 1"},
	} {
		c.Qmgr("set server " + tt.set)
		c.Await("C", c.Must("qsub -o out "+tt.options+" job"))
		c.Equal(tt.options+" with "+tt.set, tt.want+"\n", c.Read("out"))
	}
}

func TestConventionsShapeAJobAlsoOnSlurm(t *testing.T) { testbed.OnBothBackends(t, checkLayouts) }

func TestSlurmGetsThreadsAndMemoryForEachNode(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, Qmgr: "set server slurm_ppn = threads, mem_scope = node"})
	c.Write("job", "#PBS -l nodes=2:ppn=3,mem=300mb -o out\n"+
		`echo $SLURM_NTASKS $SLURM_JOB_CPUS_PER_NODE $SLURM_MEM_PER_NODE $PBS_NP $(wc -l <"$PBS_NODEFILE")`)
	c.Await("C", c.Must("qsub job"))
	c.Equal("tasks, CPUs, memory, cores and lines", "2 3(x2) 300 6 2\n", c.Read("out"))
	c.Contains(c.Must("pbsgate translate --backend hpc job"), "--cpus-per-task=3", "--mem=300M")
	c.Contains(c.Must("pbsgate translate job"), "--ntasks-per-node=3", "--mem=150M")
}

func TestAJobKeepsTheConventionsOfItsSubmission(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server node_packing = True, exec_host_style = expanded"})
	old := c.Submit("true", "-h", "-l", "nodes=2:ppn=2")
	c.Qmgr("unset server node_packing, exec_host_style")
	c.Restart()
	c.Must("qalter -l walltime=60 " + old + " && qrls " + old)
	c.Await("C", old)
	fresh := c.Submit("true", "-l", "nodes=2:ppn=2")
	c.Await("C", fresh)
	c.Equal("exec_host", []string{"n1/0+n1/1+n1/2+n1/3", "n1/0-1+n2/0-1"},
		[]string{c.Attr(old, "exec_host"), c.Attr(fresh, "exec_host")})
}

func TestLimitsFollowTheConventions(t *testing.T) {
	c := testbed.StartParallel(t,
		testbed.Options{Qmgr: "set queue batch resources_max.procct = 6, resources_max.mem = 3mb, resources_max.vmem = 3mb"})
	for _, tt := range []struct{ set, list, resource string }{
		{"bare_nodes = whole_nodes", "nodes=2", "procct"},
		{"mem_scope = node", "nodes=2:ppn=1,mem=2mb", "mem"},
		{"legacy_vmem = True", "nodes=2:ppn=1,vmem=2mb", "vmem"},
	} {
		submit := "echo true | qsub -h -l " + tt.list
		c.Must(submit)
		c.Qmgr("set server " + tt.set)
		c.Refused(c.Run(submit), "max "+tt.resource+" requirement")
	}
	c.Qmgr("set server vmem_scope = job")
	c.Submit("true", "-h", "-l", "nodes=2:ppn=1,vmem=2mb")
}

func TestExpandedHostsShowEverywhere(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server exec_host_style = expanded"})
	mail := c.CatchMail()
	id := c.Submit(testbed.WaitsForGo, "-l", "nodes=1:ppn=2", "-m", "b")
	c.Await("R", id)
	c.Contains(c.Must("qstat -n1; pbsnodes n1"), " n1/0+n1/1\n", "jobs = 0/"+id+", 1/"+id+"\n")
	c.AwaitText(mail, "Exec host:  n1/0+n1/1\n")
	c.Must("touch go")
	c.Equal("exec_host in the E record", "n1/0+n1/1", endRecord(c, id)["exec_host"])
}
