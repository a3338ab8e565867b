// Package operation tests the API against its description, events, metrics, backup and restore, on the real server.
package operation

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) {
	openapi3filter.RegisterBodyDecoder("application/gzip", openapi3filter.FileBodyDecoder)
	openapi3filter.RegisterBodyDecoder("text/event-stream", openapi3filter.PlainBodyDecoder)
	openapi3filter.RegisterBodyDecoder("application/x-ndjson", openapi3filter.JSONBodyDecoder)
	testbed.Main(m)
}

// site is a cluster, with a client that holds every exchange against the description that the server gives.
type site struct {
	*testbed.Cluster
	client *http.Client
	doc    *openapi3.T
	router routers.Router
	// succeeded holds the ids of the operations that have been answered without a refusal.
	succeeded map[string]bool
}

func newSite(t *testing.T) *site { return siteWith(t, testbed.Options{}) }

func siteWith(t *testing.T, o testbed.Options) *site {
	s := &site{Cluster: testbed.StartParallel(t, o), succeeded: map[string]bool{}}
	s.client = dialing(func(context.Context) (conn net.Conn, err error) {
		err = s.Manager.Connect(func() error {
			conn, err = unixsock.Dial(s.State.Socket())
			return err
		})
		return conn, err
	})
	_, text := s.get(s.client, "http://pbsgate/v1/openapi")
	var err error
	s.doc, err = openapi3.NewLoader().LoadFromData([]byte(text))
	s.Check(err)
	s.router, err = legacy.NewRouter(s.doc)
	s.Check(err)
	return s
}

func dialing(dial func(context.Context) (net.Conn, error)) *http.Client {
	return &http.Client{Timeout: 90 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}
}

// get returns the status zero if nothing answers.
func (s *site) get(client *http.Client, url string) (status int, body string) {
	reply, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	s.Check(err)
	return reply.StatusCode, string(text)
}

// call takes "METHOD PATH", and headers as names and values in turn. It does not read a reply that has no end.
func (s *site) call(status int, route, body string, headers ...string) []byte {
	s.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.T.Context(), method, "http://pbsgate"+path, strings.NewReader(body))
	s.Check(err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	asked := &openapi3filter.RequestValidationInput{Request: request, Options: &openapi3filter.Options{
		IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc,
	}}
	asked.Route, asked.PathParams, err = s.router.FindRoute(request)
	s.Check(err)
	s.Check(openapi3filter.ValidateRequest(s.T.Context(), asked))
	reply, err := s.client.Do(request)
	s.Check(err)
	defer reply.Body.Close()
	var text []byte
	if reply.StatusCode != http.StatusSwitchingProtocols && reply.Header.Get("Content-Type") != "text/event-stream" {
		text, err = io.ReadAll(reply.Body)
		s.Check(err)
	}
	if reply.StatusCode != status {
		s.T.Fatalf("%s: got %s %s, want %d", route, reply.Status, text, status)
	}
	s.Check(openapi3filter.ValidateResponse(s.T.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: asked, Status: status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(text)),
		Options: asked.Options,
	}))
	if status < http.StatusBadRequest {
		s.succeeded[asked.Route.Operation.OperationID] = true
	}
	return text
}

func (s *site) upgrade(status int, route, body string) {
	s.T.Helper()
	s.call(status, route, body, "Connection", "Upgrade", "Upgrade", api.StreamProtocol)
}

// freeAddress returns a port on loopback that nothing listens on.
func (s *site) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Check(err)
	defer listener.Close()
	return listener.Addr().String()
}
