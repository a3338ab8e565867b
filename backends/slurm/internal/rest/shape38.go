package rest

import (
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/translate"
)

// shape38 is v0.0.38, whose fields are the options of sbatch.
type shape38 struct{}

type part38 struct {
	commonPart
	Minutes       int    `json:"time_limit,omitempty"`
	MemoryPerNode int64  `json:"memory_per_node,omitempty"`
	MemoryPerCPU  int64  `json:"memory_per_cpu,omitempty"`
	Gres          string `json:"gres,omitempty"`
	Hosts         string `json:"nodelist,omitempty"`
	Excluded      string `json:"exclude_nodes,omitempty"`
	Exclusive     string `json:"exclusive,omitempty"`
	// The field requeue turns requeueing on, whatever its value.
	NoRequeue   bool              `json:"no_requeue"`
	Environment map[string]string `json:"environment"`
}

func (shape38) part(s Submission, p translate.SlurmPart) any {
	part := part38{
		commonPart: newCommonPart(s, p), Minutes: s.Job.Minutes, MemoryPerNode: p.MemoryPerNode, MemoryPerCPU: p.MemoryPerCPU,
		Gres: gres(p, ""), Hosts: strings.Join(p.Hosts, ","), Excluded: strings.Join(p.Excluded, ","),
		NoRequeue: true, Environment: map[string]string{"PATH": home.DefaultPath},
	}
	if p.Exclusive {
		part.Exclusive = "exclusive"
	}
	return part
}

func (shape38) timeLimit(minutes int) any { return map[string]int{"time_limit": minutes} }
