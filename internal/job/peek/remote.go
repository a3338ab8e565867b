package peek

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/codec"
)

// answerPatience bounds the wait for a host, which may itself wait for a folder.
const answerPatience = folderPatience + 5*time.Second

type reply struct {
	Answer  Answer `cbor:"1,keyasint"`
	Failure string `cbor:"2,keyasint,omitempty"`
	Hung    bool   `cbor:"3,keyasint,omitempty"`
}

// Serve answers the questions of a [Remote] until that hangs up, and then closes the source.
func Serve(conn io.ReadWriter, source Source) {
	defer source.Close()
	for {
		var q Question
		if codec.ReadSized(conn, &q) != nil {
			return
		}
		answer, err := source.Read(q)
		r := reply{Answer: answer, Hung: errors.Is(err, ErrNoAnswer)}
		if err != nil {
			r.Failure = err.Error()
		}
		if codec.WriteSized(conn, r) != nil {
			return
		}
	}
}

// Remote returns the opener of a source on another host. The other end of dial's connection is [Serve].
func Remote(host string, dial func() (net.Conn, error)) Opener {
	return func() (Source, error) {
		conn, err := dial()
		if err != nil {
			return nil, silence(host, err)
		}
		return remote{host, conn}, nil
	}
}

func silence(host string, cause error) error {
	return fmt.Errorf("%s %w (%w)", host, ErrNoAnswer, cause)
}

type remote struct {
	host string
	conn net.Conn
}

func (r remote) Read(q Question) (Answer, error) {
	_ = r.conn.SetDeadline(time.Now().Add(answerPatience)) // A broken stream shows in the write.
	var got reply
	err := codec.WriteSized(r.conn, q)
	if err == nil {
		err = codec.ReadSized(r.conn, &got)
	}
	switch {
	case err != nil:
		return Answer{}, silence(r.host, err)
	case got.Hung:
		return Answer{}, errHung
	case got.Failure != "":
		return Answer{}, errors.New(got.Failure)
	}
	return got.Answer, nil
}

// Close has nothing to lose.
func (r remote) Close() { _ = r.conn.Close() }
