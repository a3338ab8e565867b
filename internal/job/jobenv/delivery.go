package jobenv

import (
	_ "embed"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

const (
	// A delivery gets leastPatience, and the time that its bytes take at the slowest rate.
	leastPatience  = 20 * time.Second
	bytesPerSecond = 1 << 20
	// ExitTimedOut is the exit status of a delivery that took too long.
	ExitTimedOut = 124
)

// DeliverScript is POSIX sh that carries out a [Delivery].
//
//go:embed deliver.sh
var DeliverScript string

// Destination is where a stream ends up. Nodes store it, so a field's number never changes meaning.
type Destination struct {
	// Host is set for a path that is reached by scp, and Relayed for one on the submit host that is reached through
	// the server.
	Host    string `cbor:"1,keyasint,omitempty"`
	Relayed bool   `cbor:"2,keyasint,omitempty"`
	Path    string `cbor:"3,keyasint"`
	// Name is the file's name if Path is a folder.
	Name string `cbor:"4,keyasint"`
	// Unique is a file name that no other stream has.
	Unique string      `cbor:"5,keyasint"`
	Umask  fs.FileMode `cbor:"6,keyasint"`
	// Append keeps the output of an earlier run.
	Append bool `cbor:"7,keyasint,omitempty"`
	// Ticket goes with Relayed. See [backends.Payload].
	Ticket string `cbor:"8,keyasint,omitempty"`
}

// IsLocal reports whether the job's own host can write there.
func (d Destination) IsLocal() bool { return d.Host == "" && !d.Relayed }

func (d Destination) String() string {
	if d.Host != "" {
		return d.Host + ":" + d.Path
	}
	return d.Path
}

// Variables returns the sh that describes the destination to [DeliverScript].
func (d Destination) Variables() string {
	const format = "host=%s to=%s name=%s unique=%s append=%t; umask %03o\n"
	return string(codef(format, d.Host, d.Path, d.Name, d.Unique, d.Append, uint32(d.Umask.Perm())))
}

// Delivery is one try at putting a stream at its destination.
type Delivery struct {
	Destination
	Size int64
	// File is the path of what is delivered, if it has one on this host. A hidden file is moved if it can be.
	File string
	// Remake makes the destination's folder again, should the job have removed it.
	Remake bool
	// Since is set for a try after the job's end, to when the job began. A file that has been written at the
	// destination since then stays, and the stream goes beside it, with Unique added to the name.
	Since time.Time
}

// Patience returns how long the delivery may take.
func (d Delivery) Patience() time.Duration {
	return leastPatience + time.Duration(d.Size/bytesPerSecond)*time.Second
}

func (d Delivery) since() string {
	if d.Since.IsZero() {
		return ""
	}
	return strconv.FormatInt(d.Since.Unix(), 10)
}

// Command returns the program that makes the delivery, with the stream as its standard input. Program is the pbsgate
// binary.
func (d Delivery) Command(program string) []string {
	if !d.Relayed {
		return d.DirectCommand(d.Patience())
	}
	umask := fmt.Sprintf("%03o", uint32(d.Umask.Perm()))
	argv := []string{program, CopyCommand, "deliver", d.Path, d.Name, umask, strconv.FormatBool(d.Append), d.File}
	if !d.Since.IsZero() {
		argv = append(argv, d.since(), d.Ticket)
	}
	return argv
}

// DirectCommand is [Delivery.Command] for a host that can reach the destination. A patience of zero is no limit.
func (d Delivery) DirectCommand(patience time.Duration) []string {
	variables := fmt.Sprintf("size=%d file=%s remake=%t since=%s\n", d.Size, shellword.Quote(d.File), d.Remake, d.since())
	seconds := strconv.Itoa(int(patience.Seconds()))
	return []string{"timeout", "-k", "2", seconds, "/bin/sh", "-c", variables + d.Variables() + DeliverScript, "pbsgate"}
}

// WhyUndelivered puts a failed delivery's exit status and standard error in a few words.
func WhyUndelivered(status int, stderr string) string {
	const maxBytes = 200
	lines := strings.FieldsFunc(stderr, func(r rune) bool { return r == '\n' || r == '\r' })
	switch {
	case status == ExitTimedOut:
		return "it did not answer in time"
	case len(lines) == 0:
		return "the copy was cut short"
	}
	why := strings.TrimPrefix(lines[0], "pbsgate: ")
	return why[:min(len(why), maxBytes)]
}
