package admit

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/translate"
)

// Vacancy is a queue and its backend's nodes at one moment. The zero value has no room.
type Vacancy struct {
	queue  *config.Queue
	server *config.Server
	nodes  []backends.Node
}

// VacancyFor looks at the nodes only if the settings, on top of old, leave the number or the layout of the job's slots
// to the server. It may wait for a backend, so the gateway's goroutine must not call it.
func (s *Site) VacancyFor(list Asked, old pbs.Slots, queueName string) Vacancy {
	if !list.changeSlots() {
		return Vacancy{}
	}
	for _, setting := range list {
		switch setting.Name {
		case pbs.AttrSlots:
			old.Range = string(setting.Value)
		case pbs.AttrSlotRule:
			old.Rule = string(setting.Value)
		}
	}
	queue, err := s.Destination(queueName)
	if err != nil || !old.NeedRoom() || s.Backends[s.Config.BackendOf(queue)] == nil {
		return Vacancy{}
	}
	return Vacancy{queue, &s.Config.Server, s.Backends[s.Config.BackendOf(queue)].Nodes()}
}

func (list Asked) changeSlots() bool {
	return slices.ContainsFunc(pbs.SlotAttributes, list.Has) || list.Has(pbs.AttrResourceList)
}

// LayOutSlots gives the job the resources that its slots stand for, if the settings bear on those.
func (list Asked) LayOutSlots(job *pbs.Job, v Vacancy) error {
	if job.Extras == nil || !list.changeSlots() {
		return nil
	}
	slots, _ := list.Find(pbs.AttrSlots)
	return resourceRefusal(job.LayOutSlots(v.roomFor(job), slots.Position))
}

func (v Vacancy) roomFor(job *pbs.Job) pbs.Room {
	if v.queue == nil {
		return pbs.Room{}
	}
	request, _, err := job.Request()
	if err != nil {
		return pbs.Room{}
	}
	bytesEach := job.Extras.Slots.BytesEach()
	room := pbs.Room{Most: pbs.MaxSlots}
	for name, each := range map[string]int64{"procct": 1, "mem": bytesEach} {
		most, bounded := translate.Amount(name, cmp.Or(v.queue.Maxima.Get(name), v.server.Maxima.Get(name)))
		if bounded && each > 0 {
			room.Most = int(min(int64(room.Most), most/each))
		}
	}
	for i := range v.nodes {
		if free := freeSlots(&v.nodes[i], bytesEach); free > 0 && v.suits(&v.nodes[i], &request) {
			room.Free = append(room.Free, free)
		}
	}
	return room
}

func (v Vacancy) suits(n *backends.Node, r *translate.Request) bool {
	host := placement.Host{Name: n.Name, Features: n.Features}
	allows := func(hosts []string) bool { return len(hosts) == 0 || translate.HasHost(hosts, n.Name) }
	return !n.Down && !n.Offline && !n.Full && n.GPUs >= r.Groups[0].GPUs &&
		allows(r.Hosts) && allows(v.queue.Hosts) && !translate.HasHost(r.ExcludedHosts, n.Name) &&
		host.HasAll(r.Groups[0].Features) && host.HasAll(v.queue.Features) &&
		(v.queue.Partition == "" || n.Partition == "" || n.Partition == v.queue.Partition)
}

func freeSlots(n *backends.Node, bytesEach int64) int {
	var cores int
	var memory int64
	for _, tenant := range n.Jobs {
		cores, memory = cores+len(tenant.Cores), memory+tenant.Memory
	}
	free := n.Cores - max(cores, n.BusyCores)
	if bytesEach > 0 && n.Memory > 0 {
		free = int(min(int64(free), (n.Memory-max(memory, n.BusyMemory))/bytesEach))
	}
	return free
}

// checkProject refuses a project that the site does not have. To PBS Pro's jobs a project is a free label.
func (s *Site) checkProject(job *pbs.Job) error {
	known := s.Config.Server.Projects
	if !job.IsDirect() || job.Project == "" || len(known) == 0 || slices.Contains(known, job.Project) {
		return nil
	}
	return Asked{}.badValue(pbs.AttrProject, "there is no project %q; the server's attribute projects lists them",
		job.Project)
}
