package query

import "github.com/pbsgate/pbsgate/backends"

// Share divides a resource. Unavailable is what no job has on nodes that are down or offline.
type Share struct{ Used, Free, Unavailable int64 }

// Load is what jobs have of a backend's nodes, also jobs that did not come through the gateway. Memory is in bytes.
type Load struct {
	Cores, GPUs, Memory Share
	// Occupied is the memory that the nodes say is in use, whatever the jobs asked for.
	Occupied int64
}

// LoadOf sums up nodes.
func LoadOf(nodes []backends.Node) (load Load) {
	for _, n := range nodes {
		var cores, gpus int
		var memory int64
		for _, tenant := range n.Jobs {
			cores += len(tenant.Cores)
			gpus += tenant.GPUs
			memory += tenant.Memory
		}
		if n.Full && cores > 0 {
			// A job that has a host to itself keeps all of its cores from others.
			cores = n.Cores
		}
		inService := !n.Down && !n.Offline
		load.Cores.add(int64(n.Cores), int64(max(cores, n.BusyCores)), inService)
		load.GPUs.add(int64(n.GPUs), int64(max(gpus, n.BusyGPUs)), inService)
		load.Memory.add(n.Memory, max(memory, n.BusyMemory), inService)
		if !n.Down && !n.Reported.IsZero() {
			load.Occupied += n.Memory - n.FreeMemory
		}
	}
	return load
}

func (s *Share) add(total, used int64, inService bool) {
	// A suspended job and the one that it has made room for may have the same cores.
	used = min(used, total)
	s.Used += used
	if inService {
		s.Free += total - used
	} else {
		s.Unavailable += total - used
	}
}
