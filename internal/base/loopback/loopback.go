// Package loopback listens for TCP connections from this host alone, and asks the kernel which user made each one. It
// needs no privilege, and sees only its own network namespace.
package loopback

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// ErrNoPeer says that no process on this host holds the other end of a connection open. What it sent may still be
// readable, but belongs to nobody.
var ErrNoPeer = errors.New("the other end of the connection is closed, or is not on this host")

// Listen listens on 127.0.0.1. With the port 0 the kernel chooses one.
func Listen(port int) (*net.TCPListener, error) {
	var config net.ListenConfig
	// Multipath TCP is of no use on one host, and its sockets cost more.
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// PeerUID returns the user who owns the other end of a connection over loopback. A server calls it once, before
// reading, and refuses the connection on any error. The other end of a client's has no owner until it is accepted.
func PeerUID(conn *net.TCPConn) (uint32, error) {
	peerAddress, isKnown := conn.RemoteAddr().(*net.TCPAddr)
	if !isKnown {
		return 0, ErrNoPeer
	}
	peer, own := unmapped(peerAddress.AddrPort()), unmapped(conn.LocalAddr().(*net.TCPAddr).AddrPort())
	if !peer.Addr().Is4() || !own.Addr().Is4() {
		return 0, ErrNoPeer
	}
	found, err := findSocket(peer, own)
	if errors.Is(err, unix.ENOENT) {
		return 0, ErrNoPeer
	}
	if err != nil {
		return 0, fmt.Errorf("cannot ask the kernel who owns a connection (sock_diag): %w", err)
	}
	// The kernel reports a closed socket as root's, with no inode. Failing a match, it may give a listener on that port.
	source, destination := found.ID.ends(found.Family)
	if found.State != unix.BPF_TCP_ESTABLISHED || found.Inode == 0 || source != peer || destination != own {
		return 0, ErrNoPeer
	}
	if err := checkNotReset(conn); err != nil {
		return 0, err
	}
	return found.UID, nil
}

// checkNotReset makes sure that the connection still holds its pair of ports. After a reset its bytes can still be
// read, while another user's connection may have come from the same port.
func checkNotReset(conn *net.TCPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var info *unix.TCPInfo
	var askErr error
	err = raw.Control(func(fd uintptr) { info, askErr = unix.GetsockoptTCPInfo(int(fd), unix.SOL_TCP, unix.TCP_INFO) })
	if err := errors.Join(err, askErr); err != nil {
		return err
	}
	if info.State != unix.BPF_TCP_ESTABLISHED && info.State != unix.BPF_TCP_CLOSE_WAIT {
		return ErrNoPeer
	}
	return nil
}

func unmapped(end netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port())
}

// socketID is the kernel's inet_diag_sockid. Its ports and addresses are in network order.
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

// ends allows for IPv6 sockets, which can connect to an IPv4 address too.
func (id socketID) ends(family uint8) (source, destination netip.AddrPort) {
	end := func(address [16]byte, port [2]byte) netip.AddrPort {
		host := netip.AddrFrom16(address).Unmap()
		if family == unix.AF_INET {
			host = netip.AddrFrom4([4]byte(address[:4]))
		}
		return netip.AddrPortFrom(host, binary.BigEndian.Uint16(port[:]))
	}
	return end(id.Source, id.SourcePort), end(id.Destination, id.DestinationPort)
}

// socketQuery is a netlink message that holds an inet_diag_req_v2.
type socketQuery struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

// socketReport is the kernel's inet_diag_msg.
type socketReport struct {
	Family, State, _, _ uint8
	ID                  socketID
	_                   [3]uint32
	UID, Inode          uint32
}

func findSocket(source, destination netip.AddrPort) (socketReport, error) {
	const all = ^uint32(0)
	query := socketQuery{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: all}
	query.Header = unix.NlMsghdr{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	query.Header.Len = uint32(binary.Size(query))
	query.ID.Cookie = [2]uint32{all, all}
	binary.BigEndian.PutUint16(query.ID.SourcePort[:], source.Port())
	binary.BigEndian.PutUint16(query.ID.DestinationPort[:], destination.Port())
	copy(query.ID.Source[:], source.Addr().AsSlice())
	copy(query.ID.Destination[:], destination.Addr().AsSlice())
	request, err := binary.Append(nil, binary.NativeEndian, query)
	if err != nil {
		return socketReport{}, err
	}
	reply, err := askKernel(request)
	if err != nil {
		return socketReport{}, err
	}
	var failure struct {
		Header unix.NlMsghdr
		Code   int32
	}
	if _, err := binary.Decode(reply, binary.NativeEndian, &failure); err != nil {
		return socketReport{}, err
	}
	if failure.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return socketReport{}, unix.Errno(-failure.Code)
	}
	var report socketReport
	_, err = binary.Decode(reply[unix.SizeofNlMsghdr:], binary.NativeEndian, &report)
	return report, err
}

// askKernel never waits, since the kernel answers while the request is sent.
func askKernel(request []byte) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	// Once connected, the socket takes messages from the kernel alone.
	if err := unix.Connect(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	if _, err := unix.Write(fd, request); err != nil {
		return nil, err
	}
	reply := make([]byte, 1024)
	length, err := unix.Read(fd, reply)
	if err != nil {
		return nil, err
	}
	return reply[:length], nil
}
