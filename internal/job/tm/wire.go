package tm

import (
	"errors"
	"fmt"

	"github.com/pbsgate/pbsgate/internal/base/dis"
)

// The bounds of a request. With the job's own variables, one must fit in the frame that starts a task.
const (
	maxRequestBytes = 2 << 20
	maxNameBytes    = 1 << 10
	maxWords        = 1 << 15
)

// command is the number of a request.
type command int

const (
	commandInit      command = 100
	commandTasks     command = 101
	commandSpawn     command = 102
	commandSignal    command = 103
	commandObit      command = 104
	commandResources command = 105
	commandPublish   command = 106
	commandSubscribe command = 107
)

// refusal is one of TM's error codes.
type refusal int

const (
	systemError    refusal = 17000
	unknownCommand refusal = 17003
	notImplemented refusal = 17004
	notFound       refusal = 17006
)

// protocol is how a message begins. A reply has that of its request.
type protocol struct{ kind, version int }

// These are the protocols of Torque 2.5, and of 4.2 and later.
var oldProtocol, newProtocol = protocol{2, 1}, protocol{5, 2}

// header comes before each request's body.
type header struct {
	protocol
	job, cookie string
	command     command
	// event is the caller's own name for the request, and caller is its task.
	event, caller int
}

// request has the fields of all bodies. Each command uses a few.
type request struct {
	header
	slot, task, signal int
	argv, environment  []string
	name, value        string
}

var errUnknownCommand = errors.New("unknown command")

func readHeader(in *dis.Reader) (header, error) {
	h := header{protocol: protocol{in.Int(), in.Int()}}
	if in.Err() == nil && h.protocol != oldProtocol && h.protocol != newProtocol {
		return h, fmt.Errorf("%w: protocol %d, version %d", dis.ErrMalformed, h.kind, h.version)
	}
	h.job, h.cookie = in.Text(maxNameBytes), in.Text(maxNameBytes)
	h.command, h.event, h.caller = command(in.Int()), in.Int(), in.Int()
	return h, in.Err()
}

func readBody(in *dis.Reader, h header) (request, error) {
	r := request{header: h}
	switch h.command {
	case commandInit:
	case commandTasks, commandResources:
		r.slot = in.Int()
	case commandSpawn:
		return r, r.readSpawn(in)
	case commandSignal:
		r.slot, r.task, r.signal = in.Int(), in.Int(), in.Int()
	case commandObit:
		r.slot, r.task = in.Int(), in.Int()
	case commandPublish:
		r.name, r.value = in.Text(maxNameBytes), in.Text(maxRequestBytes)
	case commandSubscribe:
		r.slot, r.task, r.name = in.Int(), in.Int(), in.Text(maxNameBytes)
	default:
		return r, errUnknownCommand
	}
	return r, in.Err()
}

func (r *request) readSpawn(in *dis.Reader) error {
	r.slot = in.Int()
	for range in.Count(maxWords) {
		r.argv = append(r.argv, in.Text(maxRequestBytes))
	}
	for entry := in.Text(maxRequestBytes); entry != ""; entry = in.Text(maxRequestBytes) {
		if len(r.environment) == maxWords {
			return fmt.Errorf("%w: more than %d variables", dis.ErrTooLarge, maxWords)
		}
		r.environment = append(r.environment, entry)
	}
	return in.Err()
}

// granted begins the reply to a request that has succeeded, with the numbers that its body starts with.
func (h header) granted(body ...int) dis.Message {
	var reply dis.Message
	reply.Int(h.kind, h.version, 0, h.event)
	reply.Int(body...)
	return reply
}

func (h header) refused(why refusal) dis.Message {
	const failed = 999
	var reply dis.Message
	reply.Int(h.kind, h.version, failed, h.event, int(why))
	return reply
}
