package translate

import (
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

type slurmCase struct {
	name, in string
	// want is the options, shortened, with " : " between parts. It is empty for a job that is refused.
	want string
	// findings are "level subject", without the exact ones.
	findings string
}

var shorten = strings.NewReplacer("--ntasks-per-node", "per-node", "--cpus-per-task", "cpus", "--", "")

func checkSlurm(t *testing.T, site SlurmSite, cases []slurmCase) {
	t.Helper()
	for _, tt := range cases {
		t.Run(tt.name, func(t *testing.T) {
			request, _, err := Parse(resourceList(tt.in), Torque)
			testbed.Check(t, err)
			job, findings := ToSlurm(SlurmInput{Request: request}, site)
			var parts, brief []string
			for _, p := range job.Parts {
				parts = append(parts, strings.Join(p.Options(), " "))
			}
			got := shorten.Replace(strings.Join(append(job.Options(), strings.Join(parts, " : ")), " "))
			for _, f := range findings {
				if f.Level != Exact {
					brief = append(brief, string(f.Level)+" "+f.Subject)
				}
				if f.Level == Refused {
					got = ""
				}
			}
			testbed.Equal(t, tt.in, []string{tt.want, tt.findings}, []string{got, strings.Join(brief, ", ")})
		})
	}
}

const oneCore = "nodes=1 ntasks=1 per-node=1 cpus=1"

func TestLayoutOnSlurm(t *testing.T) {
	site := SlurmSite{IsFeature: func(word string) bool { return word == "fast" }}
	checkSlurm(t, site, []slurmCase{
		{"the default is one core", "", oneCore, ""},
		{"ppn holds on each node", "nodes=2:ppn=2", "nodes=2 ntasks=4 per-node=2 cpus=1", ""},
		{"unlike groups stay apart", "nodes=1:ppn=4+1", "nodes=1 ntasks=4 per-node=4 cpus=1 : " + oneCore,
			"approximated nodes=1:ppn=4+1"},
		{"like groups merge", "nodes=n1:ppn=2+n2:ppn=2", "nodes=2 ntasks=4 per-node=2 cpus=1 nodelist=n1,n2", ""},
		{"Torque's first host may move", "nodes=n2+n1", "nodes=2 ntasks=2 per-node=1 cpus=1 nodelist=n2,n1",
			"approximated nodes=n2+n1"},
		{"PBS Pro's first host may not", "select=host=n2+host=n1", oneCore + " nodelist=n2 : " + oneCore + " nodelist=n1",
			"approximated select=host=n2+host=n1"},
		{"a host named twice is one node", "nodes=n1:ppn=2+n1", "nodes=1 ntasks=3 per-node=3 cpus=1 nodelist=n1", ""},
		{"a bare word may be a feature", "nodes=fast:ppn=2", "nodes=1 ntasks=2 per-node=2 cpus=1 constraint=fast", ""},
		{"procs go anywhere", "procs=3", "ntasks=3 cpus=1", ""},
		{"a chunk is a task", "select=4:ncpus=2:mpiprocs=2:mem=1gb", "ntasks=4 cpus=2 mem-per-cpu=512M", ""},
		{"ranks divide the cores", "select=2:ncpus=4:mpiprocs=2,place=scatter:excl",
			"nodes=2 ntasks=4 per-node=2 cpus=2 exclusive", ""},
		{"ranks do not divide the cores", "select=1:ncpus=4:mpiprocs=3", "nodes=1 ntasks=1 per-node=1 cpus=4", ""},
		{"pack makes one node", "select=2:mem=1gb+1:ncpus=2:mpiprocs=2,place=pack",
			"nodes=1 ntasks=4 per-node=4 cpus=1 mem=2048M", ""},
		{"two hosts cannot be packed", "select=host=n1+host=n2,place=pack", "", "refused place=pack"},
		{"chunks with GPUs get a node each", "select=2:ngpus=1", "nodes=2 ntasks=2 per-node=1 cpus=1 gres=gpu:1",
			"approximated select=2:ngpus=1"},
		{"a whole host is exclusive", "-L=tasks=2:lprocs=all", "nodes=2 ntasks=2 per-node=1 cpus=1 exclusive", ""},
	})
}

func TestAllowedHostsOnSlurm(t *testing.T) {
	checkSlurm(t, SlurmSite{}, []slurmCase{
		{"one host takes all", "procs=3,host=n2", "nodes=1 ntasks=3 per-node=3 cpus=1 nodelist=n2", ""},
		{"as many hosts as nodes", "nodes=2,hostlist=n1+n2", "nodes=2 ntasks=2 per-node=1 cpus=1 nodelist=n1,n2", ""},
		{"more hosts than nodes", "hostlist=n3+n1", oneCore + " nodelist=n3", "approximated hostlist=n3+n1"},
		{"loose tasks", "procs=5,hostlist=n1+n2", "ntasks=5 cpus=1 nodelist=n1,n2", "approximated hostlist=n1+n2"},
		{"too few hosts", "nodes=2,host=n1", "", "refused host=n1"},
		{"a host outside the list", "nodes=n2,hostlist=n1+n3", "", "refused hostlist=n1+n3"},
	})
}

func TestLimitsOnSlurm(t *testing.T) {
	checkSlurm(t, SlurmSite{}, []slurmCase{
		{"a bare walltime is seconds", "walltime=3600", "time=60 " + oneCore, ""},
		{"time is rounded up", "walltime=61", "time=2 " + oneCore, ""},
		{"mem is for the whole job", "nodes=2,mem=2gb", "nodes=2 ntasks=2 per-node=1 cpus=1 mem=1024M", ""},
		{"pmem is for each core", "procs=3,pmem=300mb", "ntasks=3 cpus=1 mem-per-cpu=300M", ""},
		{"an exclusive node multiplies it", "select=2:mem=1gb,place=excl", "ntasks=2 cpus=1 mem-per-cpu=1024M exclusive",
			"approximated select=2:mem=1gb"},
		{"memory is rounded up", "mem=1", oneCore + " mem=1M", ""},
		{"vmem stands in", "vmem=1gb", oneCore + " mem=1024M", "approximated vmem=1gb"},
		{"pvmem stands in", "procs=2,pvmem=1gb", "ntasks=2 cpus=1 mem-per-cpu=1024M", "approximated pvmem=1gb"},
		{"real memory wins", "select=mem=1gb,vmem=9gb,pvmem=8gb", oneCore + " mem=1024M",
			"ignored vmem=9gb, ignored pvmem=8gb"},
		{"cput is per process", "cput=5,pcput=5,file=1gb,nice=3", oneCore, "approximated cput=5"},
	})
}

func TestGPUJobsHaveTheirOwnPartition(t *testing.T) {
	checkSlurm(t, SlurmSite{Partition: "p", GPUPartition: "g"}, []slurmCase{
		{"no GPU", "nodes=1", "partition=p " + oneCore, ""},
		{"a GPU of a node", "nodes=1:gpus=1", "partition=g " + oneCore + " gres=gpu:1", ""},
		{"a GPU in gres", "gres=gpu", "partition=g " + oneCore + " gres=gpu:1", ""},
	})
}

func TestSiteResourcesOnSlurm(t *testing.T) {
	checkSlurm(t, SlurmSite{Partition: "p"}, []slurmCase{
		{"natural targets", "qos=high,advres=r.1,software=a+2",
			"partition=p qos=high reservation=r.1 licenses=a:2 " + oneCore, ""},
		{"Moab's forms of gres", "gres=a+2%b:3%c@4%d%gpu@1", "partition=p " + oneCore + " gres=gpu:1,a:2,b:3,c:4,d:1", ""},
		{"gres counts by the node", "procs=2,gres=a", "partition=p ntasks=2 cpus=1 gres=a:1", "approximated gres=a"},
		{"GPUs in gres count by the node too", "procs=2,gres=gpu+2", "partition=p ntasks=2 cpus=1 gres=gpu:2",
			"approximated gres=gpu+2"},
		{"GPUs in gres yield to others", "nodes=1:gpus=1,gres=gpu+2", "partition=p " + oneCore + " gres=gpu:1",
			"ignored gres=gpu+2"},
		{"the queue decides the partition", "partition=x,arch=y", "partition=p " + oneCore,
			"ignored partition=x, ignored arch=y"},
	})
	checkSlurm(t, SlurmSite{
		RefuseUnknown: true,
		Features:      map[string]string{"old": "new", "gone": "", "both": "a&b"},
		QOS:           map[string]string{"high": "urgent"},
		Resources: map[string]string{
			"model": "constraint", "ssd": "constraint", "jobfs": "gres/disk", "gres": "license", "partition": "partition",
			"software": "ignore", "advres": "refuse", "naccesspolicy": "ignore",
		},
	}, []slurmCase{
		{"features are mapped", "nodes=old:gone,feature=x|y", oneCore + " constraint=new&(x|y)", "ignored gone"},
		{"an expression is no choice", "feature=x|both", "", "refused feature=x|both"},
		{"values become features", "select=model=old:ssd=true", oneCore + " constraint=new&ssd", ""},
		{"chunks must agree", "select=model=a+model=b", "", "refused model=b"},
		{"a size becomes a count", "wd=1,jobfs=1kb", oneCore + " gres=disk:1024", ""},
		{"defaults are overridden", "qos=high,gres=m+2,partition=a:b,software=s,naccesspolicy=singlejob",
			"partition=a,b qos=urgent licenses=m:2 " + oneCore, "ignored software=s, ignored naccesspolicy=singlejob"},
		{"the site's mapping holds for GPUs in gres", "gres=gpu", "licenses=gpu:1 " + oneCore, ""},
		{"refused by name or as unknown", "advres=r,arch=y", "", "refused advres=r, refused arch=y"},
	})
}

func TestTextCannotChangeAListOnSlurm(t *testing.T) {
	var cases []slurmCase
	for _, in := range []string{
		"feature=a*2", "feature=a/b", "host=n[1-9]", "select=host=/etc/hosts", "qos=a b", "advres=!r", "gres=a*2",
		"software=a|b",
	} {
		cases = append(cases, slurmCase{in, in, "", "refused " + in})
	}
	checkSlurm(t, SlurmSite{}, cases)
}

func TestAccountAndPriorityOnSlurm(t *testing.T) {
	site := SlurmSite{Accounts: map[string]string{"old": "new", "gone": ""}}
	part := []SlurmPart{{Nodes: 1, TasksPerNode: 1, Tasks: 1, CPUsPerTask: 1, Ranks: 1}}
	for _, tt := range []struct {
		in     SlurmInput
		want   SlurmJob
		levels []Level
	}{
		{SlurmInput{Account: "old", Priority: -5}, SlurmJob{Account: "new", Nice: 5, Parts: part}, []Level{Exact, Exact}},
		{SlurmInput{Account: "gone", Priority: 5}, SlurmJob{Parts: part}, []Level{Ignored, Ignored}},
	} {
		tt.in.Request = inGroups(anywhere(1, 1))
		job, findings := ToSlurm(tt.in, site)
		var levels []Level
		for _, f := range findings {
			levels = append(levels, f.Level)
		}
		testbed.Equal(t, "the result", []any{tt.want, tt.levels}, []any{job, levels})
	}
}

func TestEachResourceHasOneFindingAtItsLine(t *testing.T) {
	list := resourceList("nodes=2:ppn=4,tpn=2,walltime=90,mem=1gb,vmem=2gb,feature=a,qos=q,arch=x,nice=25,cput=9," +
		"-W x=naccesspolicy:singlejob,gres=a")
	var want, got []int
	for i := range list {
		list[i].Position.Line = i + 1
		want = append(want, i+1)
	}
	request, parsed, err := Parse(list, Torque)
	testbed.Check(t, err)
	_, translated := ToSlurm(SlurmInput{Request: request}, SlurmSite{})
	for _, f := range slices.Concat(parsed, translated) {
		got = append(got, f.Position.Line)
	}
	testbed.Equal(t, "the result", want, slices.Sorted(slices.Values(got)))
}

func TestHostsToAvoidOnSlurm(t *testing.T) {
	nodes := map[string][]string{"n1": {"fast"}, "n2": {"bigmem"}, "n3": nil}
	const twoNodes = "nodes=2 ntasks=2 per-node=1 cpus=1"
	checkSlurm(t, SlurmSite{Nodes: nodes, Features: map[string]string{"himem": "bigmem"}}, []slurmCase{
		{"only Slurm's own names are sent", "excludenodes=N1.example.org:n9", oneCore + " exclude=n1", ""},
		{"a feature to avoid", "feature=!fast", oneCore + " exclude=n1", ""},
		{"a mapped feature to avoid", "feature=!himem", oneCore + " exclude=n2", ""},
		{"a choice with a negation", "feature=bigmem|!fast", oneCore + " exclude=n1", ""},
		{"a list excludes the rest", "hostlist=n1+n3", oneCore + " exclude=n2", ""},
		{"a named host joins the others", "nodes=n1+1,excludenodes=n2", twoNodes + " nodelist=n1 exclude=n2",
			"approximated nodes=n1+1"},
		{"a host both named and excluded", "nodes=n1,excludenodes=n1", "", "refused excludenodes=n1"},
	})
	checkSlurm(t, SlurmSite{NodesFollow: true}, []slurmCase{{"the nodes may come later", "feature=!fast", oneCore, ""}})
	checkSlurm(t, SlurmSite{}, []slurmCase{
		{"unknown nodes are sent as written", "excludenodes=n[1-2]", oneCore + " exclude=n1,n2", ""},
		{"a feature cannot be avoided blindly", "feature=!fast", "", "refused feature=!fast"},
	})
}

func TestPartitionOnSlurm(t *testing.T) {
	site := SlurmSite{DefaultPartition: "short", IsPartition: func(name string) bool { return name != "old" }}
	checkSlurm(t, site, []slurmCase{
		{"the queue's own", "partition=short:long", oneCore, ""},
		{"another of Slurm's", "partition=long", "", "refused partition=long"},
		{"one that the site lacks", "partition=old", oneCore, "ignored partition=old"},
	})
}
