package config

import (
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// The values of the conventions that differ from Torque 6.1's.
const (
	bareCores      = "cores"
	bareWholeNodes = "whole_nodes"
	ppnAsThreads   = "threads"
	nodeScope      = "node"
	expandedHosts  = "expanded"
)

func conventionRows() []row[Server] {
	type S = Server
	return []row[S]{
		truth(AttrNodePacking, func(s *S) *Optional[bool] { return &s.NodePacking }).by(Manager),
		word("bare_nodes", func(s *S) *string { return &s.BareNodes },
			choice("hosts", bareCores, bareWholeNodes)).by(Manager),
		word("slurm_ppn", func(s *S) *string { return &s.SlurmPPN }, choice("tasks", ppnAsThreads)).by(Manager),
		word("mem_scope", func(s *S) *string { return &s.MemScope }, choice("job", nodeScope)).by(Manager),
		word("vmem_scope", func(s *S) *string { return &s.VmemScope }, choice("job", nodeScope)).by(Manager),
		word("exec_host_style", func(s *S) *string { return &s.ExecHostStyle }, choice("ranges", expandedHosts)).by(Manager),
	}
}

// Conventions returns the conventions for a job that is submitted now.
func (s *Server) Conventions() pbs.Conventions {
	c := pbs.Conventions{ExpandedHosts: s.ExecHostStyle == expandedHosts, Conventions: translate.Conventions{
		PackNodes: s.NodePacking.Value, PPNAsThreads: s.SlurmPPN == ppnAsThreads, MemoryPerNode: s.MemScope == nodeScope,
		VirtualMemoryPerNode: s.VmemScope == nodeScope || (s.VmemScope == "" && s.LegacyVmem.Value),
	}}
	switch s.BareNodes {
	case bareCores:
		c.BareNodes = translate.BareCores
	case bareWholeNodes:
		c.BareNodes = translate.BareWholeNodes
	}
	return c
}
