package rest

import (
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/translate"
)

// shape40 is v0.0.40 and later, whose fields are those of the controller's own job description.
type shape40 struct{}

type part40 struct {
	commonPart
	Minutes       *wrapped `json:"time_limit,omitempty"`
	MemoryPerNode *wrapped `json:"memory_per_node,omitempty"`
	MemoryPerCPU  *wrapped `json:"memory_per_cpu,omitempty"`
	Gres          string   `json:"tres_per_node,omitempty"`
	Hosts         []string `json:"required_nodes,omitempty"`
	Excluded      []string `json:"excluded_nodes,omitempty"`
	// The field exclusive is ignored from v0.0.42.
	Shared      []string `json:"shared,omitempty"`
	Requeue     bool     `json:"requeue"`
	Environment []string `json:"environment"`
}

func (shape40) part(s Submission, p translate.SlurmPart) any {
	part := part40{
		commonPart: newCommonPart(s, p), Minutes: wrap(s.Job.Minutes), MemoryPerNode: wrap(p.MemoryPerNode),
		MemoryPerCPU: wrap(p.MemoryPerCPU), Gres: gres(p, "gres/"), Hosts: p.Hosts, Excluded: p.Excluded,
		Environment: []string{"PATH=" + home.DefaultPath},
	}
	if p.Exclusive {
		part.Shared = []string{"none"}
	}
	return part
}

func (shape40) timeLimit(minutes int) any {
	return map[string]wrapped{"time_limit": {Set: minutes > 0, Infinite: minutes == 0, Number: int64(minutes)}}
}
