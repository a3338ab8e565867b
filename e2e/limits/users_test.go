package limits

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

const fewDescriptors = 512

// restartWithFewDescriptors lets a test use up a user's share with few connections.
func (s *site) restartWithFewDescriptors() {
	s.KillServer()
	s.Manage(fmt.Sprintf("ulimit -n %d && pbsgate up", fewDescriptors))
}

func TestIdleConnectionsLeaveRoomForOthers(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.restartWithFewDescriptors()
	idle := s.connect(s.State, 2*fewDescriptors)
	s.expect(idle[len(idle)-1], http.StatusTooManyRequests, "your share of the server")
	s.serveOther(s.State)
	s.Refused(s.Run("echo true | qsub"), "your share of the server")
	hangUp(idle)
	s.Submit("true")
}

func TestStalledRequestsHoldNothingThatOthersNeed(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.Submit("true", "-t", "1-2000")
	for _, c := range s.connect(s.State, 16) {
		// Once the answer has begun, it fills the socket.
		_, err := c.send("GET /v1/jobs?elements=true&attribute=all", "").reader.Peek(1)
		s.Check(err)
	}
	for _, c := range s.connect(s.State, 100) {
		c.send("GET /v1/jobs", "")
		fmt.Fprint(s.connect(s.State, 1)[0].begin("POST /v1/actions/delete", 100), "{")
	}
	for _, c := range s.connect(s.State, 300) {
		fmt.Fprint(c.begin(submit, 20<<20), "{")
	}
	s.serveOther(s.State)
}

// flood makes a request again and again on each connection, until stop is called. It counts the answers that are good.
func flood(clients []*client, route, body string) (answers *atomic.Int64, stop func()) {
	answers = new(atomic.Int64)
	var flooding sync.WaitGroup
	for _, c := range clients {
		flooding.Go(func() {
			for status, _ := c.send(route, body).answer(); status == http.StatusOK; status, _ = c.send(route, body).answer() {
				answers.Add(1)
			}
		})
	}
	return answers, func() {
		hangUp(clients)
		flooding.Wait()
	}
}

func TestOthersAreServedDuringAFlood(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.Submit("true", "-t", "1-2000")
	lists, stopLists := flood(s.connect(s.State, 200), "GET /v1/jobs?elements=true", "")
	defer stopLists()
	jobs, stopJobs := flood(s.connect(s.State, 400), submit, plainJob)
	defer stopJobs()
	goesOn := func() {
		listed, submitted := lists.Load(), jobs.Load()
		testbed.Eventually(t, "the flood to go on", func() bool { return lists.Load() > listed && jobs.Load() > submitted })
	}
	goesOn()
	s.serveOther(s.State)
	goesOn()
}

func TestOthersPassAUsersDearRequests(t *testing.T) {
	const arrays = 250
	s := newSite(t)
	s.NeedOther()
	for _, c := range s.connect(s.State, arrays) {
		c.send(submit, jobWith("job_array_request", "0-999998:2,1-999999:2"))
	}
	// Once one is stored the others are in line, so a job that is submitted now comes last unless it passes them.
	s.Until("qstat '0[]'")
	var number int
	_, err := fmt.Sscanf(s.RunOther("echo true | qsub").Stdout, "%d.", &number)
	if err != nil || number > arrays/2 {
		t.Errorf("the other user's job came after %d of %d arrays (%v)", number, arrays, err)
	}
}

func TestABusyUserIsNotRefused(t *testing.T) {
	const waits = 3000
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil || files.Max < 3*waits {
		t.Skip("too few descriptors are allowed")
	}
	s := newSite(t)
	id := s.Submit("true")
	waiting, submitting := s.connect(s.State, waits), s.connect(s.State, 400)
	for _, c := range waiting {
		c.send("GET "+api.JobPath(id, "outcome"), "")
	}
	for range 3 {
		for _, c := range submitting {
			c.send(submit, plainJob)
		}
		for _, c := range submitting {
			s.expect(c, http.StatusOK, `"id"`)
		}
	}
	s.Must("qdel " + id)
	for _, c := range waiting {
		s.expect(c, http.StatusOK, "")
	}
}

func TestAUserHasOneShareFromAllHosts(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.restartWithFewDescriptors()
	login, address := s.JoinSubmitHost()
	for _, c := range s.connect(login, 64) {
		s.expect(c.send("GET /v1/events", ""), http.StatusOK, "")
	}
	s.expect(s.connect(s.State, 1)[0].send("GET /v1/events", ""), http.StatusTooManyRequests, "at most 64 event streams")

	idle := s.connect(s.State, fewDescriptors)
	s.expect(idle[len(idle)-1], http.StatusTooManyRequests, "your share of the server")
	// Connections that never say who they are come from the same address as the host's.
	for range 2 * fewDescriptors {
		stranger, err := net.Dial("tcp", address)
		s.Check(err)
		t.Cleanup(func() { _ = stranger.Close() })
	}
	s.serveOther(login)
}

// BenchmarkQsubBesideAFlood times one user's qsub while another lists 10,000 jobs without pause.
func BenchmarkQsubBesideAFlood(b *testing.B) {
	for _, loops := range []int{0, 50} {
		b.Run(fmt.Sprint(loops, "-loops"), func(b *testing.B) {
			s := newSite(b)
			s.NeedOther()
			s.Submit("true", "-t", "1-10000")
			_, stop := flood(s.connect(s.State, loops), "GET /v1/jobs?elements=true", "")
			defer stop()
			for b.Loop() {
				s.Equal("qsub's status", 0, s.RunOther("exec qsub <<<true").Status)
			}
		})
	}
}
