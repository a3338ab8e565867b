package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestGuards(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{ServerName: "hidden-name"})
	id := c.Submit("true", "-h", "-N", "hidden-job")
	w := c.StartWeb(c.User, serve)
	port := strings.TrimPrefix(w.Origin, "http://127.0.0.1:")
	c.Equal("the line for ssh", fmt.Sprintf("ssh -L %s:127.0.0.1:%[1]s -N %s@%s", port, c.User.Name, c.Must("uname -n")),
		w.Tunnel)
	deletion := fmt.Sprintf(`{"jobs": [%q]}`, id)
	refused := func(status int, address, body string, headers ...string) {
		t.Helper()
		got := ask(c, address, body, headers...)
		if got.status != status || strings.Contains(got.body, "hidden") || strings.Contains(got.body, w.Secret) {
			t.Errorf("%s %q: got %v, want status %d and no data", address, headers, got, status)
		}
	}

	page := ask(c, w.URL, "")
	c.Equal("the page's status", http.StatusOK, page.status)
	c.Equal("its cookies", "", page.header.Get("Set-Cookie"))
	c.Contains(page.header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';",
		"frame-ancestors 'none'", "trusted-types 'none'")
	c.Contains(ask(c, w.Path("assets/app.js"), "").header.Get("Content-Type"), "javascript")
	c.Contains(ask(c, w.Path("v1/listing"), "", "Origin", w.Origin).body, "hidden-job")
	c.Contains(ask(c, w.Path("v1/listing"), "", "Host", "localhost:1", "Origin", "http://localhost:1").body, "hidden-job")
	linked := ask(c, w.URL, "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	c.Equal("the status for a link from another site", http.StatusOK, linked.status)

	anothers := c.StartWeb(c.User, serve).Secret
	for _, path := range []string{
		"/", "/?token=", "/?token=" + anothers, "/?token=" + w.Secret[1:], "/assets/app.js", "/v1/listing", "/v1/events",
		"//v1/listing", "/" + anothers + "/v1/listing", "/" + w.Secret + "x/v1/listing", "/favicon.ico",
	} {
		refused(http.StatusUnauthorized, w.Origin+path, "")
	}
	refused(http.StatusUnauthorized, w.Origin+"/v1/actions/delete", deletion)
	for _, header := range [][]string{
		{"Host", "other.example:" + port}, {"Host", "localhost.other.example"}, {"Host", "127.0.0.1.other.example"},
		{"Origin", "http://other.example"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		refused(http.StatusForbidden, w.URL, "", header...)
		refused(http.StatusForbidden, w.Path("v1/listing"), "", header...)
		refused(http.StatusForbidden, w.Path("v1/actions/delete"), deletion, header...)
	}
	c.Equal("the job's state", "H", c.Attr(id, "job_state"))

	// Even with the secret, only what the page needs reaches the server.
	for _, path := range []string{"v1/jobs", "v1/config", "v1/actions/alter", "v1/shutdown"} {
		refused(http.StatusNotFound, w.Path(path), "{}")
	}
	refused(http.StatusNotFound, w.Path("v1/backup"), "")
	refused(http.StatusBadRequest, w.Path("v1/history/..%2Fbackup"), "")
	refused(http.StatusBadRequest, w.Path("drain"), `{"node": "n1", "np": 1}`)

	c.Expect(c.Run("pbsgate web --listen 0.0.0.0:0"), 1, "only on loopback")
	c.Expect(c.Run("pbsgate web --listen seventy"), 1, "write a port")
	c.Expect(c.Run("pbsgate web --listen "+port), 1, "address already in use", "--listen")
}
