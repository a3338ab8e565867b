package fairshare

import (
	"math"

	"github.com/pbsgate/pbsgate/backends"
)

// chargeSteps is how finely a core is divided. It is a power of two, so that sums of charges stay exact.
const chargeSteps = 64

// MaxCharge is the most cores that one job is charged as, which keeps an hour's sum from overflowing.
const MaxCharge = 1 << 20

// Tariff says how many cores a job is charged as. The zero value charges for its cores alone.
type Tariff struct {
	// GPUCores is added for each GPU.
	GPUCores float64
	// MemoryPerCore, unless zero, is the bytes that count as a core. A job pays for its cores or for its memory,
	// whichever is more.
	MemoryPerCore int64
	// Equivalents takes the bytes for a core from each of the job's nodes while MemoryPerCore is zero.
	Equivalents bool
}

// Part is what a job has of one node, or what the node has in all. Memory is in bytes.
type Part struct {
	Cores, GPUs int
	Memory      int64
}

// PartsOf sums slots by their host.
func PartsOf(slots []backends.Slot) map[string]Part {
	parts := map[string]Part{}
	for _, slot := range slots {
		p := parts[slot.Host]
		parts[slot.Host] = Part{p.Cores + len(slot.Cores), p.GPUs + len(slot.GPUs), p.Memory + slot.Memory}
	}
	return parts
}

// Cores returns the charge for a job's parts of some hosts. An exclusive job pays for all of their cores and GPUs.
// sizeOf is asked only if it matters, and returns zero for what is unknown.
func (t Tariff) Cores(parts map[string]Part, exclusive bool, sizeOf func(host string) Part) float64 {
	var cores, gpus, memory float64
	for host, part := range parts {
		if exclusive {
			whole := sizeOf(host)
			part.Cores, part.GPUs = max(part.Cores, whole.Cores), max(part.GPUs, whole.GPUs)
		}
		cores, gpus = cores+float64(part.Cores), gpus+float64(part.GPUs)
		if t.MemoryPerCore > 0 {
			memory += float64(part.Memory) / float64(t.MemoryPerCore)
		} else if t.Equivalents && part.Memory > 0 {
			if whole := sizeOf(host); whole.Memory > 0 {
				memory += float64(whole.Cores) * min(float64(part.Memory)/float64(whole.Memory), 1)
			}
		}
	}
	return math.Round(min(max(cores, memory)+t.GPUCores*gpus, MaxCharge)*chargeSteps) / chargeSteps
}
