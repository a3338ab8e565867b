package web

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// Each secret is in one place only, and all begin alike.
const (
	secret        = "s3cr3t"
	privateScript = `echo "${WORD}output"; : s3cr3t-script; ` + testbed.WaitsForGo
)

func submitPrivate(c *testbed.Cluster) string {
	id := c.Submit(privateScript, "-N", "private", "-v", "WORD=s3cr3t-", "-F", "s3cr3t-argument")
	c.Await("R", id)
	return id
}

func TestNoRouteShowsAnothersOutputScriptOrVariables(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	id := submitPrivate(c)
	own, others := c.StartWeb(c.User, serve), c.StartWeb(c.Other, serve)
	output := base64.StdEncoding.EncodeToString([]byte("s3cr3t-output\n"))
	testbed.Eventually(t, "the owner to see the output", func() bool {
		return strings.Contains(ask(c, own.Path(jobRoute(id, "output")), "").body, output)
	})
	c.Contains(ask(c, own.Path(jobRoute(id, "script")), "").body, "s3cr3t-script")

	pry := func(when string, hidden ...string) {
		for _, path := range []string{
			"v1/overview", "v1/listing", "v1/listing?node=n1", "v1/history?attribute=all", "v1/history/" + url.PathEscape(id),
			jobRoute(id, "outlook"), jobRoute(id, "details"), jobRoute(id, "trace?days=1"), jobRoute(id, "samples"),
			jobRoute(id, "script"), jobRoute(id, "output"), jobRoute(id, "output?stderr=true"),
		} {
			got := ask(c, others.Path(path), "", "Pbsgate-User", "0:root")
			for _, text := range hidden {
				if strings.Contains(got.body, text) {
					t.Errorf("%s, %s shows %q: %s", when, path, text, got.body)
				}
			}
		}
		for _, part := range []string{"script", "output"} {
			c.Equal(when+", the status for "+part, http.StatusForbidden, ask(c, others.Path(jobRoute(id, part)), "").status)
		}
	}
	c.Contains(ask(c, others.Path("v1/listing"), "").body, "private")
	pry("while it runs", secret, output)
	c.Contains(ask(c, others.Path("v1/actions/delete"), `{"jobs": ["`+id+`"]}`).body, "Unauthorized")
	c.Contains(ask(c, others.Path("drain"), `{"node": "n1", "offline": true}`).body, "Unauthorized")

	c.Qmgr("set server query_other_jobs = False")
	pry("without query_other_jobs", secret, output, "private", `"running":[`)
	c.Must("touch go")
	c.AwaitExit(id, "0")
	pry("without query_other_jobs, after its end", secret, output, "private")

	c.Qmgr("set server query_other_jobs = True\nset server operators += " + c.Other.Name + "@*")
	c.Contains(ask(c, others.Path("v1/history"), "").body, "private")
	pry("to an operator, after its end", secret, output)
}
