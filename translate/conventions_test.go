package translate

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestConventionsOnSlurm(t *testing.T) {
	for _, tt := range []struct {
		name        string
		conventions Conventions
		list        string
		want        []SlurmPart
		// approximated lists the subjects of such findings.
		approximated []string
	}{
		{"by default nodes are hosts, ppn is tasks and mem is the job's", Conventions{}, "nodes=3:ppn=2,mem=6mb",
			[]SlurmPart{{Nodes: 3, TasksPerNode: 2, Tasks: 6, CPUsPerTask: 1, Ranks: 2, MemoryPerNode: 2}}, nil},
		{"packed nodes are tasks", Conventions{PackNodes: true}, "nodes=3:ppn=2",
			[]SlurmPart{{Tasks: 3, CPUsPerTask: 2, Ranks: 2}}, nil},
		{"exactnode undoes packing", Conventions{PackNodes: true, BareNodes: BareCores},
			"nodes=3,-W x=nmatchpolicy:exactnode", []SlurmPart{{Nodes: 3, TasksPerNode: 1, Tasks: 3, CPUsPerTask: 1, Ranks: 1}},
			nil},
		{"bare nodes as cores have no mem for each", Conventions{BareNodes: BareCores, MemoryPerNode: true},
			"nodes=3,mem=6mb", []SlurmPart{{Tasks: 3, CPUsPerTask: 1, Ranks: 1, MemoryPerCPU: 2}}, []string{"mem=6mb"}},
		{"bare nodes as whole nodes", Conventions{BareNodes: BareWholeNodes}, "nodes=3",
			[]SlurmPart{{Nodes: 3, TasksPerNode: 1, Tasks: 3, CPUsPerTask: 1, Ranks: 1, WholeHost: true, Exclusive: true}}, nil},
		{"ppn as threads, on a named host too", Conventions{PPNAsThreads: true}, "nodes=n1:ppn=4",
			[]SlurmPart{{Nodes: 1, TasksPerNode: 1, Tasks: 1, CPUsPerTask: 4, Ranks: 1, Hosts: []string{"n1"}}}, nil},
		{"mem for each node is not shared out by cores", Conventions{MemoryPerNode: true}, "nodes=1:ppn=3+1,mem=8mb",
			[]SlurmPart{
				{Nodes: 1, TasksPerNode: 3, Tasks: 3, CPUsPerTask: 1, Ranks: 3, MemoryPerNode: 8},
				{Nodes: 1, TasksPerNode: 1, Tasks: 1, CPUsPerTask: 1, Ranks: 1, MemoryPerNode: 8},
			}, []string{"nodes=1:ppn=3+1"}},
		{"vmem for each node stands in for mem", Conventions{VirtualMemoryPerNode: true}, "nodes=3:ppn=2,vmem=6mb",
			[]SlurmPart{{Nodes: 3, TasksPerNode: 2, Tasks: 6, CPUsPerTask: 1, Ranks: 2, MemoryPerNode: 6}},
			[]string{"vmem=6mb"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			request, parsed, err := tt.conventions.Parse(resourceList(tt.list), Torque)
			testbed.Check(t, err)
			job, translated := ToSlurm(SlurmInput{Request: request}, SlurmSite{})
			var approximated []string
			for _, f := range append(parsed, translated...) {
				if f.Level == Approximated {
					approximated = append(approximated, f.Subject)
				}
			}
			testbed.Equal(t, tt.list, []any{tt.want, tt.approximated}, []any{job.Parts, approximated})
		})
	}
}
