// Package series remembers how much memory and CPU time each running job has used over time. It holds a bounded number
// of samples for a job, in memory only.
package series

import (
	"maps"
	"math"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

const (
	// MaxSamples bounds one attempt's samples.
	MaxSamples = 100
	// leastSweep is the number of series below which no sweep is worth its time.
	leastSweep = 256
)

// Book has the series of all attempts. Its zero value is ready, and it is safe for concurrent use.
type Book struct {
	mu     sync.Mutex
	series map[backends.Key]*series
	// kept is the number of series that the last sweep left.
	kept int
}

// point is small, since a large cluster has millions.
type point struct {
	seconds     uint32
	memory, cpu float32
}

// series has at most one point in each span of 1<<shift seconds.
type series struct {
	points []point
	shift  uint
}

func pointOf(u backends.Usage, memory int64) point {
	return point{uint32(max(u.Walltime, 0) / time.Second), float32(memory), float32(u.CPUTime.Seconds())}
}

// add halves the resolution whenever the series is full.
func (s *series) add(p point) {
	s.points = s.merge(s.points, p)
	for len(s.points) > MaxSamples {
		s.shift++
		thinned := s.points[:0]
		for _, old := range s.points {
			thinned = s.merge(thinned, old)
		}
		s.points = thinned
	}
}

// merge keeps the higher memory of two points that become one, so that no peak is lost.
func (s *series) merge(points []point, p point) []point {
	if len(points) == 0 || p.seconds>>s.shift > points[len(points)-1].seconds>>s.shift {
		return append(points, p)
	}
	last := &points[len(points)-1]
	*last = point{max(last.seconds, p.seconds), max(last.memory, p.memory), max(last.cpu, p.cpu)}
	return points
}

// Note takes in a backend's reports. A job that ends before it has been measured costs nothing.
func (b *Book) Note(statuses []backends.Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range statuses {
		status := &statuses[i]
		s := b.series[status.Key]
		switch {
		case status.Phase.Started() && status.InUse > 0:
			if s == nil {
				s = b.begin(status.Key)
			}
			s.add(pointOf(status.Usage, status.InUse))
		case s != nil && status.Phase == backends.Ended:
			s.add(pointOf(status.Usage, int64(s.points[len(s.points)-1].memory)))
		}
	}
}

func (b *Book) begin(k backends.Key) *series {
	if b.series == nil {
		b.series = map[backends.Key]*series{}
	}
	b.series[k] = &series{}
	return b.series[k]
}

// Sweep drops the series that are no longer wanted. It looks only once their number has grown by a quarter, so it may
// be called often.
func (b *Book) Sweep(wanted func(backends.Key) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.series) < max(b.kept+b.kept/4, leastSweep) {
		return
	}
	maps.DeleteFunc(b.series, func(k backends.Key, _ *series) bool { return !wanted(k) })
	b.kept = len(b.series)
}

// Of returns an attempt's samples, oldest first. Where there are none, its totals stand in, if it has any.
func (b *Book) Of(status *backends.Status) []api.Sample {
	b.mu.Lock()
	defer b.mu.Unlock()
	var points []point
	if s := b.series[status.Key]; s != nil {
		points = s.points
	} else if status.Usage.Memory > 0 {
		points = []point{pointOf(status.Usage, status.Usage.Memory)}
	}
	samples := make([]api.Sample, len(points))
	for i, p := range points {
		const hundredths = 100
		cpu := math.Round(float64(p.cpu)*hundredths) / hundredths
		samples[i] = api.Sample{Seconds: int64(p.seconds), Memory: int64(p.memory), CPUSeconds: cpu}
	}
	return samples
}
