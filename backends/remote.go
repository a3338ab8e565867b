package backends

import (
	"context"
	"errors"
	"time"
)

// Remote is what a backend that hands attempts on to another scheduler remembers of one.
type Remote struct {
	// Submitted tells the attempt from a later job that gets the same [Status.Handle].
	Submitted time.Time
	// Wrapper is the version of what runs around the script there.
	Wrapper int
	// Revision is the [Attempt.Revision] that is in force there.
	Revision int64
	// Released is set once the attempt has first been free to start. Parked is set while it is held for the gateway.
	Released, Parked bool
	// Hold is one that was put on there, past the gateway.
	Hold RemoteHold
	// Minutes is the time limit there, and Walltime is set if somebody has chosen that past the gateway. See [NoWalltime].
	Minutes  int
	Walltime time.Duration
	// Measured is set once the attempt's CPU time is known.
	Measured bool
	// ReleaseInDoubt is set if a server that has lost the lead may yet release the attempt there.
	ReleaseInDoubt bool
}

// RemoteHold says who holds an attempt in the other scheduler. It is empty if nobody does.
type RemoteHold string

// Those who may hold an attempt.
const (
	ByOwner         RemoteHold = "owner"
	ByAdministrator RemoteHold = "administrator"
)

// There returns [Status.Remote], or the zero value.
func (s *Status) There() Remote {
	if s.Remote == nil {
		return Remote{}
	}
	return *s.Remote
}

// Reviser is a backend that can change and hold an attempt that has a [Status.Handle] and has not started, which so
// keeps its place in the other scheduler. Where it cannot, it withdraws the attempt.
type Reviser interface {
	// Revise and Park never block and are safe to repeat. Their outcome arrives as a [Remote].
	Revise(Attempt)
	Park(k Key, parked bool)
	// Unhold lifts a [RemoteHold], if there is one. That of an administrator yields only if the caller is one.
	Unhold(ctx context.Context, k Key, isAdministrator bool) error
}

// ErrHeldByAdministrator is the refusal of [Reviser.Unhold].
var ErrHeldByAdministrator = errors.New("an administrator holds the job in Slurm")

// Shared is a backend whose scheduler also takes jobs that do not come through the gateway. The methods with a context
// ask that scheduler, so the gateway's goroutine must not call them.
type Shared interface {
	// Survey brings Nodes and Foreigners up to date, as far as the scheduler can bear.
	Survey(ctx context.Context, user string, depth Depth)
	// Foreigners lists, from memory, the scheduler's own jobs that it lets the user see.
	Foreigners(user string) ([]Foreigner, error)
	// Find reads a job, or all of an array, with the user's rights. It may fail with [ErrNoSuchJob].
	Find(ctx context.Context, user string, number int64) ([]Foreigner, error)
	// Trace is Find for a job that was seen before, also after the scheduler has moved it to its history.
	Trace(ctx context.Context, number int64, submitted time.Time) ([]Foreigner, error)
	// Cancel ends a job, or one element unless index is negative, with the user's rights.
	Cancel(ctx context.Context, user string, number, index int64) error
	// Openings returns, from memory, what is free on the partition's nodes that have the features.
	Openings(partition string, features []string) []Opening
}

// These are refusals of a [Shared] backend.
var (
	ErrNoSuchJob = errors.New("there is no such job")
	ErrDenied    = errors.New("permission denied")
)

// Depth says how much a [Shared.Survey] is to learn.
type Depth int

// The depths. Only the last waits for more than a moment.
const (
	NodesOnly Depth = iota
	NodesAndJobs
	AllJobs
)

// Foreigner is a job, or a part of an array, as a [Shared] backend's scheduler shows it.
type Foreigner struct {
	// Number is that of the job or its array. Index is negative unless this is one element.
	Number, Index int64
	// Waiting is set if this stands for all elements that have not started, and names them.
	Waiting string
	// JobID is set if the job has come through the gateway after all.
	JobID string

	Name, User, Group, Account, Partition, WorkDir string

	// Phase is Waiting, Running, Suspended or Ended.
	Phase  Phase
	Held   bool
	Reason string
	// Started is an estimate while the job waits.
	Submitted, Started, Ended time.Time
	Walltime, Elapsed         time.Duration
	ExitStatus                int

	Cores, Nodes int
	// Hosts is empty for a job that has never had any.
	Hosts []Vacancy
}
