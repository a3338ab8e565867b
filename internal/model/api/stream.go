package api

import (
	"bufio"
	"context"
	"io"
	"time"
)

// StreamProtocol is the Upgrade header of the routes that turn a request into a two-way stream.
const StreamProtocol = "pbsgate/1"

// Conn is a connection to the server: a net.Conn without its addresses.
type Conn interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// Stream is a connection, some of whose input may already be in a buffer.
type Stream struct {
	Conn
	reader *bufio.Reader
}

// NewStream joins conn and the reader that has been reading it.
func NewStream(conn Conn, reader *bufio.Reader) *Stream { return &Stream{conn, reader} }

func (s *Stream) Read(p []byte) (int, error) { return s.reader.Read(p) }

// OpenStream posts body to a stream route and hands over the connection.
func (c *Client) OpenStream(ctx context.Context, path string, body any) (*Stream, error) {
	r := request{method: "POST", path: path, body: body, upgrade: true}
	if _, err := c.exchange(ctx, r); err != nil {
		return nil, err
	}
	stream := c.conn
	c.conn = nil
	return stream, nil
}

// Side is an end of an interactive job's terminal.
type Side string

// The sides.
const (
	UserSide Side = "user"
	JobSide  Side = "job"
)

// Terminal is the body of POST /v1/jobs/{id}/terminal. The server joins the two sides' streams.
type Terminal struct {
	Side Side `json:"side"`
}

// Task is the body of POST /v1/jobs/{id}/tasks, whose stream leads to one of the job's hosts.
type Task struct {
	Host string `json:"host"`
}

// NodeLinkPath returns the route on which a node's daemon connects.
func NodeLinkPath(name string) string { return "/v1/nodes/" + escape(name) + "/link" }
