package backends

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/signals"
	"github.com/pbsgate/pbsgate/translate"
)

// Spec describes a job that is ready to run. Nobody changes it once it has been handed over.
type Spec struct {
	// ID is the id as users see it. ArrayID is that of an element's array.
	ID, ArrayID string
	Name        string
	User, Group string
	// UID is the id that User had at submission. It is nil for a job that was stored without one.
	UID     *uint32
	Queue   string
	Account string
	// QOS is the one that the job asks for, or has by default. It is empty unless the site has defined it.
	QOS string
	// SubmitHost is the joined host that the job came from, or empty for the server's own.
	SubmitHost string
	// Cookie is random and unique to the job.
	Cookie string

	Request translate.Request
	// Asked is the resource list as a prologue gets it.
	Asked string
	// Partition is the queue's own Slurm partition.
	Partition string

	// These give a waiting job its turn. Since is when it began to wait, and Order breaks ties.
	Since                   time.Time
	QueuePriority, Priority int
	Order                   int64
	// Precedence, if above zero, puts the job ahead of all that have less. Boost is added to its points.
	Precedence, Boost int
	Rerunnable        bool
	// WaitsForNodes has a job that no nodes can hold wait for more.
	WaitsForNodes bool
	// Now skips the line and the limits: the attempt starts at once, on Hosts if there are any, or is withdrawn.
	Now   bool
	Hosts []string

	// Shells is the value of -S, and Arguments that of -F.
	Shells, Arguments string
	Interactive       bool
	// InteractiveCommand is a command line to run in place of an interactive shell.
	InteractiveCommand string
	KillDelay          time.Duration
	// ServesLibtorque is set if the site has opened its port for Torque's library, so that any job may want TM.
	ServesLibtorque bool

	Stdout, Stderr Output
	// Join is "oe" to send both streams to Stdout, "eo" to send both to Stderr, or else empty.
	Join string
	// Umask applies to the two output files. OwnUmask is set if the job has asked for it.
	Umask    fs.FileMode
	OwnUmask bool
	// Append keeps the output of an earlier run.
	Append            bool
	StageIn, StageOut []Transfer

	// Direct is nil for a job that starts as under Torque. If it is set, Stdout, Stderr and Join do not count, Shells is
	// the script's interpreter, and Umask is the job's own.
	Direct *Direct
}

// Direct describes a job that starts with no login shell, and opens its own files. Its paths and variables are
// templates, with the marks of package pbs.
type Direct struct {
	// StartDir starts at the home folder if it is relative, and the other paths at StartDir.
	StartDir       string
	MakeStartDir   bool
	Stdin          string
	Stdout, Stderr DirectFile
	// DefaultShell runs a script that names no interpreter. LoginShell, if set, reads its profile first.
	DefaultShell, LoginShell string
	// Variables are NAME=TEMPLATE entries. HostLine is each host's line in the job's host file.
	Variables []string
	HostLine  string
	Project   string
	// SlotAddressSpace, times the slots of the first host, limits the address space of each process.
	SlotAddressSpace int64
	// UnlimitedMemory has the job's memory reserved but not enforced. Its limit is then SiteMemory, unless that is zero.
	// No host gives it less than it has reserved there.
	UnlimitedMemory bool
	SiteMemory      int64
	// These take the place of SIGTERM, each a kill delay after the last. SIGKILL follows.
	KillSignals, WalltimeSignals []string
}

// EndingSignals returns those that end the job before SIGKILL does, at its walltime or for any other cause. There is
// at least one.
func (s *Spec) EndingSignals(atWalltime bool) (list []syscall.Signal) {
	var names []string
	if s.Direct != nil {
		names = s.Direct.KillSignals
		if atWalltime {
			names = s.Direct.WalltimeSignals
		}
	}
	for _, name := range names {
		if signal, known := signals.Parse(name); known {
			list = append(list, signal)
		}
	}
	if list == nil {
		return []syscall.Signal{syscall.SIGTERM}
	}
	return list
}

// DirectFile is where a job writes a stream as it runs.
type DirectFile struct {
	// Name is the file's name if Path is a folder.
	Path, Name string
	// Replace empties the file, unless an earlier run has written it.
	Replace, MakeFolder bool
}

// Output says where one of a job's streams goes.
type Output struct {
	Place
	// Name is the default name of the file.
	Name string
	// Keep writes the stream to Name in the home folder while the job runs, and ignores Place.
	Keep bool
	// Live writes the stream at Place while the job runs, if that is on the job's host.
	Live bool
	// RemoveOnSuccess drops the stream if the job exits with status 0.
	RemoveOnSuccess bool
}

// Place is a path, which may hold the job's variables. A relative one starts at the home folder.
type Place struct {
	// Host is empty for a path that the job's own host can reach.
	Host, Path string
	// OnSubmitHost marks a path of the host that the job came from, which other hosts may not share.
	OnSubmitHost bool
}

// Transfer pairs a path on the job's host with a place to copy it from or to.
type Transfer struct {
	Local  string
	Remote Place
}

// Payload is the bulky part of a job.
type Payload struct {
	Script string
	// Command, a program and its arguments, replaces the script.
	Command []string
	// Environment holds NAME=value entries. Of two with one name, the later counts.
	Environment []string
	// Ticket lets the job's owner deliver output to its submit host through the server, also after the job has ended.
	Ticket string
}
