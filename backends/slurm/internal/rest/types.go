// Package rest is a client for slurmrestd. It hides the two shapes of the API, v0.0.38 and v0.0.40 to v0.0.45, and
// the differences in how releases report errors.
package rest

import (
	"context"
	"errors"
	"time"

	"github.com/pbsgate/pbsgate/translate"
)

// Config says where slurmrestd is and how to authenticate. Exactly one of JWTKey, TokenFile and TokenCommand is set.
type Config struct {
	// URL is http://, https:// or unix:///path.
	URL, CAFile string
	// APIVersion, such as "v0.0.42", skips the discovery.
	APIVersion                      string
	JWTKey, TokenFile, TokenCommand string
	// Self is the user as whom the client reads.
	Self string
	// Confirm, if set, is called at the last moment before a request that changes anything. If it fails, none is sent.
	Confirm func(context.Context) error
	// Resubmitted, if set, is called when a submission is sent again for lack of a reply. A held twin may be left.
	Resubmitted func()
}

// Submission is a batch job. It is always submitted held, never to be requeued, and with its own output discarded.
// Its environment is only PATH, since Slurm refuses an empty one.
type Submission struct {
	Job translate.SlurmJob
	// Script and Comment are valid UTF-8.
	Script, Comment string
	// Directory is the job's work folder, by default the root. It is valid UTF-8.
	Directory string
}

// State is a job's base state.
type State string

// The base states.
const (
	Pending     State = "PENDING"
	Running     State = "RUNNING"
	Suspended   State = "SUSPENDED"
	Completed   State = "COMPLETED"
	Cancelled   State = "CANCELLED"
	Failed      State = "FAILED"
	Timeout     State = "TIMEOUT"
	NodeFail    State = "NODE_FAIL"
	Preempted   State = "PREEMPTED"
	BootFail    State = "BOOT_FAIL"
	Deadline    State = "DEADLINE"
	OutOfMemory State = "OUT_OF_MEMORY"
	// Completing stands for any base state while the job's processes are being ended. Its outcome is not final.
	Completing State = "COMPLETING"
	// Configuring stands for a job that has its nodes but whose script has not been started.
	Configuring State = "CONFIGURING"
)

// Active reports whether a job in this state may have processes.
func (s State) Active() bool { return s == Running || s == Suspended || s == Completing }

// Waiting reports whether a job in this state has yet to start.
func (s State) Waiting() bool { return s == Pending || s == Configuring }

// Over reports whether a job in this state is known to have ended.
func (s State) Over() bool { return s != "" && !s.Waiting() && !s.Active() }

// Job is a job, one element of an array, or one part of a heterogeneous job, whose parts have consecutive ids.
type Job struct {
	ID                              int64
	User, Group, Account, Partition string
	Name, Comment                   string
	Directory, Output               string
	// Label is the job's MCS label, by which Slurm may hide it.
	Label string
	Array Array

	State State
	// Reason is Slurm's state_reason, such as "Resources" or "JobHeldUser", or empty for none.
	Reason string
	Held   bool
	// Submitted is the one thing that neither the owner nor a plugin can change. Only a restart does.
	Submitted time.Time
	Restarts  int
	// Started is an estimate while the job is pending. Times that are not known are zero.
	Started, Ended, Preempted time.Time
	// Paused is the time spent suspended, up to the last resumption, and RanBefore the time run up to the last suspension.
	Paused, RanBefore time.Duration
	// ExitCode and Signal are those of the batch script.
	ExitCode, Signal int
	// StepFailed is set if one of the job's steps did not succeed, and OutOfMemory if that or the script lacked memory.
	StepFailed, OutOfMemory bool

	// Minutes is the time limit, or zero for none.
	Minutes     int
	CPUs, Nodes int
	// At most one of these is set. They are in MiB.
	MemoryPerNode, MemoryPerCPU int64
	// Hosts is empty if the job was never given nodes.
	Hosts []Allocation
}

// Array is a job's place in an array. It is zero for a job that is in none.
type Array struct {
	ID, Index int64
	// Waiting is set in place of Index in the one record of the elements that have not started, as in "4-8%2".
	Waiting string
}

// Allocation is a job's share of one node. A reply gives CPUs, or Cores, each of which may be several CPUs, or neither.
type Allocation struct {
	Host        string
	CPUs, Cores int
}

// Node is a compute node. Sizes are in bytes.
type Node struct {
	Name                           string
	CPUs, BusyCPUs, CPUsPerCore    int
	GPUs, BusyGPUs                 int
	Memory, BusyMemory, FreeMemory int64
	// Generic counts the generic resources by name.
	Generic              map[string]int64
	Load                 float64
	Features, Partitions []string
	// Down is set for a node that is down or does not respond, Drained for one that takes no new jobs, and Promised
	// for one that is kept for a reservation or a waiting job.
	Down, Drained, Promised bool
	Reason                  string
	// Address is the name or address by which the controller reaches the node.
	Address string
}

// Partition is a partition. Default is false also where the API does not tell.
type Partition struct {
	Name        string
	Default, Up bool
	// MaxTime is zero for no limit.
	MaxTime time.Duration
}

// Every error of a [Client] wraps one of these, and its text has Slurm's own words.
var (
	// ErrUnavailable is a Slurm that is away: no connection, no controller, a reply that cannot be read.
	// The request may or may not have had its effect.
	ErrUnavailable = errors.New("Slurm is unavailable") //nolint:staticcheck // It is a name.
	// ErrToken is a token that cannot be had, or that Slurm has refused. It too may pass.
	ErrToken = errors.New("the token for Slurm is missing, expired or refused")
	// ErrNotNow is a refusal that may pass, as by a drained partition or a full queue. The request had no effect.
	ErrNotNow = errors.New("Slurm refuses it for now") //nolint:staticcheck // It is a name.
	// ErrRejected is Slurm's final no to this request.
	ErrRejected = errors.New("Slurm refused") //nolint:staticcheck // It is a name.
	// ErrUnknownJob is a job that Slurm does not know, or no longer.
	ErrUnknownJob = errors.New("Slurm does not know the job") //nolint:staticcheck // It is a name.
)
