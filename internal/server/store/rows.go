package store

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// These are the most that a row holds itself, rather than in parts.
const (
	shortTextBytes = 256
	shortList      = 16
)

// splitJob returns the row of a job, less the digests of its parts. The row of an array or an element keeps only what
// is its own. That of a plain job keeps all but a long list of dependencies, which would be written again as each is
// met.
func splitJob(job *pbs.Job) (*jobRecord, []part) {
	own := *job
	var parts []part
	if len(job.Depends.After) > shortList || job.ID.Index != pbs.Plain {
		parts = takeList(parts, &own.Depends.After, func() *partRecord { return &partRecord{After: afterRecords(job)} })
	}
	if job.ID.Index == pbs.Plain {
		return newJobRecord(&own), parts
	}
	parts = takeList(parts, &own.Resources, func() *partRecord { return &partRecord{Resources: resourceRecords(job)} })
	parts = takeList(parts, &own.Findings, func() *partRecord { return &partRecord{Findings: findingRecords(job)} })
	if len(job.Story) > 1 {
		parts = takeList(parts, &own.Story, func() *partRecord { return &partRecord{Story: storyRecords(job)} })
	}
	row := newJobRecord(&own)
	common := &partRecord{Origin: new(row.originRecord)}
	settings := row.Settings
	row.originRecord, row.Settings = originRecord{}, nil
	for _, pair := range settings {
		switch name, value := pair[0], pair[1]; {
		case len(value) > shortTextBytes:
			record := func() *partRecord { return &partRecord{Settings: [][2]string{pair}} }
			parts = append(parts, part{source{name, unsafe.StringData(value), len(value)}, record})
		case name == pbs.AttrHoldTypes || name == pbs.AttrComment:
			row.Settings = append(row.Settings, pair)
		default:
			common.Settings = append(common.Settings, pair)
		}
	}
	return row, append(parts, part{record: func() *partRecord { return common }})
}

// takeList moves a list that is not empty from a job into a part.
func takeList[List ~[]T, T any](parts []part, list *List, record func() *partRecord) []part {
	taken := *list
	if len(taken) == 0 {
		return parts
	}
	*list = nil
	return append(parts, part{source{start: &taken[0], length: len(taken)}, record})
}

// sharedPart is a part in the form in which jobs hold it.
type sharedPart struct {
	origin    *originRecord
	settings  [][2]string
	resources pbs.Resources
	findings  []translate.Finding
	after     []pbs.Dependency
	story     []pbs.Happening
}

func (r *partRecord) decoded() *sharedPart {
	return &sharedPart{
		r.Origin, r.Settings, each(r.Resources, resourceRecord.resource), each(r.Findings, findingRecord.finding),
		each(r.After, dependencyRecord.dependency), each(r.Story, HappeningRecord.happening),
	}
}

func (p *sharedPart) addTo(job *pbs.Job) error {
	if p.origin != nil {
		p.origin.addTo(job)
	}
	adoptList(&job.Resources, p.resources)
	adoptList(&job.Findings, p.findings)
	adoptList(&job.Depends.After, p.after)
	adoptList(&job.Story, p.story)
	return loadSettings(job, p.settings)
}

func adoptList[List ~[]T, T any](list *List, shared List) {
	if shared != nil {
		*list = slices.Clip(shared)
	}
}

// loadSettings takes the values as they are. What admission would say of them today does not count.
func loadSettings(job *pbs.Job, settings [][2]string) error {
	for _, pair := range settings {
		attribute := pbs.FindAttribute(pair[0])
		if attribute == nil || attribute.Load == nil {
			return fmt.Errorf("unknown attribute %q", pair[0])
		}
		if err := attribute.Load(&job.Settings, pair[1]); err != nil {
			return fmt.Errorf("%s: %w", pair[0], err)
		}
	}
	return nil
}
