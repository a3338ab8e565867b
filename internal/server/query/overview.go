package query

import (
	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// Overview gives the load of every node and queue.
func (r *Reader) Overview(c access.Caller) *api.Overview {
	s := r.State()
	out := &api.Overview{
		Time: r.Now().Unix(), Server: s.Name, User: c.User.Name, Operator: c.Role(s.Config) >= config.Operator,
		SeesAll: c.SeesAll(s.Config), Queues: []api.QueueLoad{},
	}
	names := []string{backends.Native}
	for _, configured := range s.Config.Backends {
		names = append(names, configured.Name)
	}
	running := runningUse(s, c)
	for _, name := range names {
		if backend := r.Backends()[name]; backend != nil {
			load := backendLoad(name, backend)
			load.Running = running[name]
			out.Backends = append(out.Backends, load)
		}
	}
	counts := s.CountStates()
	for _, q := range s.Config.Queues {
		jobs := counts[q.Name]
		load := api.QueueLoad{
			Name: q.Name, Enabled: q.Enabled.Value, Started: q.Started.Value, Queued: jobs[pbs.Queued],
			Running: jobs[pbs.Running] + jobs[pbs.Suspended], Held: jobs[pbs.Held] + jobs[pbs.Waiting],
		}
		if q.Type != config.Route {
			load.Backend = s.Config.BackendOf(q)
		}
		out.Queues = append(out.Queues, load)
	}
	return out
}

func backendLoad(name string, backend backends.Backend) api.BackendLoad {
	watched, tells := backend.(backends.Watched)
	out := api.BackendLoad{
		Name: name, Native: name == backends.Native, Works: !tells || watched.Works(), Nodes: []api.NodeLoad{},
	}
	for _, n := range backend.Nodes() {
		load := LoadOf([]backends.Node{n})
		out.Nodes = append(out.Nodes, api.NodeLoad{
			Name: n.Name, Cores: n.Cores, UsedCores: load.Cores.Used, GPUs: n.GPUs, UsedGPUs: load.GPUs.Used,
			Memory: n.Memory, UsedMemory: load.Memory.Used, Features: api.Convert[api.Text](n.Features),
			Down: n.Down, Offline: n.Offline, Note: api.Text(n.Note), Message: api.Text(n.Message),
		})
	}
	return out
}

// runningUse returns the use by backend.
func runningUse(s *snapshot.State, c access.Caller) map[string][]api.RunningUse {
	const quarter = 15 * 60
	type period struct {
		backend string
		number  int64
	}
	type sum struct{ cores, weighedStarts int64 }
	sums, seesAll := map[period]sum{}, c.SeesAll(s.Config)
	for job := range s.RowsLike((*pbs.Job).IsRunning) {
		if !seesAll && !c.Owns(job) {
			continue
		}
		started := job.Attempt.Started.Unix()
		key := period{job.Attempt.Backend, started / quarter}
		for _, slot := range job.Attempt.Slots {
			if cores := int64(len(slot.Cores)); cores > 0 {
				sums[key] = sum{sums[key].cores + cores, sums[key].weighedStarts + cores*started}
			}
		}
	}
	use := map[string][]api.RunningUse{}
	for key, total := range sums {
		mean := api.RunningUse{Since: total.weighedStarts / total.cores, Cores: int(total.cores)}
		use[key.backend] = append(use[key.backend], mean)
	}
	return use
}
