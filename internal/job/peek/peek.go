// Package peek reads a job's output for its owner, on whichever host has it. A [Cursor] on the server looks for the
// file, and a [Host] opens it: with the owner's rights, and only if it is a plain file of theirs.
package peek

import (
	"errors"
	"net"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	// maxDataBytes bounds one answer.
	maxDataBytes = 256 << 10
	// maxTailBytes is how far back the last lines are looked for.
	maxTailBytes = 16 << 20
)

// ErrNoAnswer marks a host or folder that does not answer now, and may later.
var ErrNoAnswer = errors.New("does not answer")

// Backend is one whose jobs' output can be read.
type Backend interface {
	// OutputSite describes an attempt that has started on the host. It does no I/O.
	OutputSite(a *backends.Attempt, owner account.User, host string) Site
}

// Site is where an attempt writes.
type Site struct {
	jobenv.Site
	Spool Spool
	// Dial returns a connection whose other end is [Serve] on the job's node. It is nil if that has no daemon.
	Dial func(Target) (net.Conn, error)
}

// Spool has the paths at which an attempt leaves traces. Each may be empty.
type Spool struct {
	// Folder has the streams that are not written beside their destination.
	Folder string `cbor:"1,keyasint,omitempty"`
	// Shared exists on each host that sees the job's files.
	Shared string `cbor:"2,keyasint,omitempty"`
	// Result exists once the streams have been delivered.
	Result string `cbor:"3,keyasint,omitempty"`
}

// Target is one stream of one attempt. Hosts exchange it, so a field's number never changes meaning.
type Target struct {
	Owner   string             `cbor:"1,keyasint"`
	UID     uint32             `cbor:"2,keyasint"`
	Group   string             `cbor:"3,keyasint"`
	To      jobenv.Destination `cbor:"4,keyasint"`
	InPlace bool               `cbor:"5,keyasint,omitempty"`
	Spool   Spool              `cbor:"6,keyasint"`
}

// Question asks for a part of a stream.
type Question struct {
	Offset int64 `cbor:"1,keyasint,omitempty"`
	// Lines, if set, replaces Offset with the start of that many last lines.
	Lines *int `cbor:"2,keyasint,omitempty"`
	// Underway has the host look for the file that the job writes, and Delivered for that at the destination.
	Underway  bool `cbor:"3,keyasint,omitempty"`
	Delivered bool `cbor:"4,keyasint,omitempty"`
}

// Answer is a part of a stream.
type Answer struct {
	// Found is set if there is a file. If not, Blind is set if the host could not have seen one.
	Found bool `cbor:"1,keyasint,omitempty"`
	Blind bool `cbor:"2,keyasint,omitempty"`
	// Offset is the place of Data in the file, which has Size bytes.
	Offset int64  `cbor:"3,keyasint,omitempty"`
	Size   int64  `cbor:"4,keyasint,omitempty"`
	Data   []byte `cbor:"5,keyasint,omitempty"`
}

// Source reads one target on one host. It keeps the file open once it has found it, and so can read it to its end
// after it has been delivered or removed. It is not for concurrent use.
type Source interface {
	Read(Question) (Answer, error)
	Close()
}
