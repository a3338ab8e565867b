// Package backends defines what the gateway asks of whatever places and runs its jobs.
//
// A backend keeps no store. It works on attempts and reports whole states, so a lost or repeated report does no harm.
// It gets only work that is ready: holds, start times, dependencies and slot limits are the gateway's.
package backends

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/translate"
)

// Backend places and runs attempts. Its methods may be called from any goroutine, also before Run.
type Backend interface {
	// Check says what the backend would make of a job, and does no I/O. A refused finding fails the job's admission.
	// The error wraps [ErrNoFit] if no set of the backend's nodes could ever hold the job.
	Check(*Spec) ([]translate.Finding, error)
	// Run works and reports until ctx ends. When report returns nil, the states are on disk.
	// Every attempt that an earlier run left open has been added before Run is called.
	Run(ctx context.Context, report func(...Status) error)

	// Add, Withdraw and Kill never block and are safe to repeat. Their outcome arrives through report.
	Add(...Attempt)
	// Withdraw ends an attempt as [Withdrawn] if it has not started, and otherwise leaves it alone.
	Withdraw(Key)
	// Kill is Withdraw for an attempt that has not started. One that has gets SIGTERM, and SIGKILL after grace.
	Kill(k Key, grace time.Duration)

	// Control passes an order to a running attempt. It may fail with [errors.ErrUnsupported].
	Control(context.Context, Key, Order) error

	// Explain says why an attempt waits or why its state may be stale, or nothing. It and Nodes answer from memory.
	Explain(Key) string
	Nodes() []Node
	// Outlook tells more than Explain of an attempt that waits, and nothing of any other. It does no I/O, but may be
	// costly.
	Outlook(Key) Outlook
}

// Native is the name of the built-in backend.
const Native = "native"

// ErrNoFit marks a request that is too large for a backend's nodes, or names what they lack.
var ErrNoFit = errors.New("no set of nodes can hold the job")

// ErrTooLarge is the ErrNoFit of a request for more memory or generic resources than the nodes have.
var ErrTooLarge = fmt.Errorf("%w", ErrNoFit)

// FitError says why a request does not fit.
type FitError struct {
	// Err is [ErrNoFit] or [ErrTooLarge].
	Err    error
	Reason string
	// Property is the name or property that no node has, if that is why.
	Property string
}

func (e *FitError) Error() string { return e.Err.Error() + ": " + e.Reason }

func (e *FitError) Unwrap() error { return e.Err }

// Key names one attempt at a job or array element. Each time that a job is handed to a backend, it has a new Try.
type Key struct{ Job, Index, Try int64 }

// Attempt is one try at running a job.
type Attempt struct {
	Key  Key
	Spec *Spec
	// Payload reads the bulky part of the job from disk.
	Payload func() (Payload, error)
	// Last is the last report of an attempt that an earlier run left open, and nil for a new one.
	Last *Status
	// Revision counts the changes to Spec. See [Reviser].
	Revision int64
	// Inherited is set for an attempt from a backup. The server that made it may still be running, so the backend
	// changes nothing that it is not told to.
	Inherited bool
}

// Order is one thing to do to a running attempt.
type Order struct {
	// Signal is a name without "SIG", or [Suspend] or [Resume].
	Signal string
	// Walltime, if not zero, replaces the limit. See [NoWalltime].
	Walltime time.Duration
	// Message is added as a line to the chosen streams.
	Message            string
	ToStdout, ToStderr bool
}

// NoWalltime is the [Order.Walltime] that lifts the limit.
const NoWalltime time.Duration = -1

// Values of [Order.Signal] that also stop and restart the attempt's clock.
const (
	Suspend = "suspend"
	Resume  = "resume"
)

// Phase is how far an attempt has come.
type Phase string

// The phases of an open attempt.
const (
	Waiting Phase = "waiting"
	// Placed means that the attempt has its slots and may start at any moment.
	Placed    Phase = "placed"
	Running   Phase = "running"
	Suspended Phase = "suspended"
)

// The phases that close an attempt.
const (
	// Ended means that the output has been delivered and the exit status is final.
	Ended Phase = "ended"
	// Withdrawn means that the attempt never started and never will.
	Withdrawn Phase = "withdrawn"
	// Failed means that the script did not start, for a reason that another try may not meet.
	Failed Phase = "failed"
	// Refused means that the script did not start and no other try would.
	Refused Phase = "refused"
	// Lost means that the script may have run and its outcome cannot be learnt.
	Lost Phase = "lost"
)

// Open reports whether more reports will follow.
func (p Phase) Open() bool { return p == Waiting || p == Placed || p.Started() }

// Started reports whether the attempt has processes.
func (p Phase) Started() bool { return p == Running || p == Suspended }

// Exit statuses that are not the script's own. They have Torque's numbers.
const (
	ExitRefused  = -1
	ExitVetoed   = -2
	ExitLost     = -4
	ExitMemory   = -10
	ExitWalltime = -11
	ExitCPUTime  = -12
	// These three are our own, for a [Direct] job that cannot open a file. See [Unopened].
	ExitNoOutput   = -20
	ExitNoInput    = -21
	ExitNoStartDir = -22
	// ExitSignalled is added to the number of a signal that was sent to the job and ended it.
	ExitSignalled = 256
)

// NotRun reports whether an exit status is that of a job that was stopped just short of its script. Its notes say why.
func NotRun(status int) bool {
	return status == ExitVetoed || (status >= ExitNoStartDir && status <= ExitNoOutput)
}

// UnopenedPrefix starts the note on a file that cannot be opened, which goes on with "PATH: WHY".
const UnopenedPrefix = "cannot open "

// Unopened takes that note out of the reason for an attempt's end.
func Unopened(reason string) (path, why string) {
	_, note, _ := strings.Cut(strings.TrimSpace(reason), UnopenedPrefix)
	if end := strings.LastIndex(note, ": "); end >= 0 {
		return note[:end], note[end+2:]
	}
	return note, ""
}

// Status is the whole state of an attempt.
type Status struct {
	Key   Key
	Phase Phase
	// Handle is the backend's own id for the attempt.
	Handle  string
	Slots   []Slot
	Session int
	Started time.Time
	Usage   Usage
	// InUse is the memory in use when Usage was measured, in bytes. It is zero if that is not known, and is not stored.
	InUse int64
	// Paused is the time that the attempt has spent suspended, up to its last resumption.
	Paused time.Duration

	// An open attempt with the time Ended has given up its cores, and is delivering its files.
	Ended      time.Time
	ExitStatus int
	// Interrupted marks an end that was no fault of the job's, after which it runs again if it may.
	// With [Withdrawn], it marks a start that failed on one node and does not count against the job.
	Interrupted bool
	// Reason explains an end that was not the script's own.
	Reason string
	// Notes say which files could not be delivered, and where they are.
	Notes string
	// Cut says which of the job's output was lost, and why.
	Cut string
	// Preemption is set from when the attempt is to make room, until it ends or runs again.
	Preemption Preemption
	// Remote is nil unless another scheduler has had the attempt.
	Remote *Remote
}

// Slot is an attempt's share of one host.
type Slot struct {
	Host string
	// Cores and GPUs are numbered from zero on each host.
	Cores, GPUs []int
	// Ranks is the host's number of lines in the node file.
	Ranks  int
	Memory int64
}

// Usage is what an attempt has used so far. The sizes are peaks, in bytes.
type Usage struct {
	CPUTime, Walltime     time.Duration
	Memory, VirtualMemory int64
}

// Node is a host as a backend sees it.
type Node struct {
	Name        string
	Cores, GPUs int
	Features    []string
	Partition   string
	// Generic counts the host's generic resources by name.
	Generic map[string]int64
	// Down is set if the host does not answer, Offline if it has been taken out of service, and Full if it has
	// no core to give.
	Down, Offline, Full bool
	Note                string
	Jobs                []Tenant
	// These are set where the host also runs jobs that are not in Jobs. They count those of all.
	BusyCores, BusyGPUs int
	BusyMemory          int64
	// Message is the error that the host's health check last gave, if it failed.
	Message string
	// Reported is when the figures below were taken. It is zero if there are none.
	Reported           time.Time
	Memory, FreeMemory int64
	Load               float64
	// Version is that of the host's pbsgate daemon, if it has said.
	Version string
}

// Tenant is a job's share of a [Node].
type Tenant struct {
	JobID string
	Cores []int
	// GPUs and Memory are set only where the node does not count those of all jobs.
	GPUs   int
	Memory int64
}
