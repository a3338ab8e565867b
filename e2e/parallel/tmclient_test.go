package parallel

import (
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The commands and codes of TM.
const (
	tmInit, tmSpawn, tmKill, tmObit = 100, 102, 103, 104
	tmRefused                       = 999
)

// tellsTM is sh that tells the test how to reach its job's TM.
const tellsTM = `cd "$PBS_O_WORKDIR"; echo "$PBS_JOBID $PBS_JOBCOOKIE $PBS_MOMPORT" >tm.new; mv tm.new tm; `

// tmJob is a running job, to whose TM the test speaks as libtorque would.
type tmJob struct {
	site
	id, cookie, port string
}

func (s site) awaitTM() *tmJob {
	s.T.Helper()
	s.AwaitFile("tm")
	words := strings.Fields(s.Must("cat tm; rm tm"))
	if len(words) != 3 {
		s.T.Fatalf("the job has no port for TM: %q", words)
	}
	return &tmJob{s, words[0], words[1], words[2]}
}

// startTM starts a job that runs until the file "go" exists.
func (s site) startTM(options ...string) *tmJob {
	s.T.Helper()
	s.Must("rm -f go")
	s.Submit("export EXPORTED=yes; "+tellsTM+testbed.WaitsForGo, append(options, "-j", "oe", "-o", "out")...)
	return s.awaitTM()
}

// finish lets the job end, and returns its output.
func (j *tmJob) finish() string {
	j.T.Helper()
	j.Write("go", "")
	j.AwaitExit(j.id, "0")
	return j.Read("out")
}

// as does work whose sockets are an account's.
func (j *tmJob) as(a testbed.Account, work func() error) {
	j.T.Helper()
	user := account.User{Name: a.Name, UID: uint32(a.UID), Groups: []account.Group{{GID: uint32(a.GID)}}}
	j.Check(user.Do(work))
}

func (j *tmJob) dial(a testbed.Account) (conn net.Conn) {
	j.T.Helper()
	j.as(a, func() (err error) {
		conn, err = net.Dial("tcp4", "127.0.0.1:"+j.port)
		return err
	})
	j.T.Cleanup(func() { _ = conn.Close() })
	j.Check(conn.SetDeadline(time.Now().Add(2 * time.Minute)))
	return conn
}

func (j *tmJob) request(command int, numbers ...int) dis.Message {
	var m dis.Message
	m.Int(5, 2)
	m.Text(j.id, j.cookie)
	m.Int(command, 1, 1)
	m.Int(numbers...)
	return m
}

func (j *tmJob) spawnRequest(slot int, line string) dis.Message {
	m := j.request(tmSpawn, slot, 3)
	m.Text("sh", "-c", line, "")
	return m
}

// send makes a request on a connection of its own. What it returns waits for the reply, and gives count numbers of it.
func (j *tmJob) send(request dis.Message, count int) func() []int {
	j.T.Helper()
	conn := j.dial(j.User)
	_, err := conn.Write(request)
	j.Check(err)
	return func() []int {
		j.T.Helper()
		defer conn.Close()
		in := dis.NewReader(conn)
		j.Check(in.Begin(1 << 10))
		numbers := make([]int, 4+count)
		for i := range numbers {
			numbers[i] = in.Int()
		}
		j.Check(in.Err())
		if numbers[2] == tmRefused {
			j.T.Fatalf("%.80q was refused: %v", request, numbers)
		}
		return numbers[4:]
	}
}

func (j *tmJob) spawn(slot int, line string) (task int) {
	j.T.Helper()
	return j.send(j.spawnRequest(slot, line), 1)()[0]
}

func (j *tmJob) obit(slot, task int) (status int) {
	j.T.Helper()
	return j.send(j.request(tmObit, slot, task), 1)()[0]
}

// answerTo returns all that comes before the connection is closed.
func (j *tmJob) answerTo(a testbed.Account, request string) string {
	j.T.Helper()
	conn := j.dial(a)
	// Either fails with a reset if the other end closes without reading.
	_, _ = io.WriteString(conn, request)
	answer, err := io.ReadAll(conn)
	if timeout, isNet := err.(net.Error); isNet && timeout.Timeout() { //nolint:errorlint // It is not wrapped.
		j.T.Errorf("%.80q: the connection stayed open", request)
	}
	return string(answer)
}

func encoded(texts ...string) string {
	var m dis.Message
	m.Text(texts...)
	return string(m)
}

func portOf(listener net.Listener) string { return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port) }
