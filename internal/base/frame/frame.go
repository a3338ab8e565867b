// Package frame carries a process's input, output and exit status over one connection, for interactive jobs and tasks.
package frame

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/pbsgate/pbsgate/internal/base/codec"
)

// Kind says what a [Frame] carries.
type Kind int

// The kinds of frame. Their numbers are part of the stream protocol.
const (
	Stdin Kind = iota + 1
	CloseStdin
	Stdout
	Stderr
	// Resize gives the terminal's Rows and Columns. The first may also give its TERM, in Environment.
	Resize
	// Ready opens a terminal session, from the job's side.
	Ready
	// Start asks for a task: Command with Environment. In place of a first Resize, it asks for a session on pipes.
	Start
	// Exit is a stream's last frame. Data, if there is any, says why the process could not start.
	Exit
	// Keep is Start for a task that outlives its stream, and that later streams find by Task. The answer is Ready, with
	// the Number of the last signal that the task has had. Output and Exit then have a Number each.
	Keep
	// Taken says that the frame with the Number has arrived. A [Lasting] stream has its bytes in these, and
	// their Number is how many have been read of those that go the other way.
	Taken
	// Signal sends the signal Status to a kept task, unless it has had the one with this Number.
	Signal
)

// Frame is one message.
type Frame struct {
	Kind        Kind     `cbor:"1,keyasint"`
	Data        []byte   `cbor:"2,keyasint,omitempty"`
	Rows        uint16   `cbor:"3,keyasint,omitempty"`
	Columns     uint16   `cbor:"4,keyasint,omitempty"`
	Status      int      `cbor:"5,keyasint,omitempty"`
	Command     []string `cbor:"6,keyasint,omitempty"`
	Environment []string `cbor:"7,keyasint,omitempty"`
	Task        uint64   `cbor:"8,keyasint,omitempty"`
	Number      int      `cbor:"9,keyasint,omitempty"`
}

// maxFrameBytes leaves room for a whole environment, and keeps a user from filling a supervisor's memory.
const maxFrameBytes = 8 << 20

// Conn sends and receives frames. Any goroutine may send, and one may receive.
type Conn struct {
	sending sync.Mutex
	encoder *cbor.Encoder
	budget  *io.LimitedReader
	decoder *cbor.Decoder
}

// NewConn returns a Conn on stream.
func NewConn(stream io.ReadWriter) *Conn {
	budget := &io.LimitedReader{R: stream}
	return &Conn{encoder: codec.NewEncoder(stream), budget: budget, decoder: codec.NewDecoder(budget)}
}

// Send writes one frame.
func (c *Conn) Send(f Frame) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.encoder.Encode(f)
}

// Receive reads one frame.
func (c *Conn) Receive() (f Frame, err error) {
	c.budget.N = maxFrameBytes
	err = c.decoder.Decode(&f)
	return f, err
}

// ErrLost marks a stream that has ended without an [Exit] frame.
var ErrLost = errors.New("the connection to the task was lost")

// Follow passes on a process's output until it ends, and returns its exit status. It goes on after a write has failed,
// so that the process does not block.
func (c *Conn) Follow(stdout, stderr io.Writer) (status int, writeErr error) {
	for {
		f, err := c.Receive()
		switch {
		case err != nil:
			return 0, fmt.Errorf("%w: %w", ErrLost, err)
		case f.Kind == Stdout:
			_, err = stdout.Write(f.Data)
		case f.Kind == Stderr:
			_, err = stderr.Write(f.Data)
		case f.Kind == Exit && len(f.Data) > 0:
			return 0, errors.New(string(f.Data))
		case f.Kind == Exit:
			return f.Status, writeErr
		}
		writeErr = cmp.Or(writeErr, err)
	}
}

// Writer returns a writer whose every write is a frame of the given kind.
func (c *Conn) Writer(kind Kind) io.Writer { return writer{c, kind} }

type writer struct {
	conn *Conn
	kind Kind
}

func (w writer) Write(data []byte) (int, error) {
	if err := w.conn.Send(Frame{Kind: w.kind, Data: data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Splice copies between two connections until either ends, and closes both.
func Splice(a, b io.ReadWriteCloser) {
	ended := make(chan struct{}, 2)
	pump := func(to io.Writer, from io.Reader) {
		// After a failed write, what the far side sent before it went away must still get through the other way.
		if _, err := io.Copy(to, from); err != nil {
			_, _ = io.Copy(io.Discard, from)
		}
		ended <- struct{}{}
	}
	go pump(a, b)
	go pump(b, a)
	<-ended
	_, _ = a.Close(), b.Close()
}

// Buffered returns conn with its input taken from reader, which has been reading it and may hold some already.
func Buffered(conn net.Conn, reader *bufio.Reader) net.Conn { return &buffered{conn, reader} }

type buffered struct {
	net.Conn
	reader *bufio.Reader
}

func (b *buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }
