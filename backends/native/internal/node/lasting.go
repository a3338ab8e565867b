package node

import (
	"net"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/frame"
)

// callerPatience is for how long, with the server there, a task waits for a caller who was cut off.
const callerPatience = time.Minute

// lastingName tells a task's stream from every other on the node.
type lastingName struct {
	key  link.Key
	task uint64
}

// relayLasting carries a task's stream that outlasts the link to the server. A server ends the connection only when the
// caller has gone, and the task is then hung up on. If the whole link ends instead, the caller will be back.
func (d *daemon) relayLasting(conn net.Conn, linkEnded func() bool, key link.Key, dial func() (net.Conn, error)) {
	frames := frame.NewConn(conn)
	request, err := frames.Receive()
	if err != nil {
		return
	}
	name := lastingName{key, request.Task}
	stream, isNew := d.lastingStream(name, request.Kind == frame.Start)
	if stream == nil {
		return
	}
	carrier := stream.NextCarrier()
	if isNew {
		go func() {
			defer stream.Close()
			if toSupervisor, err := dial(); err == nil {
				frame.Splice(stream, toSupervisor)
			}
		}()
	}
	if frames.Send(frame.Frame{Kind: frame.Ready, Number: carrier.Arrived}) == nil {
		carrier.Carry(frames, request.Number)
	}
	if linkEnded() {
		d.awaitCaller(carrier)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if carrier.EndUnlessReplaced() {
		delete(d.lasting, name)
	}
}

// lastingStream returns nil for one that the node does not have, unless it is to be started.
func (d *daemon) lastingStream(name lastingName, start bool) (stream *frame.Lasting, isNew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	isNew = start && d.lasting[name] == nil
	if isNew {
		d.lasting[name] = frame.NewLasting()
	}
	return d.lasting[name], isNew
}

// awaitCaller returns when the stream has another carrier, or is not going to get one.
func (d *daemon) awaitCaller(carrier *frame.Carrier) {
	const pause = time.Second
	for linked := time.Duration(0); linked < callerPatience && carrier.IsLatest(); linked += pause {
		time.Sleep(pause)
		d.mu.Lock()
		if d.server == nil {
			linked = 0
		}
		d.mu.Unlock()
	}
}
