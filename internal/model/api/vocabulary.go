package api

import (
	"cmp"
	"strings"
)

// The server's attributes that make its [Vocabulary].
const (
	AttrParallelEnvironments = "parallel_environments"
	AttrProjects             = "projects"
	AttrMemoryResources      = "memory_resources"
	AttrGPUResources         = "gpu_resources"
	AttrLSFMemoryUnit        = "lsf_memory_unit"
	AttrLSFMemoryScope       = "lsf_memory_scope"
)

// What an amount counts for.
const (
	PerSlot = "slot"
	PerHost = "host"
	PerJob  = "job"
)

// Vocabulary holds a site's own words in other systems' requests.
type Vocabulary struct {
	ParallelEnvironments          []ParallelEnvironment
	Projects                      []string
	MemoryResources, GPUResources []SiteResource
	// LSFMemoryUnit is the bytes that a bare 1 stands for. LSFMemoryScope is [PerHost], [PerSlot] or [PerJob].
	LSFMemoryUnit  int64
	LSFMemoryScope string
}

// ParallelEnvironment is a name for a value of the job attribute slot_rule.
type ParallelEnvironment struct{ Name, Rule string }

// SiteResource is a site's name for memory or for GPUs. Its amount is for each slot, or else for the job.
type SiteResource struct {
	Name    string
	PerSlot bool
}

// VocabularyOf reads the server's attributes, which every user may list. Without any, it gives the defaults.
func VocabularyOf(server Attributes) Vocabulary {
	resources := func(attribute, usualScope string) (list []SiteResource) {
		for _, entry := range server.Members(attribute) {
			name, scope, _ := strings.Cut(entry, ":")
			list = append(list, SiteResource{name, cmp.Or(scope, usualScope) == PerSlot})
		}
		return list
	}
	units := map[string]int64{"KB": 1 << 10, "GB": 1 << 30}
	v := Vocabulary{
		Projects:        server.Members(AttrProjects),
		MemoryResources: resources(AttrMemoryResources, PerSlot), GPUResources: resources(AttrGPUResources, PerJob),
		LSFMemoryUnit:  cmp.Or(units[server.Get(AttrLSFMemoryUnit)], 1<<20),
		LSFMemoryScope: cmp.Or(server.Get(AttrLSFMemoryScope), PerHost),
	}
	for _, entry := range server.Members(AttrParallelEnvironments) {
		name, rule, _ := strings.Cut(entry, ":")
		v.ParallelEnvironments = append(v.ParallelEnvironments, ParallelEnvironment{name, rule})
	}
	return v
}

// LSFUnit returns the name of [Vocabulary.LSFMemoryUnit].
func (v Vocabulary) LSFUnit() string {
	return map[int64]string{1 << 10: "KB", 1 << 20: "MB", 1 << 30: "GB"}[v.LSFMemoryUnit]
}

// LSFSettings returns the lines of an lsf.conf, from which tools learn how to write a figure of memory.
func (v Vocabulary) LSFSettings() []string {
	perTask, perJob := "N", "Y"
	if v.LSFMemoryScope == PerSlot {
		perTask, perJob = "Y", "N"
	}
	return []string{
		"LSF_UNIT_FOR_LIMITS=" + v.LSFUnit(), "RESOURCE_RESERVE_PER_TASK=" + perTask, "LSB_JOB_MEMLIMIT=" + perJob,
		"LSB_BSUB_PARSE_SCRIPT=Y", "LSB_STDOUT_DIRECT=Y",
	}
}
