package lsf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	kb = 1 << 10
	mb = 1 << 20
	// hugeLimit is a bare -M that is taken for KB where the hosts are not known.
	hugeLimit = 500_000
	// leastRatio is how many times a bare -M must exceed the bare figure of rusage to be in a smaller unit.
	leastRatio = 500
)

func unitName(unit int64) string { return api.Vocabulary{LSFMemoryUnit: unit}.LSFUnit() }

func scopeName(scope string) string {
	return map[string]string{api.PerSlot: "for each slot", api.PerHost: "on each host", api.PerJob: "in all"}[scope]
}

// readMemory returns the figures of rusage and -M, with their units and scopes settled.
func (j *job) readMemory() (figures []figure, err error) {
	var reserved, limit figure
	if i := slices.IndexFunc(j.usages, func(u usage) bool { return u.name == "mem" }); i >= 0 {
		reserved = j.usages[i].figure
	}
	if o := j.given["-M"]; o.Name != "" {
		if limit, err = parseFigure(o, strings.TrimSuffix(o.Value(), "!")); err != nil {
			return nil, j.record(o, header.Refuse("%v", err))
		}
	}
	site := j.site.Vocabulary()
	inKB := j.limitIsInKB(limit, reserved)
	for i, f := range []figure{reserved, limit} {
		if f.amount == 0 {
			continue
		}
		f.scope = cmp.Or(f.scope, site.LSFMemoryScope)
		if f.unit == 0 {
			f.unit = site.LSFMemoryUnit
			if inKB {
				f.unit = []int64{mb, kb}[i]
			}
			if inKB || j.site.Attributes().Get(api.AttrLSFMemoryUnit) == "" {
				j.Note(f.option, translate.Approximated, translate.Reinterpreted.
					Because("the bare figure is taken for %s %s", unitName(f.unit), scopeName(f.scope)).
					Advise("write a unit, or have the site set %s", api.AttrLSFMemoryUnit))
			}
		}
		figures = append(figures, f)
	}
	return figures, nil
}

// limitIsInKB tells a request that was written for an LSF with no unit set, where -M is in KB and rusage in MB. Either
// the two figures show it, or the site has no unit either and no host could hold as many MB.
func (j *job) limitIsInKB(limit, reserved figure) bool {
	switch {
	case limit.amount == 0 || limit.unit != 0:
		return false
	case reserved.amount > 0 && reserved.unit == 0:
		return limit.amount >= leastRatio*reserved.amount
	case j.site.Attributes().Get(api.AttrLSFMemoryUnit) != "":
		return false
	case slices.ContainsFunc(j.site.Hosts(), func(h siteinfo.Host) bool { return h.Memory > 0 }):
		holds := func(h siteinfo.Host) bool { return float64(h.Memory) >= limit.amount*mb }
		return !slices.ContainsFunc(j.site.Hosts(), holds)
	}
	return limit.amount >= hugeLimit
}

// settleMemory reserves the larger figure, since a job's limit here is what it has reserved. Without -M there is none.
func (j *job) settleMemory(figures []figure) {
	if len(figures) == 0 {
		return
	}
	largest := slices.MaxFunc(figures, func(a, b figure) int { return cmp.Compare(j.total(a), j.total(b)) })
	j.reserve(largest)
	isLimited := figures[len(figures)-1].option.Name == "-M"
	if !isLimited {
		j.Default(pbs.AttrUnlimitedMemory, pbs.FormatBool(true))
	}
	megabytes := math.Ceil(largest.amount * float64(largest.unit) / mb)
	effect := fmt.Sprintf("%.0f MB of memory %s", megabytes, scopeName(largest.scope))
	for _, f := range figures {
		if j.total(f) < j.total(largest) {
			j.Note(f.option, translate.Approximated,
				translate.Overridden.Because("the job has %s, by %v", effect, largest.option))
		} else {
			j.Honour(f.option, effect)
		}
	}
}

func (j *job) reserve(f figure) {
	bytes := math.Ceil(f.amount * float64(f.unit))
	switch f.scope {
	case api.PerSlot:
		j.Set(pbs.AttrSlotMemory, strconv.FormatFloat(math.Ceil(bytes/float64(j.coresEach)), 'f', 0, 64), f.option.Position)
	case api.PerHost:
		j.Set(pbs.AttrHostMemory, strconv.FormatFloat(bytes, 'f', 0, 64), f.option.Position)
	default:
		j.SetResource("mem", fmt.Sprintf("%.0fkb", math.Ceil(bytes/kb)), f.option.Position)
	}
}

func (j *job) hasMemory() bool {
	return j.Get(pbs.AttrSlotMemory).Value+j.Get(pbs.AttrHostMemory).Value+j.Get(pbs.ResourcePrefix+"mem").Value != ""
}
