package limits

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	apiclient "github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// startJob starts a job on Slurm as the account, and returns the port and the token that the job was given.
func (s *site) startJob(as testbed.Account, name string) apiclient.Port {
	s.T.Helper()
	file := shellword.Join(as.Work + "/" + name)
	script := `echo "$` + api.JobAccessVariable + `" >` + file + "; sleep 600"
	s.Manage("echo " + shellword.Join(script) + " | qsub -P " + as.Name)
	remote := api.ParseRemote(strings.TrimSpace(s.AwaitText(file, "\n")))
	if remote == nil {
		s.T.Fatalf("the job %s was given no token", name)
	}
	return apiclient.Port{Remote: *remote}
}

// connectFrom opens a connection to the TLS port, on which only the job's token says who calls.
func (s *site) connectFrom(job apiclient.Port) *client {
	s.T.Helper()
	conn, err := job.Dial(s.T.Context())
	s.Check(err)
	s.T.Cleanup(func() { _ = conn.Close() })
	c := newClient(conn)
	c.headers = "Authorization: Bearer " + job.Token + "\r\n"
	return c
}

func TestSlurmJobsTokensCountAgainstTheirOwner(t *testing.T) {
	const events, health = "GET /v1/events", "GET /v1/health"
	s := &site{testbed.Start(t, testbed.Options{Slurm: true})}
	s.restartWithFewDescriptors()
	first, second, others := s.startJob(s.User, "first"), s.startJob(s.User, "second"), s.startJob(s.Other, "others")

	// What one job has used up, the owner lacks in every job and on the socket.
	expectOnlyOwnerRefused := func(route, cause string) {
		t.Helper()
		for _, c := range []*client{s.connectFrom(first), s.connectFrom(second), s.connect(s.State, 1)[0]} {
			s.expect(c.send(route, ""), http.StatusTooManyRequests, cause)
		}
		s.expect(s.connectFrom(others).send(route, ""), http.StatusOK, "")
		s.serveOther(s.State)
	}
	var held []*client
	for range 64 {
		held = append(held, s.connectFrom(first).send(events, ""))
		s.expect(held[len(held)-1], http.StatusOK, "")
	}
	expectOnlyOwnerRefused(events, "at most 64 event streams")

	for status := http.StatusOK; status == http.StatusOK; {
		if len(held) == fewDescriptors {
			t.Fatal("a job's connections have no bound")
		}
		held = append(held, s.connectFrom(first).send(health, ""))
		status, _ = held[len(held)-1].answer()
	}
	expectOnlyOwnerRefused(health, "your share of the server")

	hangUp(held)
	testbed.Eventually(t, "the owner to be served again", func() bool {
		c := s.connectFrom(second)
		defer c.Close()
		status, _ := c.send(events, "").answer()
		return status == http.StatusOK
	})
}
