// Package web tests `pbsgate web`. The tests with the tag "browser" need Chromium, and the others only HTTP.
package web

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const serve = "exec pbsgate web"

type answer struct {
	status int
	header http.Header
	body   string
}

// ask sends a GET, or with a body a POST. The headers are names and values in turn.
func ask(c *testbed.Cluster, address, body string, headers ...string) answer {
	c.T.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(c.T.Context(), method, address, strings.NewReader(body))
	c.Check(err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	c.Check(err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	c.Check(err)
	return answer{reply.StatusCode, reply.Header, string(text)}
}

func jobRoute(id, part string) string { return "v1/jobs/" + url.PathEscape(id) + "/" + part }
