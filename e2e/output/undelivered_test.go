package output

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func checkKeptOutput(t *testing.T, o testbed.Options) {
	s := start(t, o)
	late := s.submitIn(".", "echo late", "-j oe -o missing/out")
	older := s.submitIn(".", "echo older", "-j oe -o second/out")
	unwanted := s.submitIn(".", "echo out; echo err >&2", "-o /nonexistent/out -e /nonexistent/err")
	for _, id := range []string{late, older, unwanted} {
		s.AwaitExit(id, "0")
		s.Contains(s.Attr(id, "comment"), "Not all of the job's files were delivered")
	}
	s.Equal("the file that qstat names", "late", s.Must("cat "+s.keptPath(late)))
	s.awaitTold(late, "Post job file processing error", "output_undelivered=1")

	s.Must("pbsgate output list | grep -q missing/out")
	s.Equal("what is fetched", "out\nerr",
		s.Must("pbsgate output fetch "+unwanted+" && pbsgate output fetch -e "+unwanted))
	if !s.Personal() {
		s.Expect(s.RunOther("pbsgate output fetch "+unwanted), 1, "no undelivered output")
		s.Expect(s.RunOther("cat "+s.keptPath(late)), 1, "Permission denied")
	}
	s.Must("pbsgate output remove " + unwanted)
	s.Expect(s.Run("pbsgate output fetch "+unwanted), 1, "no undelivered output")

	s.Manage("pbsgate down")
	s.Must("mkdir missing second; echo newer >second/out")
	s.Up()
	s.awaitNothingKept()
	s.Equal("the output, with a newer file left alone", "late\nnewer\nolder",
		s.Must("cat missing/out second/out second/out.*"))
	s.Equal("the files that are left", "", s.Must("find ~ -name '[.0-9]*.[OE][UR]'"))
}

func TestHungDeliveryLeavesTheCoresFreeAndObeysQdel(t *testing.T) {
	s := start(t, testbed.Options{Nodes: "n1 np=4\n"})
	s.Must("mkfifo out")
	stuck := s.submitIn(".", "echo text", "-l nodes=1:ppn=4 -j oe -o out")
	s.AwaitExit(s.submitIn(".", "qstat -f -1 "+stuck+" >seen; pbsnodes >>seen", "-l nodes=1:ppn=4 -o /dev/null -j oe"),
		"0")
	s.Contains(s.Read("seen"), "job_state = R", "cores are free")
	s.Must("! grep 'jobs = .*/" + stuck + "' seen")
	s.Must("qdel " + stuck)
	s.AwaitExit(stuck, "0")
	s.Equal("the kept output", "text", s.Must("cat "+s.keptPath(stuck)))
	s.Equal("what a reader gets at last", "text", s.Must("cat out"))
	s.awaitNothingKept()
}

func TestHungDeliveryEndsOnSlurm(t *testing.T) {
	s := start(t, testbed.Options{Slurm: true})
	s.Must("mkfifo out")
	stuck := s.submitIn(".", "echo text", "-j oe -o out")
	s.AwaitExit(stuck, "0")
	s.Contains(s.Attr(stuck, "sched_hint"), "did not answer")
	s.Equal("what a reader gets at last", "text", s.Must("cat out"))
	s.awaitNothingKept()
}

func TestOutputOfAKilledWrapperIsDeliveredFromSlurm(t *testing.T) {
	s := start(t, testbed.Options{Slurm: true})
	id := s.submitIn(".", "echo so far; "+awaitHidden+`
until ls ~/.pbsgate/undelivered/*.OU >/dev/null 2>&1; do sleep 0.05; done; kill -9 $PPID; sleep 300`, "-j oe -o out")
	s.Await("C", id)
	s.Until("grep -qx 'so far' out")
	s.awaitNothingKept()
}

func TestOutputOfAKilledPumpIsDeliveredFromSlurm(t *testing.T) {
	s := start(t, testbed.Options{Slurm: true})
	id := s.submitIn(".", "echo so far; "+awaitHidden+`
kill -9 $(find /proc/[0-9]*/fd/0 -lname '*.pipe' 2>/dev/null | cut -d / -f 3) 2>/dev/null`, "-j oe -o out")
	s.Await("C", id)
	s.Contains(s.Attr(id, "comment"), "The output was cut")
	s.Until("grep -qx 'so far' out")
	s.awaitNothingKept()
	s.Equal("the hidden files that are left", "", s.Must("find . -name '.*.OU'"))
}

func TestFailedStageoutKeepsTheTemporaryFolder(t *testing.T) {
	s := start(t, testbed.Options{})
	id := s.submitIn(".", `echo result >"$TMPDIR/made"; echo "$TMPDIR"`,
		`-j oe -o out -W 'stageout=$TMPDIR/made@localhost:/nonexistent/made'`)
	s.AwaitExit(id, "0")
	folder := s.Must("cat out")
	s.Contains(s.Attr(id, "sched_hint"), filepath.Join(folder, "made")+" failed, so it was left in place")
	s.Equal("the file", "result", s.Must(`cat "$(cat out)/made" && rm -r "$(cat out)"`))
}

func TestOutputWaitsForALoginHostThatIsDown(t *testing.T) {
	s := start(t, testbed.Options{})
	login, _ := s.JoinSubmitHost()
	there := "export " + home.Variable + "=" + string(login) + "; "
	id := s.Must(there + "echo 'echo text' | qsub -h -j oe -o out")
	s.Kill(s.PID(login.NodePIDFile("login")), syscall.SIGKILL)
	s.Must("qrls " + id)
	s.Until("qstat -f -1 " + id + " | grep -q 'cores are free'")
	s.Must("qdel " + id)
	s.AwaitExit(id, "0")
	s.Equal("what is fetched meanwhile", "text", s.Must("test ! -e out && pbsgate output fetch "+id))

	// The job has left the server by the time that the host is back.
	s.Must("qdel -x " + id)
	daemon := s.Command(t.Context(), s.Manager, there+"exec pbsgate node")
	s.Check(daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	s.awaitNothingKept()
	s.Equal("the output", "text\n", s.Read("out"))
}
