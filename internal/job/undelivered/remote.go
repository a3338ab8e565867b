package undelivered

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/codec"
)

// answerPatience bounds the wait for a node, which may itself wait for a folder.
const answerPatience = pathPatience + 5*time.Second

type verb string

const (
	list   verb = "list"
	read   verb = "read"
	remove verb = "remove"
)

type question struct {
	Verb verb   `cbor:"1,keyasint"`
	UID  uint32 `cbor:"2,keyasint"`
	Name string `cbor:"3,keyasint,omitempty"`
}

// answer is followed by Size bytes.
type answer struct {
	Items   []Item `cbor:"1,keyasint,omitempty"`
	Size    int64  `cbor:"2,keyasint,omitempty"`
	Unknown bool   `cbor:"3,keyasint,omitempty"`
	Failure string `cbor:"4,keyasint,omitempty"`
}

// Serve answers the one question that a [Remote] asks on a connection.
func (s *Store) Serve(conn io.ReadWriter) error {
	var q question
	if err := codec.ReadSized(conn, &q); err != nil {
		return err
	}
	var a answer
	var content io.ReadCloser
	err := errors.ErrUnsupported
	switch q.Verb {
	case list:
		a.Items, err = s.List(q.UID)
	case read:
		content, a.Size, err = s.Read(q.UID, q.Name)
	case remove:
		err = s.Remove(q.UID, q.Name)
	}
	if err != nil {
		return codec.WriteSized(conn, answer{Unknown: errors.Is(err, ErrUnknown), Failure: err.Error()})
	}
	err = codec.WriteSized(conn, a)
	if content == nil {
		return err
	}
	defer content.Close()
	if err == nil {
		_, err = io.CopyN(conn, content, a.Size)
	}
	return err
}

// Remote is the store of a node, as the server reaches it.
type Remote struct {
	Node string
	// Dial returns a connection whose other end is [Store.Serve].
	Dial func() (net.Conn, error)
}

// ask leaves the connection open if the answer is good.
func (r Remote) ask(q question) (net.Conn, answer, error) {
	conn, err := r.Dial()
	if err != nil {
		return nil, answer{}, err
	}
	var a answer
	err = conn.SetDeadline(time.Now().Add(answerPatience))
	err = errors.Join(err, codec.WriteSized(conn, q), codec.ReadSized(conn, &a), conn.SetDeadline(time.Time{}))
	switch {
	case a.Unknown:
		err = ErrUnknown
	case a.Failure != "":
		err = errors.New(a.Failure)
	}
	if err != nil {
		return nil, a, errors.Join(err, conn.Close())
	}
	return conn, a, nil
}

// Host implements [Keeper].
func (r Remote) Host() string { return r.Node }

// List implements [Keeper].
func (r Remote) List(uid uint32) ([]Item, error) {
	conn, a, err := r.ask(question{list, uid, ""})
	if err != nil {
		return nil, err
	}
	return a.Items, conn.Close()
}

// Read implements [Keeper].
func (r Remote) Read(uid uint32, name string) (io.ReadCloser, int64, error) {
	conn, a, err := r.ask(question{read, uid, name})
	return conn, a.Size, err
}

// Remove implements [Keeper].
func (r Remote) Remove(uid uint32, name string) error {
	conn, _, err := r.ask(question{remove, uid, name})
	if err != nil {
		return err
	}
	return conn.Close()
}
