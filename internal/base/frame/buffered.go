package frame

import (
	"bufio"
	"net"
)

// Buffered returns conn with its input taken from reader, which has been reading it and may hold some already.
func Buffered(conn net.Conn, reader *bufio.Reader) net.Conn { return &buffered{conn, reader} }

type buffered struct {
	net.Conn
	reader *bufio.Reader
}

func (b *buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }
