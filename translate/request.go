// Package translate turns PBS resource lists into a [Request], and a Request into a Slurm job description.
// Start with [Parse]. Whatever cannot be carried over exactly comes back as a [Finding]. The package does no I/O.
package translate

import "time"

// Resource is one entry of a resource list, as it was written.
type Resource struct {
	Name     string   `json:"name"`
	Value    string   `json:"value"`
	Position Position `json:"position,omitzero"`
}

// Names under which two options other than -l enter a resource list.
const (
	// Tasks is the name for the value of one -L option. It may be repeated.
	Tasks = "-L"
	// Extensions is the name for the value of -W x=.
	Extensions = "-W x"
)

// Launcher is a resource that names the program with which a script starts its tasks. Only Slurm has [Srun].
const (
	Launcher = "launcher"
	Srun     = "srun"
)

// Request is what a job asks for, in no scheduler's words. A limit of zero is no limit. Sizes are in bytes.
type Request struct {
	// Groups is never empty. The job's script runs on the first host of the first group.
	Groups []Group `json:"groups"`
	// Pack puts all chunks on one host.
	Pack bool `json:"pack,omitempty"`
	// Exclusive keeps other jobs off the job's hosts.
	Exclusive bool `json:"exclusive,omitempty"`
	// Hosts, if not empty, are the only hosts that the job may use.
	Hosts []string `json:"hosts,omitempty"`
	// ExcludedHosts are hosts that the job must not use. They need not exist.
	ExcludedHosts []string `json:"excluded_hosts,omitempty"`

	Walltime       time.Duration `json:"walltime_ns,omitempty"`
	CPUTime        time.Duration `json:"cpu_time_ns,omitempty"`
	ProcessCPUTime time.Duration `json:"process_cpu_time_ns,omitempty"`

	// Memory and VirtualMemory are for the whole job. See [Request.ChunkMemory].
	Memory               int64 `json:"memory,omitempty"`
	VirtualMemory        int64 `json:"virtual_memory,omitempty"`
	ProcessMemory        int64 `json:"process_memory,omitempty"`
	ProcessVirtualMemory int64 `json:"process_virtual_memory,omitempty"`
	FileSize             int64 `json:"file_size,omitempty"`
	// ChunkVirtualMemory is set if VirtualMemory is the sum of this amount for each chunk.
	ChunkVirtualMemory int64 `json:"chunk_virtual_memory,omitempty"`

	Nice     int    `json:"nice,omitempty"`
	Prologue string `json:"prologue,omitempty"`
	Epilogue string `json:"epilogue,omitempty"`
	// WarnSignal, a name such as "TERM", is sent WarnBefore ahead of the walltime.
	WarnSignal string        `json:"warn_signal,omitempty"`
	WarnBefore time.Duration `json:"warn_before_ns,omitempty"`
	// StartInWorkDir starts the script in the folder that it was submitted from.
	StartInWorkDir bool `json:"start_in_work_dir,omitempty"`
	// Pro is set for a request in PBS Pro's dialect.
	Pro bool `json:"pro,omitempty"`

	// Site holds the resources whose meaning is the site's, such as qos or gres. A backend honours or reports each.
	Site []Resource `json:"site,omitempty"`
	// GPUGres is the gres entry that gave each chunk its GPUs, if one did. It is in Site too if it names anything else.
	GPUGres Resource `json:"gpu_gres,omitzero"`

	// sources are the entries that the request was made from. They place findings, and are no part of what is asked for.
	sources []source
	// unmet is what [Request.Refusals] reports.
	unmet []unmet
}

// source is an entry of a resource list, and how well [Parse] carried it over as a whole.
type source struct {
	Resource
	Level Level
}

// Group is a number of like chunks. A chunk is never split between hosts.
type Group struct {
	Count int `json:"count"`
	// Cores, Ranks, Threads, GPUs and Memory are per chunk. Ranks is its number of lines in the node file, and
	// Threads the value of NCPUS.
	Cores   int   `json:"cores"`
	Ranks   int   `json:"ranks"`
	Threads int   `json:"threads"`
	GPUs    int   `json:"gpus,omitempty"`
	Memory  int64 `json:"memory,omitempty"`
	// OneTask makes each chunk a single rank on Slurm.
	OneTask bool `json:"one_task,omitempty"`
	// WholeHost widens each chunk to all cores of its host.
	WholeHost bool `json:"whole_host,omitempty"`
	// Spread gives each chunk a host that no other spread chunk has. It has no effect together with Host.
	Spread bool `json:"spread,omitempty"`
	// Host names the host or, where no host has that name, a property of it, as a bare word does under Torque.
	Host string `json:"host,omitempty"`
	// Features are properties that the host must all have. An entry "a|b" is met by either, and "!a" by a host
	// that lacks a. See [MeetsFeature].
	Features []string `json:"features,omitempty"`
}

// Processors returns the number of cores asked for, which Torque calls procct.
func (r *Request) Processors() int {
	total := 0
	for _, g := range r.Groups {
		total += g.Count * g.Cores
	}
	return total
}

// ChunkMemory returns the memory that one chunk of g needs: the largest of its own, its cores' share of the job's,
// and the per-process amount for each of its cores.
func (r *Request) ChunkMemory(g Group) int64 {
	share := float64(r.Memory) * float64(g.Cores) / float64(max(r.Processors(), 1))
	perProcess := float64(r.ProcessMemory) * float64(g.Cores)
	return max(g.Memory, int64(min(max(share, perProcess), 1<<62)))
}

// SiteValue returns the value of the named resource in Site, or nothing.
func (r *Request) SiteValue(name string) string {
	for i := range r.Site {
		if r.Site[i].Name == name {
			return r.Site[i].Value
		}
	}
	return ""
}
