package chaos

import (
	"slices"
	"sync"
	"time"
)

// harmKind is a fault that may cost something. Any other fault excuses nothing.
type harmKind string

const (
	// databaseFull excuses the refusal of a submission.
	databaseFull harmKind = "full database"
	// logFull only delays records.
	logFull harmKind = "full accounting log"
	// outputFull and spoolFull excuse output that is said to be cut.
	outputFull harmKind = "full output folder"
	spoolFull  harmKind = "full spool"
	// powerCut, on a node, and stateLost, in Slurm, excuse the loss of a job and of its output, and no second run.
	powerCut  harmKind = "power cut"
	stateLost harmKind = "lost state"
	// preempted excuses one more run of a rerunnable job, and the loss of any other.
	preempted harmKind = "preemption"
)

// anywhere is the place of a harm that reaches every job.
const anywhere = ""

// harm reaches the jobs that were in its place during its time. A place is a node, a queue or a job in Slurm.
type harm struct {
	kind     harmKind
	place    string
	from, to time.Time
}

// exposure is where a job or a submission was, and when.
type exposure struct {
	places   []string
	from, to time.Time
}

type harms struct {
	mu   sync.Mutex
	done []harm
}

func (h *harms) add(one harm) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.done = append(h.done, one)
}

// begin returns the function that ends the harm.
func (h *harms) begin(kind harmKind, place string) (end func()) {
	from := time.Now()
	return func() { h.add(harm{kind, place, from, time.Now()}) }
}

// met reports whether a harm of one of the kinds has reached what was so exposed.
func (e *evidence) met(x exposure, kinds ...harmKind) bool {
	return slices.ContainsFunc(e.harms, func(h harm) bool {
		return slices.Contains(kinds, h.kind) && (h.place == anywhere || slices.Contains(x.places, h.place)) &&
			!h.to.Before(x.from) && !h.from.After(x.to)
	})
}
