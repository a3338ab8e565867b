package frame

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// brittle breaks after it has passed on a number of bytes, in the middle of a write if need be.
type brittle struct {
	net.Conn
	left int
}

func (b *brittle) Write(p []byte) (int, error) {
	n, err := b.Conn.Write(p[:min(len(p), b.left)])
	b.left -= n
	if b.left == 0 {
		_ = b.Close()
		return n, io.ErrClosedPipe
	}
	return n, err
}

func TestLastingStreamLosesAndDoublesNothingAcrossBreaks(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	sent := make([]byte, 8*window)
	_, _ = source.Read(sent)
	caller, echo := NewLasting(), NewLasting()
	go func() { _, _ = caller.Write(sent) }()
	go func() {
		_, _ = io.CopyN(echo, echo, int64(len(sent)))
		_ = echo.Close()
	}()
	echoed := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(caller)
		echoed <- all
	}()
	random, breaks := rand.New(source), 0
	for ended := false; !ended; breaks++ {
		near, far := net.Pipe()
		here, there := caller.NextCarrier(), echo.NextCarrier()
		var carrying sync.WaitGroup
		carry := func(c, other *Carrier, conn *brittle) {
			carrying.Go(func() {
				defer conn.Close()
				c.Carry(NewConn(conn), other.Arrived)
			})
		}
		carry(here, there, &brittle{near, 1 + random.IntN(4*chunk)})
		carry(there, here, &brittle{far, 1 + random.IntN(4*chunk)})
		carrying.Wait()
		ended = !here.IsLatest()
	}
	if got := <-echoed; !bytes.Equal(sent, got) || breaks < 10 {
		t.Errorf("after %d breaks, %d bytes came back that are not the %d sent", breaks, len(got), len(sent))
	}
}

func TestLastingStreamEndsAtAFrameThatIsOutOfStep(t *testing.T) {
	for name, f := range map[string]Frame{
		"more than the window":       {Kind: Taken, Data: make([]byte, window+1)},
		"more read than was written": {Kind: Taken, Number: 1},
		"less read than nothing":     {Kind: Taken, Number: -1},
	} {
		var wire bytes.Buffer
		_ = NewConn(&wire).Send(f)
		l := NewLasting()
		c := l.NextCarrier()
		c.Carry(NewConn(struct {
			io.Reader
			io.Writer
		}{&wire, io.Discard}), 0)
		if c.IsLatest() {
			t.Errorf("%s: the stream goes on", name)
		}
	}
}
