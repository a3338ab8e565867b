package client

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// group plays three servers, which have one certificate. The first leads at the start.
type group struct {
	servers []*httptest.Server
	// onChange is called as the leader takes a request, and reports whether it then freezes.
	onChange func() (freeze bool)

	mu     sync.Mutex
	view   api.Leadership
	frozen map[string]bool
	// taken has the key of each request that a leader has taken.
	taken []string
}

func newGroup(t *testing.T) *group {
	g := &group{frozen: map[string]bool{}, onChange: func() bool { return false }}
	for range 3 {
		server := httptest.NewUnstartedServer(g)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
		g.servers, g.view.Addresses = append(g.servers, server), append(g.view.Addresses, server.Listener.Addr().String())
	}
	g.elect(0)
	return g
}

// elect needs the lock once a client is at work.
func (g *group) elect(i int) { g.view.Term, g.view.Leader = g.view.Term+1, g.view.Addresses[i] }

func (g *group) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var action api.Action
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &action)
	own := r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
	g.mu.Lock()
	view := g.view
	if own == view.Leader && !g.frozen[own] && r.Method == http.MethodPost {
		g.taken = append(g.taken, action.Key)
		g.frozen[own] = g.onChange()
	}
	frozen := g.frozen[own]
	g.mu.Unlock()
	switch {
	case frozen:
		<-r.Context().Done()
	case r.URL.Path == api.LeaderPath:
		_ = json.NewEncoder(w).Encode(view)
	case own != view.Leader:
		w.Header().Set(api.LeaderHeader, view.Leader)
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.NewEncoder(w).Encode(api.Error{Code: pbs.Unavailable, Detail: "no majority"})
	default:
		_, _ = io.WriteString(w, `{"results": []}`)
	}
}

func (g *group) client(t *testing.T, addresses ...string) *Client {
	fingerprint := api.Fingerprint(g.servers[0].Certificate().Raw)
	client := Port{Remote: api.Remote{Address: strings.Join(addresses, ","), Fingerprint: fingerprint}}.Client()
	t.Cleanup(client.Close)
	return client
}

func TestStandbySendsEvenAnImpatientClientOn(t *testing.T) {
	g := newGroup(t)
	_, err := g.client(t, g.view.Addresses[2]).Act(t.Context(), api.Signal, &api.Action{})
	testbed.Check(t, err)
	testbed.Equal(t, "the requests that were taken", 1, len(g.taken))
}

func TestWithoutALeaderTheUserIsToldWhy(t *testing.T) {
	g := newGroup(t)
	g.view.Leader = ""
	g.servers[0].Close()
	_, err := g.client(t, g.view.Addresses...).Act(t.Context(), api.Delete, &api.Action{})
	outage, refused := errors.AsType[*pbs.Error](err)
	if !refused || outage.Code != pbs.NoServer || !strings.HasSuffix(outage.Subject, "(no majority)") {
		t.Errorf("got %v, want an outage for want of a majority, and no doubt", err)
	}
}

func TestSignalIsNotGivenToALeaderThatIsCutOff(t *testing.T) {
	var signals, others atomic.Int32
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		// Such a server still says who leads, and goes away while it tries to confirm that for any other request.
		if r.URL.Path != api.LeaderPath && others.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		if r.Method == http.MethodPost {
			signals.Add(1)
		}
		_, _ = io.WriteString(w, "{}")
	})
	testbed.Check(t, NoteServers(client.home, api.Leadership{Addresses: []string{"a:1", "b:1", "c:1"}}))
	must(client.Act(t.Context(), api.Signal, &api.Action{}))
	testbed.Equal(t, "the signals", int32(1), signals.Load())
}

func TestWhatFollowsWhenTheLeaderFreezes(t *testing.T) {
	for _, tt := range []struct {
		name      string
		verb      api.Verb
		midway    bool
		wantTaken int
		wantDoubt bool
	}{
		{"a deletion that it has taken is repeated with its key", api.Delete, true, 2, false},
		{"a signal that it has taken is in doubt", api.Signal, true, 1, true},
		{"a signal is not given to one that is frozen already", api.Signal, false, 1, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			g := newGroup(t)
			client := g.client(t, g.view.Addresses...)
			client.Patience = defaultPatience
			must(client.Hosts(t.Context()))
			g.mu.Lock()
			g.onChange = func() bool {
				isFirst := g.view.Term == 1
				if isFirst {
					g.elect(1)
				}
				return isFirst
			}
			if !tt.midway {
				g.frozen[g.view.Addresses[0]] = g.onChange()
			}
			g.mu.Unlock()
			_, err := client.Act(t.Context(), tt.verb, &api.Action{})
			g.mu.Lock()
			defer g.mu.Unlock()
			inDoubt := err != nil && strings.Contains(err.Error(), "may have been carried out")
			if inDoubt != tt.wantDoubt || (err != nil && !inDoubt) || len(g.taken) != tt.wantTaken {
				t.Fatalf("got %v after %d requests", err, len(g.taken))
			}
			if tt.wantTaken == 2 && (g.taken[0] == "" || g.taken[0] != g.taken[1]) {
				t.Errorf("the keys are %q, want the same twice", g.taken)
			}
		})
	}
}
