package api

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// serve returns a client of net/http's server, on a socket whose path is too long for an address.
func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	dir := home.Dir(filepath.Join(t.TempDir(), strings.Repeat("x", 110)))
	if err := dir.Create(); err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler}
	listener := must(unixsock.Listen(dir.Socket(), 0o600))
	go func() { _ = server.Serve(listener) }()
	client := NewClient(dir)
	t.Cleanup(func() { client.Close(); _ = server.Close() })
	return client
}

func TestQueriesAndLongRepliesShareOneConnection(t *testing.T) {
	list := longList()
	asked := make(chan url.Values, 1)
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Query()
		_, _ = feedOf(list, nil).WriteTo(w)
	})
	const odd = "7[1] &+=%/?#\r\n\xff"
	var connections []*Stream
	for range 2 {
		got := must(client.Jobs(t.Context(), JobQuery{ID: odd, Users: []string{"a", "b@c"}, Elements: true}))
		if diff := cmp.Diff(url.Values{"id": {odd}, "user": {"a", "b@c"}, "elements": {"true"}}, <-asked); diff != "" {
			t.Errorf("query (-want +got):\n%s", diff)
		}
		if written(*got) != written(list) {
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
		{"not a route that the server lacks", "k", func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }, false, outcome{1, pbs.Unsupported}},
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
			_, err := client.Submit(t.Context(), &Submission{Key: tt.key})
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

func TestTokenGoesWithRequestsOverThePort(t *testing.T) {
	local := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"id":"`+r.Header.Get("Authorization")+`"}`)
	})
	client := NewRemoteClient(*ParseRemote("head:1,ab,secret\n"), func(context.Context) (Conn, error) {
		return unixsock.Dial(local.home.Socket())
	})
	defer client.Close()
	if got := must(client.Submit(t.Context(), &Submission{})).ID; got != "Bearer secret" {
		t.Errorf("the server saw %q", got)
	}
	if got := ParseRemote("head:1,ab,secret\r\nPbsgate-User: 0"); got != nil {
		t.Errorf("a token with a line break gave %v", got)
	}
}

func TestReadResponse(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	type result struct {
		Body  string
		Last  bool
		Error string
	}
	for _, tt := range []struct {
		name, in string
		want     result
	}{
		{"a length bounds the body", ok + "content-length: 2\r\n\r\nabc", result{Body: "ab"}},
		{"the server will close", ok + "Connection: close\r\nContent-Length: 0\r\n\r\n", result{Last: true}},
		{"without a length the body ends with the connection", ok + "\r\nabc", result{Body: "abc", Last: true}},
		{"chunks are joined", chunked + "1\r\na\r\na\r\n0123456789\r\n0\r\n\r\n", result{Body: "a0123456789"}},
		{"a short body", ok + "Content-Length: 2\r\n\r\na", result{Body: "a", Error: "unexpected EOF"}},
		{"a missing last chunk", chunked + "1\r\na\r\n", result{Body: "a", Error: "unexpected EOF"}},
		{"a chunk longer than it said", chunked + "1\r\nab\r\n", result{Body: "a", Error: `malformed HTTP reply "b"`}},
		{"a negative length", ok + "Content-Length: -1\r\n\r\n", result{Error: `malformed HTTP reply "Content-Length: -1"`}},
		{"another protocol", "SSH-2.0 200\r\n", result{Error: `malformed HTTP reply "SSH-2.0 200"`}},
		{"an endless line", strings.Repeat("x", 1<<13), result{Error: bufio.ErrBufferFull.Error()}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var got result
			reply, err := readResponse(bufio.NewReader(strings.NewReader(tt.in)))
			if err == nil {
				var body strings.Builder
				err = reply.copyBody(&body)
				got = result{Body: body.String(), Last: reply.last}
			}
			if err != nil {
				got.Error = err.Error()
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
