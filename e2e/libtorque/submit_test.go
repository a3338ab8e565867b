package libtorque

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// scriptOf returns a script of that many bytes, which prints "end" only if it is whole.
func scriptOf(size int) string {
	const first, last = "#!/bin/sh\n", "\necho end\n"
	return first + strings.Repeat("#", size-len(first)-len(last)) + last
}

func (s *site) ranWhole(id string) {
	s.T.Helper()
	s.AwaitExit(id, "0")
	number, _, _ := strings.Cut(id, ".")
	s.Equal("the output of "+id, "end\n", s.AwaitText(s.Path("none.o"+number), "\n"))
}

func (s *site) neverExisted(id string) {
	s.T.Helper()
	s.Equal("the code for "+id, pbs.UnknownJob, s.dial(s.User).status(id).Code)
}

func (s *site) heldInDoubt(id string) {
	s.T.Helper()
	s.Await("H", id)
	s.Contains(s.Attr(id, "comment"), "may not be whole")
}

func TestAJobRunsOnlyWithItsWholeScript(t *testing.T) {
	s := openSite(testbed.StartParallel(t, testbed.Options{}))
	const chunk = batch.ChunkBytes

	// These three fall silent, while the others go on.
	silent, stalled, holding := s.dial(s.User), s.dial(s.User), s.dial(s.User)
	afterSilence := silent.submit(scriptOf(chunk))
	cutShort := stalled.submit(scriptOf(chunk))
	heldAnyway := holding.submit(scriptOf(chunk), "Hold_Types=u", "comment=mine")
	// Other connections, and the API, wait to learn whether there is such a job.
	asking := s.dial(s.User)
	asking.send(request(batch.StatusJob, afterSilence, list{}, 0))
	qstat := s.Command(t.Context(), s.User, "qstat "+afterSilence)
	s.Check(qstat.Start())

	c := s.dial(s.User)
	for _, size := range []int{chunk - 1, chunk, chunk + 1, 2 * chunk} {
		id := c.submit(scriptOf(size))
		s.Equal("the job at the next request", []string{id}, c.status(id).Names)
		s.ranWhole(id)
	}
	atDisconnect := c.submit(scriptOf(chunk))
	c.disconnect()
	s.ranWhole(atDisconnect)

	c = s.dial(s.User)
	empty := c.queue()
	c.disconnect()
	s.neverExisted(empty)

	c = s.dial(s.User)
	id := c.queue()
	s.Check(c.Close())
	s.neverExisted(id)

	// A client that exits without a word may as well have crashed, so the job's owner decides.
	c = s.dial(s.User)
	id = c.submit(scriptOf(chunk))
	s.Check(c.Close())
	s.heldInDoubt(id)
	s.Must("qrls " + id)
	s.ranWhole(id)

	c = s.dial(s.User)
	id = c.submit(scriptOf(chunk))
	const reset = 0
	s.Check(c.Conn.(*net.TCPConn).SetLinger(reset))
	s.Check(c.Close())
	s.heldInDoubt(id)

	c = s.dial(s.User)
	id = c.submit(scriptOf(chunk))
	c.send(request(batch.JobScript2, 1, 0, 5, id, "true\n", 0)[:30])
	s.Check(c.Close())
	s.neverExisted(id)

	c = s.dial(s.User)
	id = c.submit(scriptOf(chunk))
	s.Equal("a chunk out of order", pbs.InvalidRequest, c.ask(batch.JobScript2, 2, 0, 5, id, "true\n", 0).Code)
	s.neverExisted(id)

	id = c.submit(scriptOf(pbs.MaxScriptBytes))
	tooLong := c.ask(batch.JobScript2, pbs.MaxScriptBytes/chunk, 0, 1, id, "\n", 0)
	s.Contains(tooLong.Text, fmt.Sprint("at most ", pbs.MaxScriptBytes))
	s.neverExisted(id)

	// The older form ends with Commit, and with nothing else.
	id = c.must(batch.QueueJob, "", "batch@head", list{"Variable_List=PBS_O_WORKDIR=" + s.User.Work}, 0).Text
	c.sendScript(batch.JobScript, "", scriptOf(chunk+9))
	s.Equal("the committed job", id, c.must(batch.Commit, id, 0).Text)
	s.ranWhole(id)
	id = c.must(batch.QueueJob, "", "", list{}, 0).Text
	c.sendScript(batch.JobScript, id, "true\n")
	c.must(batch.ReadyToCommit, id, 0)
	c.disconnect()
	s.neverExisted(id)

	s.Equal("the job that was asked for meanwhile", []string{afterSilence}, asking.receive().Names)
	s.Check(qstat.Wait())
	s.heldInDoubt(afterSilence)
	silent.disconnect()
	s.ranWhole(afterSilence)
	s.heldInDoubt(heldAnyway)
	holding.status(heldAnyway)
	s.Equal("what the client asked for", "u mine", s.Attr(heldAnyway, "Hold_Types")+" "+s.Attr(heldAnyway, "comment"))
	s.heldInDoubt(cutShort)
	s.Contains(stalled.ask(batch.JobScript2, 1, 0, 5, cutShort, "true\n", 0).Text, "came too late")
	s.Await("C", cutShort)
	s.Equal("the start of the job that was cut short", "", s.Attr(cutShort, "start_time"))
}

func TestAJobThatHasItsIDKeepsItsRoomInTheQueue(t *testing.T) {
	s := openSite(testbed.StartParallel(t, testbed.Options{}))
	s.Qmgr("set server max_user_queuable = 2")
	first, second, third := s.dial(s.User), s.dial(s.User), s.dial(s.User)
	kept, dropped := first.queue("Hold_Types=u"), second.queue()
	s.Equal("a third job", pbs.UserQueueFull, third.ask(batch.QueueJob2, "", "", list{}, 0).Code)
	s.Refused(s.Run("echo true | qsub"), "exceeds the server limit")

	s.Check(second.Close())
	s.neverExisted(dropped)
	first.sendScript(batch.JobScript2, kept, scriptOf(batch.ChunkBytes))
	first.disconnect()
	// Torque's qsub completes a number with the name by which it reached the server.
	number, _, _ := strings.Cut(kept, ".")
	s.Await("H", third.submit("true\n", "depend=afterok:"+number+".127.0.0.1"))
}

func TestACrashLosesNoJobAndRepeatsNoNumber(t *testing.T) {
	s := openSite(testbed.StartParallel(t, testbed.Options{}))
	stored := s.dial(s.User).submit("true\n", "Hold_Types=u")
	halfWay := s.dial(s.User)
	id := halfWay.must(batch.QueueJob, "", "", list{}, 0).Text
	waiting := s.dial(s.User)
	waiting.send(request(batch.StatusJob, id, list{}, 0))
	s.KillServer()
	halfWay.awaitHangUp()
	waiting.awaitHangUp()

	s.Up()
	s.awaitOpen("")
	s.Await("H", stored)
	s.neverExisted(id)
	s.Equal("the ids", []string{"0.head", "1.head", "2.head"}, []string{stored, id, s.Submit("true", "-h")})

	// A number that is set aside is taken by nobody else, and its job may come after later ones.
	slow := s.dial(s.User)
	id = slow.must(batch.QueueJob, "", "", list{"Hold_Types=u"}, 0).Text
	s.Equal("the job in between", "4.head", s.Submit("true", "-h"))
	slow.must(batch.Commit, id, 0)
	s.Equal("the job after", "5.head", s.Submit("true", "-h"))

	idle := s.dial(s.User)
	idle.must(batch.StatusServer, "", list{}, 0)
	silent := s.dial(s.User)
	unconfirmed := silent.submit(scriptOf(batch.ChunkBytes))
	s.Manage("pbsgate down")
	idle.awaitHangUp()
	silent.awaitHangUp()
	s.Expect(s.RunManager("test -e "+s.socket), 1)
	s.Up()
	s.heldInDoubt(unconfirmed)
}

func TestACrashLosesNoScriptThatMayBeWhole(t *testing.T) {
	s := openSite(testbed.StartParallel(t, testbed.Options{}))
	c := s.dial(s.User)
	gone := c.submit(scriptOf(batch.ChunkBytes+1), "Hold_Types=u")
	s.Qmgr("set server keep_completed = 0")
	s.Must("qdel " + gone)
	s.Until("! qstat " + gone)
	refused := c.submit(scriptOf(batch.ChunkBytes))
	s.Equal("a chunk out of order", pbs.InvalidRequest, c.ask(batch.JobScript2, 2, 0, 5, refused, "true\n", 0).Code)
	s.Qmgr("set server keep_completed = 300")
	unconfirmed := c.submit(scriptOf(2 * batch.ChunkBytes))
	s.KillServer()

	s.Up()
	s.Equal("the jobs", unconfirmed, s.Must("qselect"))
	s.heldInDoubt(unconfirmed)
	s.Must("qrls " + unconfirmed)
	s.ranWhole(unconfirmed)
}

func TestAJobGetsWhatItsClientMeantNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(cluster *testbed.Cluster) {
		s := openSite(cluster)
		c := s.dial(s.User)
		const variables = `Variable_List=PBS_O_WORKDIR=/a,b, A=x\,y\\ ,B=1,B=2\` + "\n" +
			`3,PBS_JOBID=9.head,PBS_ARRAYID=4,PBS_O_WORKDIR=/old,PBS_O_HOST=elsewhere`
		id := c.submit("echo \"$PBS_O_WORKDIR|$A|$B|$PBS_ARRAYID|$PBS_NP|$1\"\r\n", variables, "umask=63",
			"submit_host=alias", "Output_Path=alias:"+s.Path("out"), "job_arguments=first second", "job_radix=0",
			"L_Request=-L tasks=1:lprocs=2", "req_information=req[0]", "forward_x11=MIT-MAGIC-COOKIE-1:secret:0")
		s.AwaitExit(id, "0")
		s.Equal("the output", "/a,b|x,y\\|2\n3||2|first\n", s.AwaitText(s.Path("out"), "first\n"))
		s.Equal("its mode", "600", s.Must("stat -c %a out"))
		held := c.submit("true\n", "Hold_Types=u")
		c.must(batch.ModifyJob, 2, 2, held, list{"umask=077"}, 0)
		s.Equal("a mask as qalter sends it", "0077", s.Attr(held, "umask"))
		s.Equal("what is left of the claims", "", s.Must("qstat -f -1 "+id+" | grep -E 'alias|elsewhere|secret' || true"))
	})
}
