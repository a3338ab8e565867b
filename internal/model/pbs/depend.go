package pbs

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// MaxDependencies bounds the jobs that one job's dependencies name.
const MaxDependencies = 10_000

// ErrTooManyDependencies is the refusal of more than [MaxDependencies].
var ErrTooManyDependencies = fmt.Errorf("a job may have at most %d dependencies", MaxDependencies)

// Event is what a dependency waits for. Its value is the end of the type's name, as in "afterok".
type Event string

// The events.
const (
	OnStart   Event = ""
	OnSuccess Event = "ok"
	OnFailure Event = "notok"
	OnEnd     Event = "any"
	// OnGone is OnEnd, except that an unknown job has met it. Admission turns it into that.
	OnGone Event = "gone"
)

// onExit starts an event that is an end with an exit code in a range, such as "exit=1-3".
const onExit = "exit="

// ExitCodes returns the range of such an event.
func (e Event) ExitCodes() (least, most int, ok bool) {
	bounds, ok := strings.CutPrefix(string(e), onExit)
	if !ok {
		return 0, 0, false
	}
	first, last, isRange := strings.Cut(bounds, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 8)
	high, highErr := strconv.ParseUint(last, 10, 8)
	return int(low), int(high), lowErr == nil && highErr == nil && low <= high
}

// Paired is the [Dependency.Count] with which each element of an array waits for the other's of the same index.
const Paired = -1

// MaxPaired bounds such dependencies of one job, since each element gets a copy of them.
const MaxPaired = 16

// Dependency ties a job to an event of another job, or of the elements of an array.
type Dependency struct {
	Event Event
	Job   ID
	// Count is the number of elements that suffice. Zero is all. See also [Paired].
	Count int
	// Backend is set if Job has the number of a job that was submitted to that backend's Slurm directly. Submitted
	// then tells it from a later one with the same number.
	Backend   string
	Submitted int64
}

// IsForeign reports whether the dependency is on one of Slurm's own jobs.
func (d Dependency) IsForeign() bool { return d.Backend != "" }

// Tally counts what has become of a job or of an array's elements. A job that a dependency dropped has neither
// succeeded nor failed.
type Tally struct{ Total, Started, Succeeded, Failed, Dropped int }

// Ended returns how many have ended in any way.
func (t Tally) Ended() int { return t.Succeeded + t.Failed + t.Dropped }

// Judge says whether the dependency is met, and whether it is or can still be.
func (d Dependency) Judge(t Tally) (met, possible bool) {
	needed := cmp.Or(d.Count, t.Total)
	have, most := t.Reach(d.Event)
	return have >= needed, most >= needed
}

// Reach returns how many have had the event, and how many at most will have had it in the end.
func (t Tally) Reach(event Event) (have, most int) {
	have = t.Ended()
	switch event {
	case OnStart:
		have = t.Started
	case OnSuccess:
		have = t.Succeeded
	case OnFailure:
		have = t.Failed
	default:
	}
	return have, have + t.Total - t.Ended()
}

// Depends is a value of -W depend.
type Depends struct {
	// After holds the jobs that this one waits for, and Before those that wait for it.
	After, Before []Dependency
	// Met has a bit for each place in After, which is set once that dependency is met. A long list therefore stays
	// as it is while its jobs end. When all are met, both are emptied.
	Met string
	// On is the number of jobs that have yet to name this one in a before dependency.
	On int
	// Cleared holds the events that were named without a job, which removes such dependencies.
	Cleared []Event
}

// Waits reports whether the job is held back.
func (d *Depends) Waits() bool { return len(d.After) > 0 || d.On > 0 }

// IsMet reports whether the dependency at a place in After has been met.
func (d *Depends) IsMet(place int) bool {
	return place/8 < len(d.Met) && d.Met[place/8]&(1<<(place%8)) != 0
}

// Meet notes that the dependency at a place in After has been met.
func (d *Depends) Meet(place int) {
	marks := make([]byte, (len(d.After)+7)/8)
	copy(marks, d.Met)
	marks[place/8] |= 1 << (place % 8)
	met := 0
	for _, eight := range marks {
		met += bits.OnesCount8(eight)
	}
	d.Met = string(marks)
	if met == len(d.After) {
		d.After, d.Met = nil, ""
	}
}

// MetUnlike yields the places that are met in only one of two lists.
func (d *Depends) MetUnlike(other *Depends) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range max(len(d.Met), len(other.Met)) {
			if i < min(len(d.Met), len(other.Met)) && d.Met[i] == other.Met[i] {
				continue
			}
			for place := 8 * i; place < 8*i+8; place++ {
				if d.IsMet(place) != other.IsMet(place) && !yield(place) {
					return
				}
			}
		}
	}
}

// Unmet yields the dependencies that the job still waits for.
func (d *Depends) Unmet() iter.Seq[Dependency] {
	return func(yield func(Dependency) bool) {
		for place, dependency := range d.After {
			if !d.IsMet(place) && !yield(dependency) {
				return
			}
		}
	}
}

// Format writes the dependencies as qstat shows them, with name giving each job's id.
func (d *Depends) Format(name func(ID) string) string {
	var kinds []string
	jobs := map[string][]string{}
	add := func(side string, list iter.Seq[Dependency]) {
		for dependency := range list {
			kind, id := side+string(dependency.Event), name(dependency.Job)
			if dependency.IsForeign() {
				id = dependency.Job.String() + "@" + dependency.Backend
			}
			if dependency.Count == Paired {
				kind = "aftereach" + strings.TrimPrefix(string(dependency.Event), string(OnEnd))
			} else if dependency.Job.Index == WholeArray && side == "after" {
				if dependency.Event == OnStart {
					kind += "start"
				}
				kind += "array"
			}
			if dependency.Count > 0 {
				id = strings.Replace(id, "[]", fmt.Sprintf("[][%d]", dependency.Count), 1)
			}
			if jobs[kind] == nil {
				kinds = append(kinds, kind)
			}
			jobs[kind] = append(jobs[kind], id)
		}
	}
	add("after", d.Unmet())
	add("before", slices.Values(d.Before))
	for i, kind := range kinds {
		kinds[i] += ":" + strings.Join(jobs[kind], ":")
	}
	if d.On > 0 {
		kinds = append(kinds, "on:"+strconv.Itoa(d.On))
	}
	return strings.Join(kinds, ",")
}
