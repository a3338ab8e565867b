// Package web serves the page of `pbsgate web`. It is a client of the server like any command, so it has the rights
// of the user who runs it, and lends them to whoever knows its secret. Start with [Listen].
//
// The page is the files in assets, as they are. It reads the API through a relay, which passes on only the routes that
// the page needs.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/client"
)

const (
	readTimeout = 30 * time.Second
	idleTimeout = 2 * time.Minute
)

// Options say where to listen, and what the page is about.
type Options struct {
	// Address is HOST:PORT, :PORT or PORT. The host must be on loopback, and the port 0 stands for any free one.
	Address string
	// NewClient returns a client with the user's rights.
	NewClient func() *client.Client
	Translate Translator
}

// Server is a page that listens.
type Server struct {
	Options
	listener net.Listener
	secret   string
}

// Listen opens the port, and draws a secret that lasts as long as the process.
func Listen(o Options) (*Server, error) {
	address, err := loopbackAddress(o.Address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port with --listen, or 0 for any free one", err)
	}
	return &Server{Options: o, listener: listener, secret: rand.Text()}, nil
}

func loopbackAddress(given string) (string, error) {
	host, port, err := net.SplitHostPort(given)
	if err != nil {
		host, port = "", given
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("--listen %s: write a port up to 65535, or HOST:PORT such as 127.0.0.1:8080", given)
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return "", fmt.Errorf("--listen %s: the page is served without encryption, and so only on loopback; "+
			"listen on 127.0.0.1, and reach it with ssh -L", given)
	}
	return net.JoinHostPort(host, port), nil
}

// URL opens the page. It holds the secret.
func (s *Server) URL() string { return fmt.Sprintf("http://%s/?token=%s", s.listener.Addr(), s.secret) }

// Tunnel returns the value for ssh's -L under which [Server.URL] also works on the other machine.
func (s *Server) Tunnel() string {
	address := s.listener.Addr().(*net.TCPAddr)
	if address.IP.Equal(net.IPv4(127, 0, 0, 1)) || address.IP.Equal(net.IPv6loopback) {
		return fmt.Sprintf("%d:%s", address.Port, address)
	}
	return fmt.Sprintf("%s:%[1]s", address)
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	web := &http.Server{
		Handler: s.guard(s.routes()), ReadHeaderTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 256 << 10,
		DisableGeneralOptionsHandler: true,
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// routes are those under /SECRET.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /assets/", serveAsset)
	mux.Handle("POST /drain", withJSON(s.drain))
	mux.Handle("POST /translate", withJSON(s.translate))
	relay := newRelay(s.NewClient())
	for _, pattern := range relayed {
		mux.Handle(pattern, relay)
	}
	return mux
}
