package query

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// margin is what a request that fits has beyond what the job used. What it ran out of is doubled instead.
const margin = 1.25

// fit returns a value for -l that would have fitted a job, or nothing if it did not run.
func fit(job *pbs.Job, used *api.FinishedJob) string {
	if used.Started == 0 || used.Ending == api.Lost || used.Ending == api.NotStarted {
		return ""
	}
	if *used.ExitStatus == backends.ExitCPUTime && used.CPUTime != nil {
		return "cput=" + translate.FormatTime(roundTime(2*int64(*used.CPUTime)))
	}
	return fitArray(job, used, used.Ending == api.OutOfTime, used.Ending == api.OutOfMemory)
}

// fitArray is fit for the highest figures of several jobs, any of which may have run out of time or memory.
func fitArray(job *pbs.Job, used *api.FinishedJob, outOfTime, outOfMemory bool) string {
	walltime := roundTime(int64(margin * float64(used.Walltime+1)))
	switch limit := time.Duration(used.WalltimeLimit) * time.Second; {
	case outOfTime:
		walltime = roundTime(2 * max(used.WalltimeLimit, used.Walltime))
	case outOfMemory:
		// How long it would have run is not known.
		walltime = limit
	case used.Walltime <= used.WalltimeLimit && limit > 0:
		walltime = min(walltime, limit)
	}
	memory := roundSize(int64(margin * float64(used.Memory)))
	if outOfMemory {
		memory = roundSize(2 * max(used.MemoryLimit, used.Memory))
	} else if used.Memory < used.MemoryLimit {
		memory = min(memory, used.MemoryLimit)
	}
	cores := used.Cores
	// A job that ran out of memory may not have come to its parallel part.
	if used.Efficiency != nil && !outOfMemory {
		// A tenth of a core is no reason for another.
		cores = max(int(math.Ceil(*used.Efficiency*float64(used.Cores)-0.1)), 1)
	}
	var entries []string
	request, _, _ := job.Request() // Without one, there is no shape to change.
	switch {
	case job.Tasks != "":
		// -L holds the cores and the memory, and allows neither beside it.
	case len(request.Groups) == 1 && request.Groups[0].Count == 1:
		entries = fitChunk(job, strconv.Itoa(cores), memory)
	default:
		entries = fitChunks(job, &request, strconv.Itoa(cores), outOfMemory)
	}
	if outOfMemory {
		entries = append(entries, doubledLimits(job, &request)...)
	}
	if walltime > 0 {
		entries = append(entries, "walltime="+translate.FormatTime(walltime))
	}
	return strings.Join(entries, ",")
}

// fitChunk gives a job of one chunk these cores and this memory, in the words in which it asked.
func fitChunk(job *pbs.Job, cores string, memory int64) (entries []string) {
	if chunk := job.Resources.Get("select"); chunk != "" {
		if !strings.Contains(chunk, "mpiprocs=") && !strings.Contains(chunk, "ompthreads=") {
			chunk = withPart(chunk, "ncpus", cores)
		}
		if memory > 0 {
			chunk = withPart(chunk, "mem", formatSize(memory))
		}
		return []string{"select=" + chunk}
	}
	switch nodes := job.Resources.Get("nodes"); {
	case nodes != "":
		entries = append(entries, "nodes="+withPart(nodes, "ppn", cores))
	case job.Resources.Get("ncpus") != "":
		entries = append(entries, "ncpus="+cores)
	case job.Resources.Get("procs") != "":
		entries = append(entries, "procs="+cores)
	}
	if memory > 0 {
		entries = append(entries, "mem="+formatSize(memory))
	}
	return entries
}

// fitChunks keeps a wider job's shape and never lowers its memory, since how it divides its work is not known.
func fitChunks(job *pbs.Job, request *translate.Request, cores string, outOfMemory bool) (entries []string) {
	groups, factor := request.Groups, int64(1)
	if outOfMemory {
		factor = 2
	}
	if asked := job.Resources.Get("select"); asked != "" {
		chunks := strings.Split(asked, "+")
		for i := range min(len(chunks), len(groups)) {
			if groups[i].Memory > 0 {
				chunks[i] = withPart(chunks[i], "mem", formatSize(factor*groups[i].Memory))
			}
		}
		return []string{"select=" + strings.Join(chunks, "+")}
	}
	if job.Resources.Get("procs") != "" {
		entries = append(entries, "procs="+cores)
	} else if nodes := job.Resources.Get("nodes"); nodes != "" {
		entries = append(entries, "nodes="+nodes)
	}
	if request.Memory > 0 {
		entries = append(entries, "mem="+formatSize(factor*request.Memory))
	}
	return entries
}

// doubledLimits returns the job's other limits on memory, any of which may be the one that it ran into.
func doubledLimits(job *pbs.Job, request *translate.Request) (entries []string) {
	double := func(name string, limit int64) {
		if job.Resources.Get(name) != "" && limit > 0 {
			entries = append(entries, name+"="+formatSize(2*limit))
		}
	}
	double("pmem", request.ProcessMemory)
	double("vmem", request.VirtualMemory)
	double("pvmem", request.ProcessVirtualMemory)
	return entries
}

// withPart sets one of the parts, between colons, of a value such as "1:ppn=8:fast".
func withPart(value, name, amount string) string {
	parts := strings.Split(value, ":")
	if i := slices.IndexFunc(parts, func(part string) bool { return strings.HasPrefix(part, name+"=") }); i >= 0 {
		parts[i] = name + "=" + amount
		return strings.Join(parts, ":")
	}
	return value + ":" + name + "=" + amount
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

func roundTime(seconds int64) time.Duration {
	if seconds > 3600 {
		return time.Duration(roundUp(seconds, 900)) * time.Second
	}
	return time.Duration(roundUp(max(seconds, 1), 60)) * time.Second
}

func roundSize(bytes int64) int64 {
	if bytes > 2<<30 {
		return roundUp(bytes, 1<<30)
	}
	return roundUp(bytes, 64<<20)
}

func formatSize(bytes int64) string {
	if bytes%(1<<30) == 0 {
		return fmt.Sprintf("%dgb", bytes>>30)
	}
	return fmt.Sprintf("%dmb", roundUp(bytes, 1<<20)>>20)
}
