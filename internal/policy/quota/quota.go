// Package quota holds the site's limits on what runs and on what waits, and counts the jobs of all backends against
// them. Make a [Ledger], give it [Rules], and give each backend a [Book] of it. The package does no I/O and reads no
// clock.
package quota

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/translate"
)

// Measure is a thing that can be limited.
type Measure int

// The measures. Memory is in bytes. A job's last two are what is left of its walltime, times its cores and as it is.
const (
	Jobs Measure = iota
	Cores
	Nodes
	Memory
	GPUs
	CoreSeconds
	Seconds
	measures
)

var measureNames = [measures]struct{ own, maui string }{
	{"jobs", "JOB"}, {"cores", "PROC"}, {"nodes", "NODE"}, {"memory", "MEM"}, {"gpus", "GPU"},
	{"core_seconds", "PS"}, {"seconds", "WC"},
}

func (m Measure) String() string { return measureNames[m].own }

// MauiName returns what follows MAX in the name of Maui's limit.
func (m Measure) MauiName() string { return measureNames[m].maui }

// MeasureNamed is the reverse of [Measure.String].
func MeasureNamed(name string) (Measure, bool) {
	for m := range measures {
		if m.String() == name {
			return m, true
		}
	}
	return 0, false
}

func (m Measure) isTimed() bool { return m >= CoreSeconds }

func (m Measure) format(amount int64) string {
	if m == Memory {
		return strconv.FormatInt(amount>>20, 10) + "mb of memory"
	}
	if amount == 1 {
		return "1 " + strings.TrimSuffix(m.String(), "s")
	}
	return strconv.FormatInt(amount, 10) + " " + m.String()
}

const (
	// Unlimited is the amount of a rule that lifts a default.
	Unlimited = math.MaxInt64
	// AssumedWalltime is how long a job without a walltime is taken to run.
	AssumedWalltime = 100 * 24 * time.Hour
	// mostOfOneJob keeps sums from overflowing.
	mostOfOneJob = 1 << 48
)

// Amounts has a quantity of each measure.
type Amounts [measures]int64

// Covers reports whether no part of a is less than that of b.
func (a *Amounts) Covers(b *Amounts) bool {
	for m := range a {
		if a[m] < b[m] {
			return false
		}
	}
	return true
}

// DemandOf returns the least that a request will hold. It may come to more nodes, and whole hosts to more cores.
func DemandOf(r *translate.Request) Amounts {
	demand := Amounts{Jobs: 1, Cores: int64(r.Processors())}
	for _, g := range r.Groups {
		demand[GPUs] += int64(g.Count) * int64(g.GPUs)
		demand[Memory] += product(int64(g.Count), r.ChunkMemory(g))
		if g.Spread && g.Host == "" {
			demand[Nodes] += int64(g.Count)
		}
	}
	demand[Nodes] = max(demand[Nodes], 1)
	demand.SetWalltime(r.Walltime)
	return demand
}

// SetWalltime works out the two measures of time.
func (a *Amounts) SetWalltime(walltime time.Duration) {
	if walltime <= 0 {
		walltime = AssumedWalltime
	}
	a[Seconds] = int64(walltime / time.Second)
	a[CoreSeconds] = product(a[Cores], a[Seconds])
}

func product(a, b int64) int64 { return int64(min(float64(a)*float64(b), mostOfOneJob)) }
