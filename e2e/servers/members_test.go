package servers

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestServersJoinAndLeaveUnderARunningJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4"})
	ended := c.Submit("true")
	c.AwaitExit(ended, "0")
	running := c.Submit(testbed.Gated("job", 0))
	c.AwaitFile("job.pid")
	c.Refused(c.RunManager("pbsgate hosts invite b --server"), "does not listen")
	c.Refused(c.RunManager("pbsgate up --servers 3"), "holds a server already")

	founder := c.Leader()
	process := founder.PID()
	b := c.AddServer("b")
	c.Equal("the first server's process", process, founder.PID())
	third := c.AddServer("c")
	awaitOneEnd(c, b, ended)
	c.Contains(c.Must(b.Env()+"qstat"), running)
	c.Manage(b.Env() + "qmgr -c 'set server keep_completed = 400'")

	for command, cause := range map[string]string{
		"pbsgate hosts invite b --server":            "is one of the servers, and runs",
		"pbsgate hosts invite b":                     "b is a server",
		"pbsgate hosts invite d --server --reusable": "works only once",
		"pbsgate hosts revoke b":                     "pbsgate servers remove b",
		"pbsgate servers remove d":                   "no server is named d",
	} {
		c.Refused(c.RunManager(command), cause)
	}
	if !c.Personal() {
		c.Refused(c.Run(b.Env()+"pbsgate servers remove c"), "only the user who runs the server")
		c.Refused(c.Run(b.Env()+"pbsgate hosts invite d --server"), "only the user who runs the server")
	}

	third.Wipe()
	third.Rejoin()
	awaitOneEnd(c, third, ended)

	// The leader is removed, and comes back.
	leader := c.Leader()
	process = leader.PID()
	c.Manage(c.Standbys()[0].Env() + "pbsgate servers remove " + leader.Name)
	c.AwaitGone(process)
	c.Refused(c.RunManager(leader.Env()+"pbsgate server"), "has been removed")
	c.Equal("the number of servers", 2, len(statusOf(c, c.Leader()).Servers))
	leader.Rejoin()
	c.Equal("the number of servers", 3, len(statusOf(c, leader).Servers))

	c.Must("touch job.go")
	c.AwaitExit(running, "0")
	c.Equal("the job's runs", "run\n", c.Read("job.runs"))
	for _, s := range c.Servers() {
		awaitOneEnd(c, s, running)
	}
}
