package admin

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// layout runs a job and returns its PBS_NP and the number of lines for each host in its node file.
func (s site) layout(options ...string) string {
	s.t.Helper()
	s.Await("C", s.Submit(`echo $PBS_NP: $(uniq -c "$PBS_NODEFILE" | awk '{ print $1 }')`, append(options, "-o", "layout")...))
	return strings.TrimSpace(s.Read("layout"))
}

func (s site) checkLayouts() {
	for _, tt := range []struct{ set, options, want string }{
		{"node_packing = False", "-l nodes=2:ppn=2", "4: 2 2"},
		{"node_packing = True", "-l nodes=4:ppn=2", "8: 4 4"},
		{"node_packing = True", "-l nodes=2:ppn=2 -W x=NMATCHPOLICY:EXACTNODE", "4: 2 2"},
		{"node_packing = False, bare_nodes = cores", "-l nodes=8", "8: 4 4"},
		{"bare_nodes = whole_nodes", "-l nodes=2", "8: 4 4"},
		{"bare_nodes = whole_nodes", "-l nodes=2:ppn=1", "2: 1 1"},
	} {
		s.Qmgr("set server " + tt.set)
		s.Equal(tt.options+" with "+tt.set, tt.want, s.layout(strings.Fields(tt.options)...))
	}
}

func TestConventionsShapeAJob(t *testing.T) { newSite(t, testbed.Options{}).checkLayouts() }

func TestSlurmConventionsShapeAJob(t *testing.T) {
	newSite(t, testbed.Options{Slurm: true}).checkLayouts()
}

func TestSlurmGetsThreadsAndMemoryForEachNode(t *testing.T) {
	s := newSite(t, testbed.Options{Slurm: true, Qmgr: "set server slurm_ppn = threads, mem_scope = node"})
	s.Write("job", "#PBS -l nodes=2:ppn=3,mem=300mb -o out\n"+`echo $SLURM_NTASKS $SLURM_JOB_CPUS_PER_NODE $SLURM_MEM_PER_NODE $PBS_NP $(wc -l <"$PBS_NODEFILE")`)
	s.Await("C", s.Must("qsub job"))
	s.Equal("tasks, CPUs, memory, cores and lines", "2 3(x2) 300 6 2\n", s.Read("out"))
	s.Contains(s.Must("pbsgate translate --backend hpc job"), "--cpus-per-task=3", "--mem=300M")
	s.Contains(s.Must("pbsgate translate job"), "--ntasks-per-node=3", "--mem=150M")
}

func TestAJobKeepsTheConventionsOfItsSubmission(t *testing.T) {
	s := newSite(t, testbed.Options{Qmgr: "set server node_packing = True, exec_host_style = expanded"})
	old := s.Submit("true", "-h", "-l", "nodes=2:ppn=2")
	s.Qmgr("unset server node_packing, exec_host_style")
	s.KillServer()
	s.Up()
	s.Must("qalter -l walltime=60 " + old + " && qrls " + old)
	s.Await("C", old)
	fresh := s.Submit("true", "-l", "nodes=2:ppn=2")
	s.Await("C", fresh)
	s.Equal("exec_host", []string{"n1/0+n1/1+n1/2+n1/3", "n1/0-1+n2/0-1"}, []string{s.Attr(old, "exec_host"), s.Attr(fresh, "exec_host")})
}

func TestLimitsFollowTheConventions(t *testing.T) {
	s := newSite(t, testbed.Options{Qmgr: "set queue batch resources_max.procct = 6, resources_max.mem = 3mb, resources_max.vmem = 3mb"})
	for _, tt := range []struct{ set, list, resource string }{
		{"bare_nodes = whole_nodes", "nodes=2", "procct"},
		{"mem_scope = node", "nodes=2:ppn=1,mem=2mb", "mem"},
		{"legacy_vmem = True", "nodes=2:ppn=1,vmem=2mb", "vmem"},
	} {
		submit := "echo true | qsub -h -l " + tt.list
		s.Must(submit)
		s.Qmgr("set server " + tt.set)
		s.Refused(s.Run(submit), "max "+tt.resource+" requirement")
	}
	s.Qmgr("set server vmem_scope = job")
	s.Submit("true", "-h", "-l", "nodes=2:ppn=1,vmem=2mb")
}

func TestExpandedHostsShowEverywhere(t *testing.T) {
	s := newSite(t, testbed.Options{Qmgr: "set server exec_host_style = expanded"})
	mail := s.catchMail()
	id := s.Submit(waitsForGo, "-l", "nodes=1:ppn=2", "-m", "b")
	s.Await("R", id)
	s.Contains(s.Must("qstat -n1; pbsnodes n1"), " n1/0+n1/1\n", "jobs = 0/"+id+", 1/"+id+"\n")
	s.await(mail, "Exec host:  n1/0+n1/1\n")
	s.Must("touch go")
	s.Equal("exec_host in the E record", "n1/0+n1/1", s.endRecord(id)["exec_host"])
}
