package loopback_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/loopback"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen(t *testing.T) *net.TCPListener {
	listener := must(loopback.Listen(0))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func accept(t *testing.T, listener *net.TCPListener) *net.TCPConn {
	conn := must(listener.AcceptTCP())
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func dial(t *testing.T, from net.Addr, listener *net.TCPListener) *net.TCPConn {
	conn := must((&net.Dialer{LocalAddr: from}).Dial("tcp4", listener.Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

func TestAnOpenConnectionIsItsMakers(t *testing.T) {
	listener := listen(t)
	dial(t, nil, listener)
	if uid, err := loopback.PeerUID(accept(t, listener)); err != nil || int(uid) != os.Geteuid() {
		t.Errorf("got %d, %v; want %d", uid, err, os.Geteuid())
	}
}

func TestAnotherUsersConnectionIsTheirs(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to act as another user")
	}
	const other = 4321
	listener := listen(t)
	client := exec.Command("bash", "-c", fmt.Sprintf("read </dev/tcp/127.0.0.1/%d", listener.Addr().(*net.TCPAddr).Port))
	client.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: other, Gid: other}}
	if err := client.Start(); err != nil {
		t.Skipf("cannot start bash as another user: %v", err)
	}
	conn := accept(t, listener)
	if uid, err := loopback.PeerUID(conn); err != nil || uid != other {
		t.Errorf("got %d, %v; want %d", uid, err, other)
	}
	must(conn.Write([]byte("\n")))
	if err := client.Wait(); err != nil {
		t.Error(err)
	}
}

// The kernel reports such a socket as root's.
func TestAClientThatHasClosedIsNobody(t *testing.T) {
	listener := listen(t)
	client := dial(t, nil, listener)
	must(client.Write([]byte("request")))
	_ = client.Close()
	conn := accept(t, listener)
	if request := must(io.ReadAll(conn)); string(request) != "request" {
		t.Fatalf("read %q", request)
	}
	if uid, err := loopback.PeerUID(conn); !errors.Is(err, loopback.ErrNoPeer) {
		t.Errorf("got %d, %v; want no peer", uid, err)
	}
}

func TestAConnectionThatWasResetIsNotTakenForTheNextFromItsPort(t *testing.T) {
	listener := listen(t)
	first := dial(t, nil, listener)
	conn := accept(t, listener)
	if err := errors.Join(first.SetLinger(0), first.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("reading gave %v, want a reset", err)
	}
	second, err := (&net.Dialer{LocalAddr: first.LocalAddr()}).Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Skipf("another program has taken the port: %v", err)
	}
	defer second.Close()
	if uid, err := loopback.PeerUID(conn); !errors.Is(err, loopback.ErrNoPeer) {
		t.Errorf("got %d, %v; want no peer", uid, err)
	}
}
