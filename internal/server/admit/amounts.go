package admit

import (
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// amountsOf returns the whole job's quantities by resource name, with the counts that follow from its layout.
func (s *Site) amountsOf(job *pbs.Job, queue *config.Queue) (map[string]int64, error) {
	request, _, err := s.Requests.Request(&job.Settings)
	if err != nil {
		return nil, err
	}
	amounts := map[string]int64{}
	for _, r := range job.Resources {
		if amount, ok := translate.Amount(r.Name, r.Value); ok {
			amounts[r.Name] = amount
		}
	}
	widest := 0
	if slices.ContainsFunc(request.Groups, func(g translate.Group) bool { return g.WholeHost }) {
		widest = s.widestNode(queue)
	}
	var cores, gpus, memory int64
	for _, g := range request.Groups {
		if g.WholeHost {
			g.Cores = max(g.Cores, widest)
		}
		count := int64(g.Count)
		cores, gpus, memory = cores+count*int64(g.Cores), gpus+count*int64(g.GPUs), addTimes(memory, count, g.Memory)
	}
	// A job that names no GPU uses none, so a queue with a minimum of one takes only GPU jobs.
	amounts["gpus"], amounts["ngpus"] = gpus, gpus
	if memory > 0 {
		amounts["mem"] = max(amounts["mem"], memory)
	}
	if request.ChunkVirtualMemory > 0 {
		amounts["vmem"] = request.VirtualMemory
	}
	if hasLayout(job) {
		amounts["procct"] = cores
	}
	if count, err := strconv.ParseInt(job.NodeCount(), 10, 64); err == nil {
		amounts["nodect"] = count
	}
	return amounts, nil
}

// addTimes returns sum + count*size, but stops short of an overflow, which would pass every maximum.
func addTimes(sum, count, size int64) int64 {
	const most = 1 << 62
	if size > (most-sum)/count {
		return most
	}
	return sum + count*size
}

// widestNode returns the most cores that a whole node can bring a job in the queue. A routing queue may lead to any
// backend.
func (s *Site) widestNode(queue *config.Queue) (widest int) {
	for name := range s.Backends {
		if queue.Type == config.Route || s.Config.BackendOf(queue) == name {
			for _, cores := range s.NodeSizes(name) {
				widest = max(widest, cores)
			}
		}
	}
	return widest
}
