package jobenv

import (
	"fmt"
	"path"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
)

// Discard is the [Stream.Pipe] of a stream that nobody wants.
const Discard = "/dev/null"

// ExitRunaway is the exit status of a job that was killed because it kept flooding a stream that had no room.
// Torque has this number for a job whose output cannot be written.
const ExitRunaway = -9

// Stream is a job's standard output or error, or both.
//
// The job writes to a FIFO, which whoever runs the job copies to a file. Only so can it be known that a write failed:
// few scripts check, and a disk that was full may have room again by the end.
type Stream struct {
	// Label is "stdout" or "stderr".
	Label string
	// Pipe is the FIFO, or [Discard]. A job with a direct launch has none, and itself writes at To, if that is set.
	Pipe string
	To   Destination
	// InPlace has the stream written at To while the job runs. Otherwise it is written to a hidden file beside To,
	// or else to a spool, and delivered at the end.
	InPlace         bool
	RemoveOnSuccess bool
}

// Hidden returns the name of the file beside the destination.
func (s Stream) Hidden() string { return "." + s.To.Unique }

// Streams returns those that lead to a file, each once.
func (p *Plan) Streams() []Stream {
	var streams []Stream
	if p.Stdout.Pipe != Discard {
		streams = append(streams, p.Stdout)
	}
	if p.Stderr.Pipe != Discard && p.Stderr != p.Stdout {
		streams = append(streams, p.Stderr)
	}
	return streams
}

// UndeliveredNote says where a stream is that has not reached its destination. The path comes last, for scripts.
func UndeliveredNote(label string, to Destination, why, host, kept string) string {
	return fmt.Sprintf("the undelivered %s for %s (%s) is kept as %s:%s\n", label, to, why, host, kept)
}

// CutNote says that part of a stream is gone. One byte stands for an amount that is not known.
func CutNote(label string, bytes int64, why string) string {
	if bytes <= 1 {
		return fmt.Sprintf("%s lost some bytes (%s)\n", label, why)
	}
	return fmt.Sprintf("%s lost %d bytes (%s)\n", label, bytes, why)
}

func (p *planner) setStreams() {
	out, err := p.stream(p.spec.Stdout, "stdout", ".OU"), p.stream(p.spec.Stderr, "stderr", ".ER")
	samePlace := out.To.Host == err.To.Host && out.To.Relayed == err.To.Relayed && out.To.Path == err.To.Path
	switch {
	case p.spec.Join == "eo":
		out = err
	case p.spec.Join == "oe" || (samePlace && !strings.HasSuffix(out.To.Path, "/")):
		err = out
	}
	p.plan.Stdout, p.plan.Stderr = out, err
}

func (p *planner) stream(o backends.Output, label, suffix string) Stream {
	at := p.place(o.Place)
	if o.Keep {
		at = backends.Place{Path: path.Join(p.user.Home, o.Name)}
	}
	// An array's elements add their index to the name.
	if p.spec.Interactive || at.Path == Discard || strings.HasPrefix(at.Path, Discard+"-") {
		return Stream{Pipe: Discard}
	}
	to := Destination{
		Host: at.Host, Relayed: p.relays(at), Path: at.Path, Name: o.Name, Umask: p.spec.Umask, Append: p.spec.Append,
		Unique: p.site.Attempt + suffix,
	}
	if to.Relayed {
		to.Ticket = p.payload.Ticket
	}
	return Stream{
		Label: label, Pipe: path.Join(p.site.PipeDir, label+".pipe"), To: to,
		InPlace: o.Keep || (o.Live && to.IsLocal()), RemoveOnSuccess: o.RemoveOnSuccess,
	}
}
