package frame

import (
	"errors"
	"io"
	"sync"
)

const (
	// LastingMark is the first byte of a connection that carries a [Lasting] stream. No frame begins with it.
	LastingMark = 0xff
	// window bounds what has been written at one end and not yet read at the other, and chunk what goes in a frame.
	window = 256 << 10
	chunk  = 32 << 10
)

var errOutOfStep = errors.New("the two ends of the stream disagree on what has been sent")

// Lasting is one end of a stream of bytes that outlasts the connections which carry it. Each end keeps what it has
// written until the other has read it, so nothing is lost or doubled. It is safe for concurrent use.
type Lasting struct {
	// mu guards all below, and changed tells of any change to it.
	mu      sync.Mutex
	changed sync.Cond
	// unread has been written here, and begins at the offset readThere.
	unread    []byte
	readThere int
	// arrived has come from there, and begins at the offset readHere.
	arrived  []byte
	readHere int
	// closed is set once nothing more is written here, and ended once nothing more arrives.
	closed, ended bool
	// carrier is the latest.
	carrier *Carrier
}

// Carrier is a connection's turn at carrying a stream.
type Carrier struct {
	stream *Lasting
	// Arrived is the number of bytes that this end had got when the turn began. The other end goes on from there.
	Arrived int
}

// NewLasting returns a stream that nothing carries yet.
func NewLasting() *Lasting {
	l := &Lasting{}
	l.changed.L = &l.mu
	return l
}

func (l *Lasting) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
	l.changed.Broadcast()
}

func (l *Lasting) Read(p []byte) (n int, err error) {
	l.change(func() {
		for len(l.arrived) == 0 && !l.ended && !l.closed {
			l.changed.Wait()
		}
		if len(l.arrived) == 0 {
			err = io.EOF
		}
		n = copy(p, l.arrived)
		l.arrived, l.readHere = l.arrived[n:], l.readHere+n
	})
	return n, err
}

func (l *Lasting) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		l.change(func() {
			for len(l.unread) == window && !l.ended && !l.closed {
				l.changed.Wait()
			}
			if l.ended || l.closed {
				err = io.ErrClosedPipe
				return
			}
			room := min(len(p)-n, window-len(l.unread))
			l.unread = append(l.unread, p[n:n+room]...)
			n += room
		})
	}
	return n, err
}

// Close has the other end read what has been written, and then the end of the stream.
func (l *Lasting) Close() error {
	l.change(func() { l.closed = true })
	return nil
}

// End gives the other end up. What has arrived can still be read.
func (l *Lasting) End() { l.change(func() { l.ended = true }) }

// NextCarrier ends the turn of the present carrier, whose connection may hang, and returns that of another.
func (l *Lasting) NextCarrier() (c *Carrier) {
	l.change(func() {
		c = &Carrier{stream: l, Arrived: l.readHere + len(l.arrived)}
		l.carrier = c
	})
	return c
}

// IsLatest reports whether the stream has neither ended nor had another carrier since.
func (c *Carrier) IsLatest() bool {
	c.stream.mu.Lock()
	defer c.stream.mu.Unlock()
	return c.isLatest()
}

// isLatest needs the lock.
func (c *Carrier) isLatest() bool { return c.stream.carrier == c && !c.stream.ended }

// EndUnlessReplaced ends the stream if no other carrier has taken it, and reports whether it did.
func (c *Carrier) EndUnlessReplaced() (isLast bool) {
	c.stream.change(func() {
		isLast = c.stream.carrier == c
		c.stream.ended = c.stream.ended || isLast
	})
	return isLast
}

// Carry passes bytes both ways until the connection fails or the stream ends. The caller must then close the
// connection. arrivedThere is the other end's [Carrier.Arrived].
func (c *Carrier) Carry(frames *Conn, arrivedThere int) {
	l, stopped := c.stream, false
	defer l.change(func() { stopped = true })
	go c.send(frames, arrivedThere, &stopped)
	for goesOn := true; goesOn; {
		f, err := frames.Receive()
		l.change(func() {
			if err == nil && c.isLatest() && l.take(f) != nil {
				l.ended = true
			}
			goesOn = err == nil && c.isLatest()
		})
	}
}

// take needs the lock. An error ends the stream.
func (l *Lasting) take(f Frame) error {
	switch newlyRead := f.Number - l.readThere; {
	case f.Kind == Exit:
		return io.EOF
	case len(l.arrived)+len(f.Data) > window || newlyRead < 0 || newlyRead > len(l.unread):
		return errOutOfStep
	default:
		l.arrived = append(l.arrived, f.Data...)
		l.unread, l.readThere = l.unread[newlyRead:], f.Number
		return nil
	}
}

// send begins at the offset sent. Each frame also says how much has been read here. The lock guards stopped.
func (c *Carrier) send(frames *Conn, sent int, stopped *bool) {
	l := c.stream
	for told := -window; ; {
		l.mu.Lock()
		for c.isLatest() && !*stopped && !l.closed && sent == l.readThere+len(l.unread) && l.readHere-told < window/2 {
			l.changed.Wait()
		}
		from := sent - l.readThere
		if c.isLatest() && !*stopped && (from < 0 || from > len(l.unread)) {
			l.ended = true
			l.changed.Broadcast()
		}
		if !c.isLatest() || *stopped {
			l.mu.Unlock()
			return
		}
		// Bytes that have been written are never changed, so they can be read without the lock.
		f := Frame{Kind: Taken, Number: l.readHere, Data: l.unread[from:min(from+chunk, len(l.unread))]}
		if l.closed && len(f.Data) == 0 {
			f.Kind = Exit
		}
		l.mu.Unlock()
		if frames.Send(f) != nil || f.Kind == Exit {
			return
		}
		sent, told = sent+len(f.Data), f.Number
	}
}
