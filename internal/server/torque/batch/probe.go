package batch

import (
	"cmp"
	"errors"
	"net"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/dis"
)

// Probe asks for the server's status as a client would, and returns the failure or the refusal.
func Probe(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(RequestTime)) // A broken connection shows in the writing.
	var m dis.Message
	m.Int(protocol, 2, int(StatusServer))
	m.Text("", "") // The user's name, and the server's.
	m.Int(0, 0)    // No list of attributes, and no extension.
	if _, err := conn.Write(m); err != nil {
		return err
	}
	r := dis.NewReader(conn)
	if err := r.Begin(ChunkBytes); err != nil {
		return err
	}
	_, _, _, _, kind := r.Int(), r.Int(), r.Int(), r.Int(), r.Int()
	if kind == statusReply {
		return nil
	}
	refusal := r.Text(ChunkBytes)
	return cmp.Or(r.Err(), errors.New(refusal))
}
