package torque

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/server/torque/entrance"
)

// What passes between a job and Torque's qsub before the terminal's bytes do.
const (
	// idBytes holds the job's id.
	idBytes = 1047
	// qsub answers with a block that names the terminal, some control characters, and a block with the window's size.
	blockBytes   = 80
	controlBytes = 6
	// cancelled takes the place of the id if the job will never start.
	cancelled = "C"
)

// attend stands in for the user's side of a job that Torque's "qsub -I" waits for, until the job ends. It does nothing
// for any other job. The port is stored with the job, so the wait outlasts a restart of the server.
func (d *Door) attend(job *pbs.Job) {
	if !job.Interactive || job.Extra().TerminalPort == "" || job.Completed != 0 {
		return
	}
	go func() {
		if err := d.joinTerminal(job); err != nil && d.open.Err() == nil {
			d.Log.Warn().Err(err).Str("job", job.FullID()).Msg("An interactive job could not be joined to its qsub.")
		}
	}()
}

func (d *Door) joinTerminal(job *pbs.Job) error {
	owner, err := d.Accounts.Submitter(job.Owner, job.UID)
	if err != nil {
		return err
	}
	caller := &service.Caller{Caller: access.Caller{User: owner, Host: job.SubmitHost}}
	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() {
		if d.Terminal(d.open, caller, job.FullID(), api.UserSide, func() (net.Conn, error) { return theirs, nil }) != nil {
			_ = theirs.Close()
		}
	}()
	frames := frame.NewConn(ours)
	first, _ := frames.Receive() // The stream ends without a frame if the job does.
	if d.open.Err() != nil {
		return nil
	}
	qsub, err := d.callBack(job, owner.UID)
	if err != nil {
		return err
	}
	defer qsub.Close()
	if first.Kind != frame.Ready {
		_, err := io.WriteString(qsub, cancelled)
		return err
	}
	size, err := greet(qsub, job.FullID())
	if err == nil {
		err = frames.Send(size)
	}
	if err != nil {
		return err
	}
	// However the session ends, both sides see that by its closing.
	go func() {
		defer ours.Close()
		_, _ = io.Copy(frames.Writer(frame.Stdin), qsub)
	}()
	go func() {
		// A node that is lost never closes its side.
		const lastOutputWait = 2 * time.Second
		_, _ = d.Query.Outcome(d.open, caller.Caller, job.FullID())
		time.Sleep(lastOutputWait)
		_ = ours.Close()
	}()
	_, _ = frames.Follow(qsub, qsub)
	return nil
}

// callBack connects to qsub on the host that the job came from.
func (d *Door) callBack(job *pbs.Job, uid uint32) (net.Conn, error) {
	port, err := strconv.Atoi(job.Extra().TerminalPort)
	if err != nil {
		return nil, err
	}
	if d.IsOwnMachine(job.SubmitHost) {
		return entrance.CallBack(uid, port)
	}
	return d.Hosts.Send(job.SubmitHost, hosts.Order{CallBack: &hosts.CallBack{UID: uid, Port: port}})
}

// greet returns the frame that tells the job of the user's terminal.
func greet(qsub net.Conn, id string) (frame.Frame, error) {
	_ = qsub.SetDeadline(time.Now().Add(batch.RequestTime)) // A broken connection shows on first use.
	greeting, answer := make([]byte, idBytes), make([]byte, 2*blockBytes+controlBytes)
	copy(greeting, id)
	if _, err := qsub.Write(greeting); err != nil {
		return frame.Frame{}, err
	}
	_, err := io.ReadFull(qsub, answer)
	terminal, _, _ := strings.Cut(string(answer[:blockBytes]), "\x00")
	size := frame.Frame{Kind: frame.Resize}
	if strings.HasPrefix(terminal, "TERM=") {
		size.Environment = []string{terminal}
	}
	// Without a size, the terminal has none.
	_, _ = fmt.Sscanf(string(answer[blockBytes+controlBytes:]), "WINSIZE %d,%d", &size.Rows, &size.Columns)
	return size, cmp.Or(err, qsub.SetDeadline(time.Time{}))
}
