package group

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// A port that is chosen for a server is below those that the kernel gives to outgoing connections, one of which could
// otherwise take it while the server is down.
const (
	firstFreePort = 16000
	lastFreePort  = 32000
	portTries     = 100
)

// Listen opens an address. For port 0 it takes the preferred port if that is free, and else another. It returns the
// address with the port that it took.
func Listen(address string, preferred int) (net.Listener, string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, "", err
	}
	// Many systems give their own name a loopback address, which other hosts could not reach.
	bound := host
	if net.ParseIP(host) == nil && host != "localhost" {
		bound = ""
	}
	if port != "0" {
		listener, err := net.Listen("tcp", net.JoinHostPort(bound, port))
		return listener, address, err
	}
	for try := range portTries {
		port = strconv.Itoa(preferred)
		if try > 0 || preferred == 0 {
			port = strconv.Itoa(firstFreePort + rand.IntN(lastFreePort-firstFreePort))
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", net.JoinHostPort(bound, port)); err == nil {
			return listener, net.JoinHostPort(host, port), nil
		}
	}
	return nil, "", err
}

// LocalHost returns the loopback address of one of several servers on one machine.
func LocalHost(index int) string { return "127.0.0." + strconv.Itoa(11+index) }

// checkOwn refuses an address that does not name one machine.
func checkOwn(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%q is not HOST:PORT with a host at which the other servers reach this one", address)
	}
	return nil
}

// chooseAddress returns the address of a server that joins the one at other. Unless one is wanted, it is of the same
// kind as that: the server's name if the site uses names, else its own IP address; and the same port if that is free.
func chooseAddress(ctx context.Context, wanted, name, other string) (string, error) {
	otherHost, otherPort, err := net.SplitHostPort(other)
	if err != nil {
		return "", err
	}
	if wanted == "" {
		host, err := ownHost(ctx, name, otherHost, other)
		if err != nil {
			return "", err
		}
		wanted = net.JoinHostPort(host, "0")
	}
	if err := checkOwn(wanted); err != nil {
		return "", err
	}
	preferred, _ := strconv.Atoi(otherPort)
	listener, address, err := Listen(wanted, preferred)
	if err != nil {
		return "", fmt.Errorf("this server cannot listen on %s (%w); choose another address with --listen", wanted, err)
	}
	return address, listener.Close()
}

func ownHost(ctx context.Context, name, otherHost, other string) (string, error) {
	if net.ParseIP(otherHost) == nil {
		if _, err := net.DefaultResolver.LookupHost(ctx, name); err == nil {
			return name, nil
		}
	}
	// This sends nothing. It only asks the kernel for the route.
	route, err := new(net.Dialer).DialContext(ctx, "udp", other)
	if err != nil {
		return "", err
	}
	defer route.Close()
	return route.LocalAddr().(*net.UDPAddr).IP.String(), nil
}
