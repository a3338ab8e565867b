package pbs

import (
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// State is the letter that qstat shows.
type State string

// The states.
const (
	Queued    State = "Q"
	Held      State = "H"
	Waiting   State = "W"
	Running   State = "R"
	Suspended State = "S"
	Completed State = "C"
)

// Job is a job, an array, or an array element that has a row of its own. Once published, a Job is never changed:
// a change makes a copy, and replaces slices rather than writing to them. Times are seconds since the epoch.
type Job struct {
	ID ID
	Settings
	// Suffix is the server's name if the job's id shows it.
	Suffix       string
	Owner, Group string
	// UID is the id that Owner had at submission. It is nil for a job that was stored without one.
	UID        *uint32
	SubmitHost string
	// SubmitKey is the client's key for this submission. Cookie is the server's own random name for the job.
	SubmitKey, Cookie string

	Queue   string
	Order   Place
	Depends Depends

	Created, Modified, Enqueued, Eligible int64
	// Completed is zero until the job has ended. It is shown until Expires.
	Completed, Expires int64

	// Tries counts the attempts, Starts those that ran, and Failures those in a row that could not start.
	Tries            int64
	Starts, Failures int
	// Attempt is the open attempt, or else the one that ended the job, or else nil.
	Attempt *Attempt
	// ExitStatus is nil if the job has not ended, or was deleted before it ran.
	ExitStatus *int

	// The flags stand together, where they take one word of memory.

	// Deferred is set while the job waits for its start time.
	Deferred bool
	// Parked is set for an element that only waits for its array to let it go.
	Parked bool
	// Unwanted is set if the job is not to be shown once it has ended.
	Unwanted bool
	// Dropped is set if the job ended because of a dependency.
	Dropped bool
	// CommentOnHold is set while the comment is the server's reason for holding the job. A release removes it.
	CommentOnHold bool
	// FromHistory is set for a job that was read from the history, and so has no script or variables.
	FromHistory bool

	// Preempted says why the job last had to make room, until it starts again.
	Preempted string

	// Cut says what output the job has lost, in this run or an earlier one.
	Cut string

	Findings []translate.Finding
	// Story is what has happened to the job that the accounting log does not tell, oldest first.
	Story []Happening
	// Array is set on an array's own record.
	Array *Array
}

// Place is a job's place in line, which qorder swaps with another's.
type Place struct {
	// Since is the time from which waiting earns priority. It is zero until the job that has the place is eligible.
	Since int64
	// Rank breaks ties.
	Rank int64
}

// Happening is one entry of a job's story.
type Happening struct {
	Time int64
	Text string
}

// Attempt is what the gateway knows of a job that it has handed to a backend.
type Attempt struct {
	Backend string
	Terms   Terms
	backends.Status
	Intent Intent
	// Grace goes with the intents that kill.
	Grace time.Duration
	// Revision counts the changes that the backend has been asked to make in place.
	Revision int64
	// Inherited is set for an attempt from a backup, which is only watched until somebody acts on the job.
	Inherited bool
	// Held is zero until the attempt has started.
	Held Holding
}

// Holding is what an attempt keeps from other jobs, and is charged for. Since is in milliseconds since the epoch.
type Holding struct {
	// Cores includes what its GPUs and memory are charged as.
	Cores float64
	Since int64
}

// Terms are the parts of the configuration that travel with an attempt. If they change, it is handed over anew.
type Terms struct {
	Partition string
	Priority  int
	QOS       string
	// Now is set for qrun.
	Now bool
}

// Intent is what the gateway wants to become of an open attempt. It is stored, so it outlasts a restart.
type Intent string

// The intents.
const (
	Proceed Intent = ""
	Recall  Intent = "recall"
	// Park holds the attempt where it is. Only a [backends.Reviser] can.
	Park   Intent = "park"
	Delete Intent = "delete"
	Rerun  Intent = "rerun"
)

// Array is the state of an array's elements.
type Array struct {
	// Pending and Discarded are the elements with no row: those yet to run, and those that ended without running.
	Pending, Discarded IndexSet
	Tally              Tally
	// Open counts the elements that a backend has, and Running those of them that have started.
	Open, Running int
}

// SetComment replaces the comment with one that outlasts a release.
func (j *Job) SetComment(comment string) { j.Comment, j.CommentOnHold = comment, false }

// HoldBecause puts a user hold on the job, with a comment that is shown until the job is released.
func (j *Job) HoldBecause(comment string) {
	j.Holds = j.Holds.With(UserHold)
	j.Comment, j.CommentOnHold = comment, true
}

// FullID returns the id as users see it.
func (j *Job) FullID() string { return j.ID.On(j.Suffix) }

// IsOpen reports whether a backend has the job.
func (j *Job) IsOpen() bool { return j.Attempt != nil && j.Attempt.Phase.Open() }

// IsRunning reports whether the job has processes.
func (j *Job) IsRunning() bool { return j.Attempt != nil && j.Attempt.Phase.Started() }

// State returns the job's state. Like Torque, it calls an array queued even if all of its elements are held.
func (j *Job) State() State {
	switch {
	case j.Completed != 0:
		return Completed
	case j.Array != nil && j.Array.Running > 0:
		return Running
	case j.Array != nil:
		return Queued
	case j.IsRunning() && (j.Attempt.Phase == backends.Suspended || j.IsStopped()):
		return Suspended
	case j.IsRunning():
		return Running
	case j.AllHolds() != "" || j.RemoteHolds() != "":
		return Held
	case j.Deferred:
		return Waiting
	}
	return Queued
}

// AllHolds returns the job's holds, with the system hold that a dependency or an error puts on it.
func (j *Job) AllHolds() Holds {
	if j.Depends.Waits() || j.InError() {
		return j.Holds.With(SystemHold)
	}
	return j.Holds
}

// Tally returns what has become of the job, or of an array's elements.
func (j *Job) Tally() Tally {
	if j.Array != nil {
		return j.Array.Tally
	}
	t := Tally{Total: 1, Started: min(j.Starts, 1)}
	switch {
	case j.Completed == 0:
	case j.Dropped:
		t.Dropped = 1
	case j.ExitStatus != nil && *j.ExitStatus == 0:
		t.Succeeded = 1
	default:
		t.Failed = 1
	}
	return t
}

// inheritedStory is how many of the latest entries of an array's story an element's own begins with.
const inheritedStory = 8

// Element returns the element with the given index, as it stands while it has no row.
func (j *Job) Element(index int64) *Job {
	e := *j
	e.ID.Index, e.Array, e.SubmitKey = index, nil, ""
	e.Story = j.Story[max(len(j.Story)-inheritedStory, 0):]
	if j.Array.Discarded.Contains(index) {
		e.Completed = max(j.Completed, j.Modified)
	}
	return &e
}

// DisplayName returns the job's name. Under Torque, an element's ends in its index.
func (j *Job) DisplayName() string {
	if j.ID.IsElement() && j.ProIndexes == "" && !j.IsDirect() {
		return j.Name + "-" + strconv.FormatInt(j.ID.Index, 10)
	}
	return j.Name
}

// Stream is 'o' for a job's standard output and 'e' for its standard error.
type Stream byte

// DefaultFileName returns the name of a stream's file where the user chose none.
func (j *Job) DefaultFileName(s Stream) string {
	name := path.Base(j.DisplayName()) + "." + string(s) + strconv.FormatInt(j.ID.Seq, 10)
	if j.ID.IsElement() && j.ProIndexes != "" {
		name += "." + strconv.FormatInt(j.ID.Index, 10)
	}
	return name
}

// ProIndexMark stands for an element's index in the output paths of a PBS Pro array.
const ProIndexMark = "^array_index^"

// Path returns "host:path" for a stream. Each element has its own, by the rules of the option that made the array.
func (j *Job) Path(s Stream) string {
	if j.IsDirect() {
		return j.directPath(s)
	}
	stored, proSuffix := j.OutputPath, ".OU"
	if s == 'e' {
		stored, proSuffix = j.ErrorPath, ".ER"
	}
	if !j.ID.IsElement() {
		return stored
	}
	index := strconv.FormatInt(j.ID.Index, 10)
	switch {
	case j.ProIndexes == "":
		return stored + "-" + index
	case strings.HasSuffix(stored, "/"):
		return strings.ReplaceAll(stored, ProIndexMark, index) + j.FullID() + proSuffix
	}
	return strings.ReplaceAll(stored, ProIndexMark, index)
}

// ExecHost returns the job's cores in Torque's form: "n1/0-3+n2/0".
func (j *Job) ExecHost() string {
	if !j.HasStarted() {
		return ""
	}
	var parts []string
	for _, slot := range j.Attempt.Slots {
		for _, cores := range j.Conventions.FormatCores(slot.Cores) {
			parts = append(parts, slot.Host+"/"+cores)
		}
	}
	return strings.Join(parts, "+")
}

// FormatCores returns a host's cores as one list of ranges, or one by one.
func (c Conventions) FormatCores(cores []int) []string {
	if !c.ExpandedHosts || len(cores) == 0 {
		return []string{formatRanges(cores)}
	}
	each := make([]string, len(cores))
	for i, core := range cores {
		each[i] = strconv.Itoa(core)
	}
	return each
}

// RemoteHolds returns those that were put on the job in Slurm, past the gateway.
func (j *Job) RemoteHolds() Holds {
	if j.Attempt == nil || j.Attempt.Remote == nil || j.Attempt.Phase != backends.Waiting {
		return ""
	}
	switch j.Attempt.Remote.Hold {
	case backends.ByOwner:
		return UserHold
	case backends.ByAdministrator:
		return SystemHold
	}
	return ""
}
