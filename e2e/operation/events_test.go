package operation

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// follower reads an event stream through curl, which can run as any user.
type follower struct {
	*site
	lines *bufio.Scanner
	last  string
}

func (s *site) follow(as testbed.Account, socket, after string) *follower {
	if _, err := exec.LookPath("curl"); err != nil {
		s.T.Skip("curl is not installed")
	}
	ctx, cancel := context.WithTimeout(s.T.Context(), 90*time.Second)
	curl := s.Command(ctx, as,
		"exec "+shellword.Join("curl", "-sN", "--noproxy", "*", "--unix-socket", socket, "-H", "Last-Event-ID: "+after,
			"http://pbsgate/v1/events"))
	out, err := curl.StdoutPipe()
	s.Check(err)
	s.Check(curl.Start())
	s.T.Cleanup(func() { cancel(); _ = curl.Wait() })
	return &follower{site: s, lines: bufio.NewScanner(out)}
}

// sees requires the next events to be these.
func (f *follower) sees(want ...string) {
	f.T.Helper()
	f.Equal("events", want, f.next(len(want)))
}

func (f *follower) next(count int) (got []string) {
	for len(got) < count && f.lines.Scan() {
		switch field, value, _ := strings.Cut(f.lines.Text(), ": "); field {
		case "id":
			f.last = value
		case "data":
			got = append(got, f.summarize([]byte(value)))
		}
	}
	return got
}

func (f *follower) summarize(data []byte) string {
	var plain any
	f.Check(json.Unmarshal(data, &plain))
	f.Check(f.doc.Components.Schemas["Event"].Value.VisitJSON(plain))
	var e api.Event
	f.Check(json.Unmarshal(data, &e))
	switch {
	case e.Job != nil && e.Job.ExitStatus != nil:
		return fmt.Sprintf("%s %s>%s %d", e.Job.ID, e.Job.Previous, e.Job.State, *e.Job.ExitStatus)
	case e.Job != nil:
		return fmt.Sprintf("%s %s>%s", e.Job.ID, e.Job.Previous, e.Job.State)
	case e.Node != nil:
		return fmt.Sprintf("%s %s %s: %s", e.Node.Backend, e.Node.Name, e.Node.Change, e.Node.Reason)
	case e.Config != nil:
		return fmt.Sprintf("%s %s %s", e.Config.Command, e.Config.Kind, e.Config.Name)
	}
	return string(e.Type)
}

func TestEventsFollowAJobAndResume(t *testing.T) {
	s := newSite(t)
	f := s.follow(s.User, s.State.Socket(), "")
	f.sees("ready")
	id := s.Submit(testbed.Gated("a", 3), "-h")
	s.Must("qrls " + id)
	f.sees(id+" >H", id+" H>Q", id+" Q>R")
	s.Write("a.go", "")
	s.Await("C", id)
	s.Qmgr("create queue extra\nset node n1 note = x\ndelete queue extra")
	f = s.follow(s.User, s.State.Socket(), f.last)
	f.sees(id+" R>C 3", "create queue extra", "set node n1", "delete queue extra")
	s.Restart()
	s.follow(s.User, s.State.Socket(), f.last).sees("resync")
}

func TestEventsHideOtherUsersJobsAlsoOnAJoinedHost(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.Qmgr("set server query_other_jobs = False")
	login, _ := s.JoinSubmitHost()

	here, afar := s.follow(s.Other, s.State.Socket(), ""), s.follow(s.Other, login.Socket(), "")
	here.sees("ready")
	afar.sees("ready")
	s.Submit("true", "-h")
	own := s.MustAs(s.Other, "echo true | qsub -h")
	here.sees(own + " >H")
	afar.sees(own + " >H")
}
