package node

import (
	"context"
	"net"
	"testing"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// runDaemon returns the server's end of each link that a daemon opens, and what stops the daemon.
func runDaemon(t *testing.T, dir string) (links <-chan net.Conn, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	dialled, ended := make(chan net.Conn), make(chan error, 1)
	dial := func(ctx context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case dialled <- far:
			return near, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	go func() {
		defer close(dialled)
		ended <- Run(ctx, Options{Name: "n1", Dir: dir, Home: dir, Dial: dial, Log: zerolog.Nop()})
	}()
	return dialled, func() {
		cancel()
		testbed.Check(t, <-ended)
	}
}

// converse sends messages, of which the last must be refused, and returns the hello that came before them.
func converse(t *testing.T, conn net.Conn, messages ...link.ToNode) link.Hello {
	t.Helper()
	session, err := link.Multiplex(conn, true)
	testbed.Check(t, err)
	defer session.Close()
	control, err := session.Accept()
	testbed.Check(t, err)
	hello, err := link.ReadHello(codec.NewDecoder(control))
	testbed.Check(t, err)
	sender := link.NewSender[link.ToNode](control, link.Current)
	for _, m := range messages {
		sender.Send(m)
	}
	if len(messages) > 0 {
		testbed.Eventually(t, "the node to hang up", session.IsClosed)
	}
	return hello
}

func TestNodeRefusesAnEarlierLeaderAlsoAfterItsRestart(t *testing.T) {
	dir, k := t.TempDir(), link.Key{Job: 1, Index: -1, Try: 1}
	stale := link.ToNode{Term: 6, Key: k, Start: &link.Start{Key: k}}
	links, stop := runDaemon(t, dir)
	converse(t, <-links, link.ToNode{Term: 7}, stale)
	stop()

	links, stop = runDaemon(t, dir)
	defer stop()
	converse(t, <-links, stale)
	// A single server has no term, and a group that it founds begins anew.
	hello := converse(t, <-links, link.ToNode{}, link.ToNode{Term: 3}, link.ToNode{Term: 2})
	testbed.Equal(t, "the term and the attempts", []int{7, 0}, []int{int(hello.Term), len(hello.Held)})
	testbed.Equal(t, "the term after a single server's", uint64(3), converse(t, <-links).Term)
}
