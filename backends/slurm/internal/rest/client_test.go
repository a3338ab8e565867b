package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/pbsgate/pbsgate/internal/base/home"
)

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestRequestBodies(t *testing.T) {
	const common = `"name":"007","comment":"tag","partition":"long","account":"physics","qos":"fast","nice":17,
		"reservation":"course","licenses":"matlab:2","nodes":"1-1","tasks":2,"tasks_per_node":2,"cpus_per_task":2,
		"constraints":"bigmem|fast","hold":true,"current_working_directory":"/","standard_output":"/dev/null",
		"standard_error":"/dev/null",`
	set := func(n int) string { return fmt.Sprintf(`{"set":true,"infinite":false,"number":%d}`, n) }
	for _, tt := range []struct{ version, part, limit, unlimited string }{
		{"v0.0.38", `{` + common + `"time_limit":90,"memory_per_node":700,"gres":"gpu:2,disk:3","nodelist":"n2",
			"exclusive":"exclusive","no_requeue":true,"environment":{"PATH":"` + home.DefaultPath + `"}}`, `7`, `0`},
		{"v0.0.45", `{` + common + `"time_limit":` + set(90) + `,"memory_per_node":` + set(700) + `,
			"tres_per_node":"gres/gpu:2,gres/disk:3","required_nodes":["n2"],"shared":["none"],"requeue":false,
			"environment":["PATH=` + home.DefaultPath + `"]}`, set(7), `{"set":false,"infinite":true,"number":0}`},
	} {
		t.Run(tt.version, func(t *testing.T) {
			m := newMock(t, tt.version)
			m.on("POST job/submit", "submit-error-partition")
			m.on("POST job/1", "update-ok")
			ctx, c, s := t.Context(), m.client(), everything()
			s.Job.QOS = "fast"
			for range 2 {
				_, err := c.Submit(ctx, "alice", s)
				wantError(t, "submit", err, ErrRejected)
				s.Job.Parts = append(s.Job.Parts, s.Job.Parts[0])
			}
			must(t, errors.Join(c.Hold(ctx, "alice", 1, false), c.SetComment(ctx, "alice", 1, "new"),
				c.SetTimeLimit(ctx, "alice", 1, 7), c.SetTimeLimit(ctx, "alice", 1, 0)))
			want := `[{"script":"#!/bin/sh\ntrue\n","job":` + tt.part + `},
				{"script":"#!/bin/sh\ntrue\n","jobs":[` + tt.part + `,` + tt.part + `]},
				{"hold":false},{"comment":"new"},{"time_limit":` + tt.limit + `},{"time_limit":` + tt.unlimited + `}]`
			equal(t, "bodies", decoded(t, want), decoded(t, "["+strings.Join(m.bodies[1:], ",")+"]"))
		})
	}
}

func TestFaultsThatMayPassAreNoRefusalsAndNoEmptyLists(t *testing.T) {
	for _, tt := range []struct {
		name, reply string
		want        error
	}{
		{"a full queue", `500 {"errors":[{"error_code":11,"error":"Resource temporarily unavailable"}]}`, ErrNotNow},
		{"a full queue on 26.05", `422 {"errors":[{"error_number":2007}]}`, ErrNotNow},
		{"a limit on submitted jobs", `422 {"errors":[{"error_number":2050}]}`, ErrPolicy},
		{"a full disk", `500 {"errors":[{"error_number":2019}]}`, ErrNotNow},
		{"a drained partition", `500 {"errors":[{"error_code":2070}]}`, ErrNotNow},
		{"a plugin's own number", `500 {"errors":[{"error_number":8001}]}`, ErrUnexplained},
		{"no controller", `502 {"errors":[{"error_number":1800}],"jobs":[]}`, ErrUnavailable},
		{"a stalled controller", `504 {"errors":[{"error_number":5004}],"jobs":[]}`, ErrUnavailable},
		{"an error with status 200", `200 {"errors":[{"error_number":-1}],"jobs":[]}`, ErrUnavailable},
		{"no token", `401 Authentication failure`, ErrToken},
		{"a proxy's page", `503 <html>Back soon</html>`, ErrUnavailable},
		{"a proxy's JSON", `200 {"message":"hello"}`, ErrUnavailable},
		{"a reply that was cut", `200 {"errors":[],"job_id":1,"jobs":[`, ErrUnavailable},
		{"a reply that says nothing", `200 {"errors":[]}`, ErrUnavailable},
		{"a redirect", `307 Moved`, ErrUnavailable},
	} {
		t.Run(tt.name, func(t *testing.T) {
			m := newMock(t, "v0.0.42")
			m.on("POST job/submit", tt.reply)
			m.on("GET jobs", tt.reply)
			c := m.client()
			_, err := c.Submit(t.Context(), "alice", plain("true"))
			wantError(t, "Submit", err, tt.want)
			_, err = c.Jobs(t.Context(), "alice")
			wantError(t, "Jobs", err, tt.want)
			equal(t, "requests", []string{"GET ping", "POST job/submit", "GET jobs"}, m.seen)
		})
	}
}

func TestAnEmptyListNeedsTheController(t *testing.T) {
	m := newMock(t, "v0.0.42")
	m.on("GET jobs", `200 {"errors":[],"jobs":[]}`)
	m.on("GET ping", `200 {"errors":[],"pings":[{"pinged":"DOWN"}]}`)
	_, err := m.client().Jobs(t.Context(), "alice")
	wantError(t, "Jobs", err, ErrUnavailable)
}

func TestJobsInOddForms(t *testing.T) {
	m := newMock(t, "v0.0.42")
	m.on("GET jobs", `200 {"errors":[],"jobs":[
		{"job_id":1,"user_id":0,"user_name":"","job_state":["CANCELLED","COMPLETING"],"exit_code":4294967294},
		{"job_id":2,"user_id":59999,"job_state":["RUNNING","CONFIGURING"],"nodes":"n[09-10]",
			"job_resources":{"allocated_nodes":7}},
		{"job_id":3,"user_name":"bob","job_state":"STOPPED","comment":null},
		{"job_id":4,"user_name":"bob","job_state":"REQUEUE_HOLD"}]}`)
	jobs, err := m.client().Jobs(t.Context(), "alice")
	must(t, err)
	equal(t, "jobs", []Job{
		{ID: 1, User: "root", State: Completing},
		{ID: 2, User: "59999", State: Configuring, Hosts: []Allocation{{Host: "n09"}, {Host: "n10"}}},
		{ID: 3, User: "bob", State: Running},
		{ID: 4, User: "bob", State: Pending},
	}, jobs)
}

func TestCountGres(t *testing.T) {
	for gres, want := range map[string]map[string]int64{
		"": nil, "gpu": {"gpu": 1}, "gpu:1g.5gb:7": {"gpu": 7}, "gpumem:8,disk:no_consume:2G": {"gpumem": 8, "disk": 2 << 30},
		"gpu:a100:2(S:0,1),gpu:v100:3(S:1),disk:9": {"gpu": 5, "disk": 9}, "gpu:(null):1(IDX:0)": {"gpu": 1},
	} {
		equal(t, gres, want, countGres(gres))
	}
}

func TestAFederatedJobThatCannotBeReadIsCancelledByName(t *testing.T) {
	const id = 1<<26 + 5
	m := newMock(t, "v0.0.42")
	m.on("GET "+jobPath(id), "job-error-unknown")
	m.on("DELETE "+jobPath(id), "job-error-unknown")
	m.on("DELETE jobs/", "cancel-ok")
	_, err := m.client().ReadBack(t.Context(), "alice", id)
	wantError(t, "ReadBack", err, ErrRejected)
	equal(t, "the last request", `DELETE jobs/ {"jobs":["67108869"],"signal":"KILL"}`,
		m.seen[len(m.seen)-1]+" "+strings.TrimSpace(m.bodies[len(m.bodies)-1]))
}

func TestTheVersionIsFoundAgainAfterAnUpgrade(t *testing.T) {
	m := newMock(t, "v0.0.38")
	c := m.client()
	_, err := c.Ping(t.Context())
	must(t, err)
	m.serve("v0.0.44")
	m.on("GET nodes", "nodes")
	_, err = c.Nodes(t.Context())
	wantError(t, "the first request", err, ErrUnavailable)
	_, err = c.Nodes(t.Context())
	must(t, err)
	c.Close()
	_, err = c.Nodes(t.Context())
	wantError(t, "after Close", err, ErrUnavailable)
}

func TestBadConfigurationsSayWhatToSet(t *testing.T) {
	m, key := newMock(t, "v0.0.42"), writeFile(t, "key")
	for _, tt := range []struct {
		config Config
		kind   error
		words  string
	}{
		{Config{JWTKey: key}, ErrUnavailable, "no url"},
		{Config{URL: "head:6820", JWTKey: key}, ErrUnavailable, "http://HOST:PORT"},
		{Config{URL: m.URL, JWTKey: key, CAFile: key}, ErrUnavailable, "not https"},
		{Config{URL: strings.Replace(m.URL, "http", "https", 1), JWTKey: key, CAFile: key}, ErrUnavailable, "no certificate"},
		{Config{URL: m.URL, JWTKey: key, APIVersion: "v0.0.39"}, ErrUnavailable, "api_version"},
		{Config{URL: m.URL, JWTKey: key, APIVersion: "v0.0.40"}, ErrUnavailable, "unset api_version"},
		{Config{URL: m.URL + "/elsewhere", JWTKey: key}, ErrUnavailable, "serves none"},
		{Config{URL: m.URL}, ErrToken, "jwt_key, token_file and token_command"},
		{Config{URL: m.URL, JWTKey: key, TokenFile: key}, ErrToken, "exactly one"},
		{Config{URL: m.URL, JWTKey: key + ".missing"}, ErrToken, "jwt_key: open"},
		{Config{URL: m.URL, TokenFile: writeFile(t, "SLURM_JWT=\n")}, ErrToken, "no token"},
		{Config{URL: m.URL, TokenFile: writeFile(t, tokenFor(t, -time.Hour))}, ErrToken, "expired at"},
		{Config{URL: m.URL, TokenCommand: "echo no ticket >&2; exit 3"}, ErrToken, "token_command: exit status 3: no ticket"},
	} {
		_, err := connect(t, tt.config).Ping(t.Context())
		if !errors.Is(err, tt.kind) || !strings.Contains(err.Error(), tt.words) {
			t.Errorf("%+v: got %v, want %v with %q", tt.config, err, tt.kind, tt.words)
		}
	}
}

func tokenFor(t *testing.T, lifetime time.Duration) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"exp": time.Now().Add(lifetime).Unix()}).
		SignedString([]byte("key"))
	must(t, err)
	return token
}

// sentToken returns the token of the next request.
func sentToken(m *mock, c *Client) string {
	_, err := c.Ping(m.t.Context())
	must(m.t, err)
	return m.tokens[len(m.tokens)-1]
}

func TestANewKeyIsUsedAtOnce(t *testing.T) {
	m := newMock(t, "v0.0.45")
	c := m.client()
	for _, key := range []string{"one\n", "two\n"} {
		must(t, os.WriteFile(c.config.JWTKey, []byte(key), 0o600))
		claims := jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(sentToken(m, c), claims, func(*jwt.Token) (any, error) { return []byte(key), nil },
			jwt.WithExpirationRequired())
		must(t, err)
		equal[any](t, "user", "alice", claims["sun"])
	}
}

func TestANewTokenFileIsUsedAtOnce(t *testing.T) {
	m := newMock(t, "v0.0.45")
	c := connect(t, Config{URL: m.URL, TokenFile: writeFile(t, ""), Self: "alice"})
	for text, want := range map[string]string{
		"a.a.a": "a.a.a", "SLURM_JWT=b.b.b\n": "b.b.b", "\ufeff c.c.c \r\n\r\n": "c.c.c",
		"Welcome!\nexport SLURM_JWT='d.d.d'\n": "d.d.d",
	} {
		must(t, os.WriteFile(c.config.TokenFile, []byte(text), 0o600))
		equal(t, text, want, sentToken(m, c))
	}
}

func TestACommandsTokenServesUntilItIsRefusedOrOld(t *testing.T) {
	m, first, second := newMock(t, "v0.0.45"), tokenFor(t, time.Hour), tokenFor(t, 2*time.Hour)
	path := writeFile(t, first)
	c := connect(t, Config{URL: m.URL, TokenCommand: "cat " + path, Self: "alice"})
	equal(t, "at first", first, sentToken(m, c))
	must(t, os.WriteFile(path, []byte(second), 0o600))
	equal(t, "while it serves", first, sentToken(m, c))

	m.on("GET jobs", "submit-error-expired-token")
	_, err := c.Jobs(t.Context(), "alice")
	wantError(t, "Jobs", err, ErrToken)
	equal(t, "after a refusal", second, sentToken(m, c))

	printed := c.tokens.printed.Load()
	equal(t, "the time of renewal", expiry(second).Add(-renewalMargin), printed.renewAt)
	printed.renewAt = time.Now()
	must(t, os.WriteFile(path, []byte(first), 0o600))
	equal(t, "near its expiry", first, sentToken(m, c))
}

func TestErrorsHoldNoToken(t *testing.T) {
	const token = "s3cret"
	m := newMock(t, "v0.0.45")
	for command, reply := range map[string]string{
		"echo " + token:                        "401 bad token " + token,
		"echo  " + token:                       `500 {"errors":[{"error":"bad token ` + token + `"}]}`,
		"echo " + token + " !":                 "",
		"echo eyJa." + token + ".b >&2; false": "",
	} {
		m.on("GET jobs", reply)
		_, err := connect(t, Config{URL: m.URL, TokenCommand: command, Self: "alice"}).Jobs(t.Context(), "alice")
		if err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("%s: got %v", command, err)
		}
	}
}
