package libtorque

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The request waits in the frozen leader's connection, and is about a job that only the next leader knows.
func TestAThawedLeaderHangsUpAndTheDoorMovesOn(t *testing.T) {
	s := openSite(testbed.StartParallel(t, testbed.Options{Servers: 3, Nodes: "n1"}))
	old, tool := s.Leader(), s.dial(s.User)
	tool.must(batch.StatusJob, "", list{}, 0)
	old.Freeze()
	id := s.Submit("true", "-h")
	tool.send(request(batch.StatusJob, id, list{}, 0))
	old.Thaw()
	tool.awaitHangUp()
	s.awaitOpen("")
	s.Equal("the jobs", []string{id}, s.dial(s.User).status(id).Names)
}
