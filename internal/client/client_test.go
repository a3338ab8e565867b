package client

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve returns a client of net/http's server, on a socket whose path is too long for an address.
func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	dir := home.Dir(filepath.Join(t.TempDir(), strings.Repeat("x", 110)))
	testbed.Check(t, dir.Create())
	server := &http.Server{Handler: handler}
	listener := must(unixsock.Listen(dir.Socket(), 0o600))
	go func() { _ = server.Serve(listener) }()
	client := New(dir)
	t.Cleanup(func() { client.Close(); _ = server.Close() })
	return client
}

func TestQueriesAndLongRepliesShareOneConnection(t *testing.T) {
	list := api.JobList{Server: "head", Jobs: slices.Repeat([]api.Job{{ID: "7.head", Name: "a\xff"}}, 1000)}
	asked := make(chan url.Values, 1)
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Query()
		_ = json.NewEncoder(w).Encode(list)
	})
	const odd = "7[1] &+=%/?#\r\n\xff"
	var connections []net.Conn
	for range 2 {
		got := must(client.Jobs(t.Context(), api.JobQuery{ID: odd, Users: []string{"a", "b@c"}, Elements: true}))
		testbed.Equal(t, "the query", url.Values{"id": {odd}, "user": {"a", "b@c"}, "elements": {"true"}}, <-asked)
		if !cmp.Equal(*got, list) {
			t.Errorf("the list of %d jobs changed on its way, and has %d", len(list.Jobs), len(got.Jobs))
		}
		connections = append(connections, client.conn)
	}
	if connections[0] == nil || connections[0] != connections[1] {
		t.Errorf("connections %v, want one", connections)
	}
}

func TestWhatIsTriedAgain(t *testing.T) {
	tooBusy := func(w http.ResponseWriter) {
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `{"code": 15044}`)
	}
	breakOff := func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, `{"id":"`+strings.Repeat("7", 1<<13))
		panic(http.ErrAbortHandler)
	}
	noRoute := func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }
	type outcome struct {
		Requests int32
		Code     pbs.Code
	}
	for _, tt := range []struct {
		name, key string
		first     func(http.ResponseWriter)
		impatient bool
		want      outcome
	}{
		{"any request that a busy server turned away", "", tooBusy, false, outcome{2, 0}},
		{"but not for longer than the client's patience", "", tooBusy, true, outcome{1, 15044}},
		{"a submission with a key whose reply broke off", "k", breakOff, false, outcome{2, 0}},
		{"not one without a key", "", breakOff, false, outcome{1, pbs.NoServer}},
		{"not a route that the server lacks", "k", noRoute, false, outcome{1, pbs.Unsupported}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var requests atomic.Int32
			client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) == 1 {
					tt.first(w)
				} else {
					_, _ = io.WriteString(w, `{"id":"7.head"}`)
				}
			})
			if tt.impatient {
				client.Patience = 0
			}
			_, err := client.Submit(t.Context(), &api.Submission{Key: tt.key})
			got := outcome{Requests: requests.Load()}
			if err != nil {
				got.Code = pbs.AsError(err).Code
			}
			if got != tt.want {
				t.Errorf("got %+v (%v), want %+v", got, err, tt.want)
			}
		})
	}
}

func TestEndlessWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := client.Outcome(ctx, "7"); err == nil || !strings.Contains(err.Error(), context.Canceled.Error()) {
		t.Errorf("got %v, want a cancelled wait", err)
	}
}

func TestOnlyAChangeThatWasSentIsInDoubt(t *testing.T) {
	var client *Client
	client = serve(t, func(http.ResponseWriter, *http.Request) {
		_ = os.Remove(client.home.Socket())
		panic(http.ErrAbortHandler)
	})
	client.Patience = 20 * time.Millisecond
	outage := "at " + string(client.home) + " (connect: no such file or directory)"
	doubt := "; the request may have been carried out, so look with qstat before you repeat it"
	for _, want := range []string{outage + doubt, outage} {
		_, err := client.Submit(t.Context(), &api.Submission{Key: "k"})
		refusal := pbs.AsError(err)
		if refusal.Code != pbs.NoServer || refusal.Subject != want {
			t.Errorf("got %v, want an outage %s", err, want)
		}
	}
}

func TestRefusalOfAnUnreadBodyIsNotInDoubt(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(api.Error{Code: pbs.InvalidRequest})
	})
	_, err := client.Submit(t.Context(), &api.Submission{Script: api.Text(strings.Repeat("x", 4<<20))})
	if err == nil || pbs.AsError(err).Code != pbs.InvalidRequest {
		t.Errorf("got %v, want the server's refusal", err)
	}
}

func TestStreamKeepsWhatCameWithTheReply(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n"+r.Header.Get("Upgrade"))
	})
	stream := must(client.OpenStream(t.Context(), api.HostLinkPath, nil))
	defer stream.Close()
	client.Close()
	got := string(must(io.ReadAll(stream)))
	if got != api.StreamProtocol {
		t.Errorf("the stream had %q", got)
	}
}

func TestJobWithoutTheSocketUsesThePortThatItsTokenNames(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"id":"`+r.Header.Get("Authorization")+`"}`)
	}))
	defer server.Close()
	t.Setenv(home.Variable, t.TempDir())
	submit := func(fingerprint string) (*api.Submitted, error) {
		remote := api.Remote{Address: server.Listener.Addr().String(), Fingerprint: fingerprint, Token: "secret"}
		t.Setenv(api.JobAccessVariable, remote.String())
		client := FromEnvironment()
		defer client.Close()
		client.Patience = 0
		return client.Submit(t.Context(), &api.Submission{})
	}
	got := must(submit(api.Fingerprint(server.Certificate().Raw)))
	if got.ID != "Bearer secret" {
		t.Errorf("the server saw %q", got.ID)
	}
	if _, err := submit("ab"); err == nil || !strings.Contains(err.Error(), "another server answers") {
		t.Errorf("another certificate gave %v", err)
	}
}
