package pbs

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/base/shared"
)

const (
	// A job with a longer story or more dependencies, or whose kind takes more bytes to describe, stays whole.
	maxPackedList = 16
	maxKindBytes  = 4096
	// A job that differs by more than this from its pattern becomes the pattern for the next ones.
	maxDifferenceBytes = 512
)

// Packed is a job as the server keeps it. One that has yet to run is usually a pointer to another job of its kind, and
// one or two hundred bytes that say how it differs. Any other is whole.
type Packed struct {
	ID ID
	// Either whole or pattern is set.
	whole      *Job
	pattern    *Pattern
	difference string
}

// Whole returns a Packed that only points to the job.
func Whole(j *Job) Packed { return Packed{ID: j.ID, whole: j} }

// Pack returns the job in as little memory as it can. Nobody may change the job afterwards.
func Pack(j *Job) Packed {
	if !j.isPackable() {
		return Whole(j)
	}
	own, key := describe(j, make([]setting, 0, 16), make(shared.Key, 0, 512))
	if len(key) > maxKindBytes {
		return Whole(j)
	}
	buffer := make([]byte, 0, maxDifferenceBytes)
	if p := patterns.Find(key); p != nil {
		if difference := own.appendDifference(buffer, p); len(difference) <= maxDifferenceBytes {
			return Packed{ID: j.ID, pattern: p, difference: string(difference)}
		}
	}
	p := &Pattern{j, own.script, append([]setting(nil), own.settings...)}
	patterns.Put(key, p)
	return Packed{ID: j.ID, pattern: p, difference: string(p.appendDifference(buffer, p))}
}

// Difference returns nothing for a whole job. See [Pattern.Packed].
func (p Packed) Difference() string { return p.difference }

// Kind returns, at no cost, a job that is like this one: it has the same owner, group, submit host, queue and state,
// its attempt has the same backend and phase, and the same attributes are set. A job that has slots is its own kind.
func (p Packed) Kind() *Job {
	if p.pattern == nil {
		return p.whole
	}
	return p.pattern.job
}

// Scratch is the memory for one unpacked job.
type Scratch struct {
	job     Job
	attempt Attempt
}

// Unpack returns the job. The zero Packed gives nil.
func (p Packed) Unpack() *Job {
	if p.pattern == nil {
		return p.whole
	}
	return p.UnpackInto(new(Scratch))
}

// UnpackInto is Unpack, except that the job and its Attempt are good only until the scratch is used again. The texts
// and lists in them stay good.
func (p Packed) UnpackInto(scratch *Scratch) *Job {
	if p.pattern == nil {
		return p.whole
	}
	d := differenceReader(p.difference)
	terms := d.section()
	j := p.readOutline(&d, scratch)
	p.pattern.readTerms(&terms, j)
	p.pattern.readLabels(&d, j)
	return j
}

// Outline is a quicker UnpackInto for counting and ordering. The job has its own id, times, order, attempt,
// dependencies and submission key. Its other values may be those of its [Packed.Kind].
func (p Packed) Outline(scratch *Scratch) *Job {
	if p.pattern == nil || p.pattern.job.Deferred {
		return p.UnpackInto(scratch)
	}
	d := differenceReader(p.difference)
	d.section()
	return p.readOutline(&d, scratch)
}

// Likeness is equal for jobs that differ only in their outlines, and in labels such as their names and paths. Queues
// and schedulers treat such jobs alike.
type Likeness struct {
	pattern *Pattern
	terms   differenceReader
}

// Likeness reports false for a whole job, which is like no other.
func (p Packed) Likeness() (Likeness, bool) {
	if p.pattern == nil {
		return Likeness{}, false
	}
	d := differenceReader(p.difference)
	return Likeness{p.pattern, d.section()}, true
}

func (p Packed) readOutline(d *differenceReader, scratch *Scratch) *Job {
	j := &scratch.job
	*j = *p.pattern.job
	j.ID = p.ID
	j.Story, j.Depends.After = slices.Clone(j.Story), slices.Clone(j.Depends.After)
	if j.Attempt != nil {
		scratch.attempt = *j.Attempt
		j.Attempt = &scratch.attempt
		j.Attempt.Key.Job = p.ID.Seq
	}
	for _, n := range j.appendNumbers(make([]*int64, 0, 16)) {
		*n += d.number()
	}
	j.SubmitKey = d.text(j.SubmitKey)
	return j
}
