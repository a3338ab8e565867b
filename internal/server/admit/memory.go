package admit

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// siteMemory returns the limit that the site puts on a job which has set none on its own memory: the most that it could
// have asked for, or else what it would have had by default. It is zero if the site has neither.
func (s *Site) siteMemory(job *pbs.Job, cores int) int64 {
	var defaults, maxima pbs.Resources
	if queue := s.Config.Queue(job.Queue); queue != nil {
		defaults, maxima = queue.Defaults, queue.Maxima
	}
	bounds := memoryFigures(cores, slices.Concat(maxima, s.Config.Server.Maxima))
	for _, party := range s.partiesOf(job) {
		bounds = append(bounds, memoryFigures(cores, s.Config.MaximaOf(party))...)
	}
	if len(bounds) > 0 {
		return slices.Min(bounds)
	}
	return slices.Max(append(memoryFigures(cores, slices.Concat(defaults, s.Config.Server.Defaults)), 0))
}

// memoryFigures returns what the first mem and the first pmem of a list come to for a whole job.
func memoryFigures(cores int, list pbs.Resources) (figures []int64) {
	for name, times := range map[string]int64{"mem": 1, "pmem": int64(cores)} {
		if bytes, _ := translate.Amount(name, list.Get(name)); bytes > 0 {
			figures = append(figures, addTimes(0, times, bytes))
		}
	}
	return figures
}
