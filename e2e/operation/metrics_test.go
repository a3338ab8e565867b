package operation

import (
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func (s *site) hasMetrics(text string, lines ...string) {
	s.T.Helper()
	for _, line := range lines {
		s.Contains("\n"+text, "\n"+line+"\n")
	}
}

func TestMetricsPortServesOnlyHealthAndMetrics(t *testing.T) {
	s := newSite(t)
	s.Await("C", s.Submit("true", "-t", "1-2"), s.Submit("exit 1"))
	s.Submit("true", "-h")
	address, plain := s.freeAddress(), &http.Client{Transport: &http.Transport{}}
	status := func(path string) int {
		status, _ := s.get(plain, "http://"+address+path)
		return status
	}
	s.Qmgr("set node n2 state = offline\nset server metrics_listen = " + address)
	testbed.Eventually(t, "the port", func() bool { return status("/v1/health") == http.StatusOK })
	_, text := s.get(plain, "http://"+address+"/v1/metrics")
	s.hasMetrics(text, `pbsgate_jobs{queue="batch",state="C"} 3`, `pbsgate_jobs{queue="batch",state="H"} 1`,
		`pbsgate_jobs{queue="batch",state="R"} 0`, `pbsgate_nodes{backend="native",state="offline"} 1`,
		`pbsgate_nodes{backend="native",state="free"} 1`, `pbsgate_submissions_total 3`,
		`pbsgate_job_ends_total{outcome="succeeded"} 2`, `pbsgate_job_ends_total{outcome="failed"} 1`,
		`pbsgate_commit_failures_total 0`, `# TYPE pbsgate_commit_duration_seconds histogram`,
		`pbsgate_requests_total{code="200",route="POST /v1/jobs"} 3`)
	s.Equal("other routes", []int{404, 404}, []int{status("/v1/jobs"), status("/v1/backup")})
	s.Qmgr("unset server metrics_listen")
	testbed.Eventually(t, "the port's closing", func() bool { return status("/v1/health") == 0 })
}

func TestOnlyTheOwnerOpensTheMetricsPortOrTakesABackup(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.Qmgr("set server managers += " + s.User.Name + "@*")
	s.Expect(s.Run("! qmgr -c 'set server metrics_listen = "+s.freeAddress()+"'"), 0, "Unauthorized")
	s.Expect(s.Run("pbsgate backup saved"), 1, "only the user who runs the server")
	s.Equal("what is left", "", s.Must("ls -A | grep saved || true"))
}

func TestHealthFailsWhileCommitsDo(t *testing.T) {
	s := newSite(t)
	server := s.PID(s.State.PIDFile())
	var limit unix.Rlimit
	if err := unix.Prlimit(server, unix.RLIMIT_FSIZE, nil, &limit); err != nil {
		t.Skipf("cannot limit the server's writes: %v", err)
	}
	s.Check(unix.Prlimit(server, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: limit.Max}, nil))
	s.Expect(s.Run("! echo true | qsub -h"), 0, "cannot write its database")
	s.call(http.StatusServiceUnavailable, "GET /v1/health", "")
	s.hasMetrics(string(s.call(http.StatusOK, "GET /v1/metrics", "")), "pbsgate_commit_failures_total 1",
		"pbsgate_submissions_total 0")
	s.Check(unix.Prlimit(server, unix.RLIMIT_FSIZE, &limit, nil))
	s.Submit("true", "-h")
	s.call(http.StatusOK, "GET /v1/health", "")
}
