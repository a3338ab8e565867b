package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
)

const (
	readTimeout = 30 * time.Second
	// idleTimeout is below the server's, so that the server never closes a connection that is about to be used.
	idleTimeout = 20 * time.Second
	idleConns   = 8
)

type (
	connKey struct{}
	userKey struct{}
)

// proxy passes the local socket's requests on, each with the user that the kernel says made it.
func (a *Agent) proxy() *http.Server {
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "pbsgate"
			r.Out.Header.Del("Authorization")
			r.Out.Header.Set(api.UserHeader, r.In.Context().Value(userKey{}).(string))
		},
		Transport: &http.Transport{
			DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return a.remote.Dial(ctx) },
			IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: idleConns, DisableCompression: true,
		},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		// A command must see the server's outage as one, and not as an answer.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	return &http.Server{
		ReadHeaderTimeout: readTimeout, IdleTimeout: idleTimeout,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, err := a.userOf(r.Context().Value(connKey{}).(*guard.Conn))
			if err != nil {
				w.WriteHeader(http.StatusForbidden)
				_ = json.NewEncoder(w).Encode(api.NewError(pbs.Refusef(pbs.BadUser, "%v", err)))
				return
			}
			if r.Method == http.MethodGet && r.URL.Path == api.TorquePath {
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(a.entrance.State())
				return
			}
			forward.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, user)))
		}),
	}
}

func (a *Agent) userOf(conn *guard.Conn) (string, error) {
	uid, local := conn.PeerUID()
	if !local {
		return "", errors.New("the request did not come through the host's socket")
	}
	user, err := a.accounts.ByUID(uid)
	return fmt.Sprintf("%d:%s", user.UID, user.Name), err
}
