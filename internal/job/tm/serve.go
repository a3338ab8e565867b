// Package tm is Torque's task manager interface, by which its pbsdsh and the launchers that were built with libtorque
// start tasks on a job's nodes. [Main] is a process of the job's owner on the job's first node, which listens on
// loopback at $PBS_MOMPORT. It has no privilege, and starts each task as pbsgate's own pbsdsh would.
//
// A client closes its connection whenever it has no request open, so tasks belong to the job and not to a connection.
// Requests come without waiting for replies, which go out in any order.
package tm

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/base/loopback"
)

const (
	// requestPatience is how long a request may take to arrive, and a new connection to begin its first.
	requestPatience = 30 * time.Second
	maxConnections  = 1024
	// A connection that has maxOpenRequests is not read until one of them is answered.
	maxOpenRequests = 1 << 16
	// acceptPause is the wait after a failed accept, such as for want of descriptors.
	acceptPause = 100 * time.Millisecond
)

// AcceptOwner returns the next connection that the user has made, and closes those of others unread. It fails only once
// the listener is closed. A connection whose maker the kernel will not name goes to complain.
func AcceptOwner(listener *net.TCPListener, uid uint32, complain func(error)) (*net.TCPConn, error) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		peer, err := loopback.PeerUID(conn)
		if err == nil && peer == uid {
			return conn, nil
		}
		if err != nil && !errors.Is(err, loopback.ErrNoPeer) {
			complain(err)
		}
		_ = conn.Close()
	}
}

// server answers the clients of one job.
type server struct {
	// job fails until the job's script has been started.
	job  func() (*job, error)
	busy *activity
}

// accept serves first, if there is such a connection, and then all that the owner makes.
func (s *server) accept(listener *net.TCPListener, first *net.TCPConn) {
	places := make(chan struct{}, maxConnections)
	admit := func(conn *net.TCPConn) {
		places <- struct{}{}
		s.busy.run(func() {
			s.serve(conn)
			<-places
		})
	}
	if first != nil {
		admit(first)
	}
	for {
		conn, err := AcceptOwner(listener, uint32(os.Geteuid()), complain)
		if err != nil {
			return
		}
		admit(conn)
	}
}

func complain(err error) { fmt.Fprintf(os.Stderr, "PBS: TM: %v\n", err) }

// serve answers a wrong cookie or bad bytes by closing, as Torque does.
func (s *server) serve(conn *net.TCPConn) {
	defer conn.Close()
	j, err := s.job()
	if err != nil {
		complain(err)
		return
	}
	// A write to a socket is whole before the next begins.
	send := func(reply dis.Message) { _, _ = conn.Write(reply) }
	open, gone := make(chan struct{}, maxOpenRequests), make(chan struct{})
	defer close(gone)
	in := dis.NewReader(conn)
	// Between requests a client may be silent for as long as its tasks run.
	for idleUntil := time.Now().Add(requestPatience); ; idleUntil = (time.Time{}) {
		r, err := j.nextRequest(conn, in, idleUntil)
		if errors.Is(err, errUnknownCommand) {
			send(r.refused(unknownCommand))
		} else if errors.Is(err, dis.ErrTooLarge) {
			j.say("a request was refused: %v", err)
		}
		if err != nil {
			return
		}
		a := j.answer(r)
		open <- struct{}{}
		go func() {
			select {
			case <-a.ready:
				send(a.reply())
			case <-gone:
			}
			<-open
		}()
	}
}

var errNotThisJob = errors.New("the request is not from this job")

func (j *job) nextRequest(conn net.Conn, in *dis.Reader, idleUntil time.Time) (request, error) {
	if err := errors.Join(conn.SetReadDeadline(idleUntil), in.Begin(maxRequestBytes)); err != nil {
		return request{}, err
	}
	if err := conn.SetReadDeadline(time.Now().Add(requestPatience)); err != nil {
		return request{}, err
	}
	h, err := readHeader(in)
	if err != nil {
		return request{}, err
	}
	if h.job != j.id || subtle.ConstantTimeCompare([]byte(h.cookie), []byte(j.cookie)) != 1 {
		return request{}, errNotThisJob
	}
	return readBody(in, h)
}

// activity counts the connections and tasks that are under way.
type activity struct {
	mu      sync.Mutex
	count   int
	changed sync.Cond
}

func newActivity() *activity {
	a := &activity{}
	a.changed.L = &a.mu
	return a
}

// run does work in the background.
func (a *activity) run(work func()) {
	a.add(1)
	go func() {
		defer a.add(-1)
		work()
	}()
}

func (a *activity) add(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count += change
	a.changed.Broadcast()
}

func (a *activity) awaitIdle() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.count > 0 {
		a.changed.Wait()
	}
}
