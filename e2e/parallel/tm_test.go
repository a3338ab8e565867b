package parallel

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed/recording"
)

func (j *tmJob) recorded(name string, changes ...string) []recording.Event {
	j.T.Helper()
	events, err := recording.Read("testdata/tm/tm-" + name + ".txt")
	j.Check(err)
	// The folder's new name is as long as the old, so the string that holds it keeps its length.
	adapt := strings.NewReplacer(append(changes, encoded("14.head"), encoded(j.id), "/home/alice/work", "${PBS_O_WORKDIR}",
		encoded("604CB349947E40A07EFDB674CA8BBA72"), encoded(j.cookie))...)
	for i := range events {
		events[i].Data = adapt.Replace(events[i].Data)
	}
	return events
}

var replyStart = regexp.MustCompile(`\+5\+2(\+0|3\+999)`)

// replay sends what Torque's client sent, and wants the replies that it got, which may come in any order.
func (j *tmJob) replay(events []recording.Event) {
	j.T.Helper()
	var conn net.Conn
	var unread string
	for _, event := range events {
		switch event.Verb {
		case recording.Open:
			conn = j.dial(j.User)
		case recording.Sent:
			_, err := io.WriteString(conn, event.Data)
			j.Check(err)
		case recording.Received:
			for reply := range strings.SplitSeq(replyStart.ReplaceAllString(event.Data, "\x00$0")[1:], "\x00") {
				unread = j.takeReply(conn, unread, reply)
			}
		default:
			j.Equal("what else was answered", "", unread)
			j.Check(conn.Close())
		}
	}
}

func (j *tmJob) takeReply(conn net.Conn, unread, reply string) string {
	j.T.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(unread, reply); {
		n, err := conn.Read(buffer)
		if err != nil {
			j.T.Fatalf("got %q and then %v, want %q", unread, err, reply)
		}
		unread += string(buffer[:n])
	}
	return strings.Replace(unread, reply, "", 1)
}

// replayOutput plays pbsdsh -o, whose recording mixes up the connections of its several processes.
func (j *tmJob) replayOutput() {
	var stdout, stderr net.Listener
	j.as(j.User, func() (err error) {
		if stdout, err = net.Listen("tcp4", "127.0.0.1:0"); err == nil {
			stderr, err = net.Listen("tcp4", "127.0.0.1:0")
		}
		return err
	})
	defer stdout.Close()
	defer stderr.Close()
	events := j.recorded("pbsdsh-output", "35657", portOf(stdout), "36489", portOf(stderr))
	spawned := j.send([]byte(events[5].Data), 1)
	var streams [2]net.Conn
	j.as(j.User, func() (err error) {
		if streams[0], err = stdout.Accept(); err == nil {
			streams[1], err = stderr.Accept()
		}
		return err
	})
	j.Equal("the status of the task", 0, j.obit(2, spawned()[0]))
	for i, want := range []string{"hello\n", ""} {
		got, err := io.ReadAll(streams[i])
		j.Check(err)
		j.Equal("the task's stream", want, string(got))
		j.Check(streams[i].Close())
	}
}

// checkRecordings plays them in the order of the job in which they were made, so the tasks get the same ids.
func checkRecordings(s site) {
	j := s.startTM("-l", "nodes=2:ppn=2,walltime=01:00:00", "-v", "SUBMITTED=yes")
	j.replay(j.recorded("pbsdsh"))
	j.replay(j.recorded("pbsdsh-one"))
	j.replayOutput()
	j.replay(j.recorded("library"))
	j.Equal("what a task saw", s.User.Home+" 1 3 given=yes submitted=yes exported=\n", s.Read("seen"))

	const system = "Linux n1 7.3.0-fc-v793 #1 SMP PREEMPT_DYNAMIC Tue Jan  1 00:00:00 UTC 1980 x86_64"
	const resources = ":nodes=2:ppn=2,walltime=01:00:00"
	j.obit(2, j.spawn(2, `uname -snrvm >"$PBS_O_WORKDIR/system"`))
	j.replay(j.recorded("rare-requests", encoded(system+resources), encoded(s.Must("cat system")+resources),
		// Torque does not find what has just been published.
		"+5+23+999+55+17006", "+5+2+0+5+5value"))
	j.Equal("the answer to a wrong cookie", "", j.answerTo(s.User, j.recorded("wrong-cookie")[1].Data))

	j.Equal("a status that only looks like a signal's", 143, j.obit(3, j.spawn(3, "echo out; echo error >&2; exit 143")))
	checkBadRequests(j)
	s.Contains(j.finish(), "out\n", "error\n", "/no/such/program", "PBS: TM: a request was refused: message too large")
	s.Equal("the comment", "", s.Attr(j.id, "comment"))
}

func checkBadRequests(j *tmJob) {
	for request, want := range map[string]string{
		"GET / HTTP/1.0\r\n\r\n":                            "",
		string(j.request(150)):                              "+5+23+999+15+17003",
		string(j.request(tmSpawn, 0, 1<<30)):                "",
		string(j.request(tmSpawn, 0, 1, 1<<30)):             "",
		"+5+2" + encoded("1.other", j.cookie) + "3+100+1+1": "",
	} {
		j.Equal("the answer to "+request, want, j.answerTo(j.User, request))
	}
	checkOtherUsers(j)
	j.Equal("a request as Torque 2.5 makes it", []int{4}, j.send(append([]byte("+2+1"), j.request(tmInit)[4:]...), 1)())
}

// checkOtherUsers gives them the right cookie.
func checkOtherUsers(j *tmJob) {
	if !j.Personal() {
		request := string(j.spawnRequest(0, "true"))
		j.Equal("the answer to another user", "", j.answerTo(j.Other, request))
		j.Equal("the answer to root", "", j.answerTo(j.Manager, request))
	}
}

// checkTasksAtTheEnd has tasks that are still running when their job ends.
func checkTasksAtTheEnd(s site) {
	j := s.startTM("-l", "nodes=2")
	checkOtherUsers(j)
	j.spawn(1, `cd "$PBS_O_WORKDIR"; `+holdLock+`; touch left; exec sleep 300`)
	s.AwaitFile("left")
	j.finish()
	s.awaitGone()
	if comment := s.Attr(j.id, "comment"); strings.Contains(comment, "pbsgate") {
		s.T.Errorf("the comment is %q", comment)
	}

	j = s.startTM("-l", "nodes=2", "-K", "60", "-d", s.User.Work)
	j.spawn(1, `trap 'sleep 0.5; echo "saved in $PWD"; exit' TERM; touch begun
while :; do sleep 0.05; done 2>/dev/null`)
	s.AwaitFile("begun")
	s.Must("qdel " + j.id)
	s.Await("C", j.id)
	s.Contains(s.Read("out"), "saved in "+s.User.Work)
}

func checkTerminal(s site) {
	i := s.interact("-l nodes=2")
	i.expect(" ready")
	i.press(tellsTM + "\n")
	j := s.awaitTM()
	j.obit(1, j.spawn(1, `echo "from node $PBS_NODENUM"`))
	i.expect("from node 1")
	i.press("exit\n")
	s.Await("C", j.id)
}

func checkTM(s site) {
	checkRecordings(s)
	checkTasksAtTheEnd(s)
	checkTerminal(s)
}

func TestTM(t *testing.T) {
	t.Parallel()
	checkTM(native(t))
}

func TestSlurmTM(t *testing.T) {
	t.Parallel()
	s := slurm(t)
	checkTM(s)

	_, text := s.output(`echo "port $PBS_MOMPORT"`)
	s.Equal("what a job on one node has by default", "port \n", text)
	free, err := net.Listen("tcp4", "127.0.0.1:0")
	s.Check(err)
	s.Check(free.Close())
	s.Qmgr(fmt.Sprintf("set server torque_socket = %s, torque_port = %s", s.Path("trqauthd"), portOf(free)))
	j := s.startTM()
	s.Equal("the status of a task where the site serves libtorque", 3, j.obit(0, j.spawn(0, "exit 3")))
	j.finish()
}

func TestTMOutlivesTheDaemons(t *testing.T) {
	t.Parallel()
	s := native(t)
	j := s.startTM("-l", "nodes=2")
	const counts = `cd "$PBS_O_WORKDIR"; trap 'echo "$i" >counted; exit 7' USR1; touch begun
i=0; while :; do i=$((i + 1)); echo "$i"; done`
	task := j.spawn(1, counts)
	ended := j.send(j.request(tmObit, 1, task), 1)
	s.AwaitFile("begun")
	for _, node := range []string{"m1", "m2"} {
		s.Kill(s.PID(s.State.NodePIDFile(node)), syscall.SIGKILL)
	}
	s.KillServer()
	spawned := j.send(j.spawnRequest(0, "exit 3"), 1)
	j.send(j.request(tmKill, 1, task, int(syscall.SIGUSR1)), 0)()
	s.Up()
	s.Equal("the status of the task that ran meanwhile", []int{7}, ended())
	s.Equal("the status of the one that was asked for", 3, j.obit(0, spawned()[0]))
	lines := strings.Fields(j.finish())
	for i, line := range lines {
		if line != fmt.Sprint(i+1) {
			t.Fatalf("line %d of the output is %q", i+1, line)
		}
	}
	// The signal may come between the last count and its line.
	s.Must(fmt.Sprintf(`test $(($(cat counted) - %d)) -le 1`, len(lines)))
}
