package gateway

import (
	"math"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
)

// Effort is how the gateway's goroutine measures its work, so that no step is long. Its unit is one look at a job.
// It is counted rather than timed, so that a busy machine does not change what one commit holds.
const (
	// rowEffort is that of changing and storing an ordinary job.
	rowEffort = 16
	// sliceEffort bounds the jobs that one slice of an action changes.
	sliceEffort = 256 * rowEffort
	// inputsEffort bounds what follows from the inputs of one step together. Each has leastEffort beyond that.
	inputsEffort = 1024 * rowEffort
	leastEffort  = 16 * rowEffort
	// backgroundEffort bounds, in one step, what follows from timers, and again the work on the backlog.
	backgroundEffort = 512 * rowEffort
	unboundedEffort  = math.MaxInt / 2
)

// effortOf estimates what it takes to write a job's row.
func effortOf(job *pbs.Job) int {
	if job == nil || job.Array == nil {
		return rowEffort
	}
	return rowEffort + (len(job.Array.Pending)+len(job.Array.Discarded))/64
}

// effortToEdit estimates what it takes to check and store a changed job.
func effortToEdit(job *pbs.Job) int {
	return effortOf(job) + len(job.Depends.After) + len(job.Resources) + admit.ResourceBytes(job)/256
}

// allow sets how much more work settling may do. The rest goes to the backlog.
func (t *tx) allow(effort int) { t.effortLimit = t.effort + effort }

func (t *tx) isSpent() bool { return t.effort >= t.effortLimit }

// backlog holds the jobs that have been touched and that no step has had time to settle, by owner. It is not stored,
// since a start settles all jobs.
type backlog map[string]*btree.BTreeG[pbs.ID]

func (t *tx) putOff(id pbs.ID) {
	owner := ""
	if job := t.Job(id); job != nil {
		owner = job.Owner
	}
	if t.g.backlog[owner] == nil {
		t.g.backlog[owner] = btree.NewG(treeDegree, inIDOrder)
	}
	t.g.backlog[owner].ReplaceOrInsert(id)
}

// catchUp settles some of the backlog, oldest jobs first. Each owner has an equal share.
func (t *tx) catchUp() {
	share := max(backgroundEffort/max(len(t.g.backlog), 1), leastEffort)
	for owner, line := range t.g.backlog {
		t.allow(share)
		for line.Len() > 0 && !t.isSpent() {
			id, _ := line.DeleteMin()
			t.touch(id)
			t.settleAll()
		}
		if line.Len() == 0 {
			delete(t.g.backlog, owner)
		}
	}
}
