package query

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// Objects describes all configured objects of one kind.
func (r *Reader) Objects(c access.Caller, kind api.Kind) (*api.Objects, error) {
	s := r.State()
	reply := &api.Objects{Server: s.Name, Objects: []api.Object{}}
	add := func(name string, attributes api.Attributes) {
		reply.Objects = append(reply.Objects, api.Object{Name: name, Attributes: attributes})
	}
	switch kind {
	case api.Server:
		add(reply.Server, s.Config.Server.Describe(serverStatus(s)))
	case api.Queue:
		counts := s.CountStates()
		for _, q := range s.Config.Queues {
			mtime := api.Attribute{Name: pbs.AttrMTime, Value: api.Text(strconv.FormatInt(q.Modified, 10)), Time: true}
			add(q.Name, q.Describe(append(countAttributes(counts[q.Name]), mtime)))
		}
	case api.Backend:
		for _, b := range s.Config.Backends {
			add(b.Name, b.Describe())
		}
	case api.Reservation:
		reply.Objects = describeReservations(s.Config, r.Now())
	case api.User, api.Group, api.Account, api.QOS:
		for _, party := range s.Config.Parties(kind) {
			add(party.Name, party.Describe())
		}
	case api.Node:
		reply.Objects = r.describeNodes(s, c)
	default:
		return nil, pbs.Refusef(pbs.InvalidRequest, "%q is not %s", kind, api.KindNames)
	}
	return reply, nil
}

func attribute(name, value string) api.Attribute {
	return api.Attribute{Name: name, Value: api.Text(value)}
}

func serverStatus(s *snapshot.State) api.Attributes {
	serverState := "Idle"
	if s.Config.Server.Scheduling.Value {
		serverState = "Active"
	}
	return append(countAttributes(s.CountStates()[""]), attribute(config.AttrServerState, serverState),
		attribute(config.AttrPBSVersion, pbs.TorqueVersion),
		attribute(config.AttrNextJobNumber, strconv.FormatInt(s.NextJob, 10)))
}

func countAttributes(c map[pbs.State]int) api.Attributes {
	const form = "Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:0 Complete:%d "
	total := 0
	for _, n := range c {
		total += n
	}
	return api.Attributes{
		attribute(config.AttrTotalJobs, strconv.Itoa(total)),
		attribute(config.AttrStateCount, fmt.Sprintf(form,
			c[pbs.Queued], c[pbs.Held], c[pbs.Waiting], c[pbs.Running]+c[pbs.Suspended], c[pbs.Completed])),
	}
}

func (r *Reader) describeNodes(s *snapshot.State, c access.Caller) []api.Object {
	objects := []api.Object{}
	configured, conventions := map[string]*config.Node{}, s.Config.Server.Conventions()
	for _, n := range s.Config.Nodes {
		configured[n.Name] = n
	}
	var planned []backends.Node
	for name := range r.Backends().Planners() {
		planned = append(planned, r.Backends()[name].Nodes()...)
	}
	for _, n := range planned {
		if node := configured[n.Name]; node != nil {
			live := nodeStatus(n, conventions)
			if !node.GPUs.IsSet && n.GPUs > 0 {
				live = append(live, api.Attribute{Name: config.AttrGPUs, Value: api.Text(strconv.Itoa(n.GPUs)), ReadOnly: true})
			}
			objects = append(objects, api.Object{Name: n.Name, Attributes: node.Describe(live)})
		}
	}
	for _, b := range s.Config.Backends {
		backend := r.Backends()[b.Name]
		if backend == nil {
			continue
		}
		for _, n := range withForeigners(backend.Nodes(), b.Name, r.visibleForeigners(s, c, b.Name)) {
			node := config.Node{
				Cores: config.Optional[int]{Value: n.Cores, IsSet: true},
				GPUs:  config.Optional[int]{Value: n.GPUs, IsSet: n.GPUs > 0}, Properties: n.Features, Note: n.Note,
			}
			for _, name := range slices.Sorted(maps.Keys(n.Generic)) {
				if name != "gpu" {
					node.Generic = append(node.Generic, fmt.Sprintf("%s:%d", name, n.Generic[name]))
				}
			}
			attributes := append(node.Describe(nodeStatus(n, conventions)), attribute(config.AttrBackend, b.Name))
			// These count all jobs, also those that the caller may not see.
			if n.BusyCores > 0 {
				attributes = append(attributes, attribute(config.AttrDedicatedThreads, strconv.Itoa(n.BusyCores)))
			}
			if n.BusyGPUs > 0 {
				attributes = append(attributes, attribute(config.AttrDedicatedGPUs, strconv.Itoa(n.BusyGPUs)))
			}
			for i := range attributes {
				attributes[i].ReadOnly = true
			}
			objects = append(objects, api.Object{Name: n.Name, Attributes: attributes})
		}
	}
	return objects
}

func nodeStatus(n backends.Node, conventions pbs.Conventions) api.Attributes {
	var states, jobs []string
	for i, applies := range [...]bool{n.Down, n.Offline, n.Full} {
		if applies {
			states = append(states, [...]string{"down", "offline", "job-exclusive"}[i])
		}
	}
	if states == nil {
		states = []string{"free"}
	}
	live := api.Attributes{attribute(config.AttrState, strings.Join(states, ","))}
	for _, tenant := range n.Jobs {
		for _, cores := range conventions.FormatCores(tenant.Cores) {
			jobs = append(jobs, cores+"/"+tenant.JobID)
		}
	}
	separator := ","
	if conventions.ExpandedHosts {
		separator = ", "
	}
	if jobs != nil {
		live = append(live, attribute(config.AttrJobs, strings.Join(jobs, separator)))
	}
	if !n.Reported.IsZero() {
		status := fmt.Sprintf("opsys=linux,totmem=%[1]dkb,availmem=%[2]dkb,physmem=%[1]dkb,ncpus=%[3]d,loadave=%.2[4]f",
			n.Memory>>10, n.FreeMemory>>10, n.Cores, n.Load)
		if n.Version != "" {
			status += ",version=" + n.Version
		}
		status += fmt.Sprintf(",rectime=%d", n.Reported.Unix())
		if n.Message != "" {
			status += ",message=" + n.Message
		}
		live = append(live, attribute(config.AttrStatus, status))
	}
	return live
}

// JobCounts returns the number of jobs and elements in each state, for every queue.
func (r *Reader) JobCounts() map[string]map[pbs.State]int {
	s := r.State()
	counts, byQueue := s.CountStates(), map[string]map[pbs.State]int{}
	for _, q := range s.Config.Queues {
		byQueue[q.Name] = counts[q.Name]
	}
	return byQueue
}
