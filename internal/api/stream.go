package api

import (
	"bufio"
	"context"
	"net"
	"net/http"
)

// StreamProtocol is the Upgrade header of the routes that turn a request into a two-way stream.
const StreamProtocol = "pbsgate/1"

// Stream is a connection, some of whose input may already be in a buffer.
type Stream struct {
	net.Conn
	reader *bufio.Reader
}

// NewStream joins conn and the reader that has been reading it.
func NewStream(conn net.Conn, reader *bufio.Reader) *Stream { return &Stream{conn, reader} }

func (s *Stream) Read(p []byte) (int, error) { return s.reader.Read(p) }

// OpenStream posts body to a stream route and hands over the connection.
func (c *Client) OpenStream(ctx context.Context, path string, body any) (*Stream, error) {
	r := request{method: http.MethodPost, path: path, body: body, upgrade: true}
	if _, err := c.exchange(ctx, r); err != nil {
		return nil, err
	}
	stream := c.conn
	c.conn = nil
	return stream, nil
}
