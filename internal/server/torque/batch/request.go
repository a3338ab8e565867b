// Package batch reads the requests of Torque's batch protocol and writes its replies. Read a request with [ReadHeader]
// and then [Header.ReadBody]. Every count and string is bounded before memory is taken for it.
package batch

import (
	"errors"
	"fmt"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Kind is a request's number.
type Kind int

// The requests that clients send. Those that end in 2 are how Torque 6.1 submits.
const (
	QueueJob         Kind = 1
	JobScript        Kind = 3
	ReadyToCommit    Kind = 4
	Commit           Kind = 5
	DeleteJob        Kind = 6
	HoldJob          Kind = 7
	LocateJob        Kind = 8
	Manager          Kind = 9
	MessageJob       Kind = 10
	ModifyJob        Kind = 11
	MoveJob          Kind = 12
	ReleaseJob       Kind = 13
	RerunJob         Kind = 14
	RunJob           Kind = 15
	SelectJobs       Kind = 16
	Shutdown         Kind = 17
	SignalJob        Kind = 18
	StatusJob        Kind = 19
	StatusQueue      Kind = 20
	StatusServer     Kind = 21
	AsyncRunJob      Kind = 23
	ResourceQuery    Kind = 24
	ReserveResource  Kind = 25
	ReleaseResource  Kind = 26
	CheckpointJob    Kind = 27
	AsyncModifyJob   Kind = 28
	QueueJob2        Kind = 29
	Commit2          Kind = 30
	JobScript2       Kind = 31
	StageIn          Kind = 48
	AuthenticateUser Kind = 49
	OrderJob         Kind = 50
	SelStat          Kind = 51
	StatusNode       Kind = 58
	Disconnect       Kind = 59
	AsyncSignalJob   Kind = 60
	MungeUser        Kind = 61
	SelStatAttr      Kind = 64
	ModifyNode       Kind = 66
)

const (
	// ChunkBytes is the length of each chunk of a script but the last.
	ChunkBytes = 64 << 10
	// MaxRequestBytes has room for the largest environment, and a job's other attributes.
	MaxRequestBytes = pbs.MaxEnvironmentBytes + 2<<20

	maxAttributes = 1000
	maxNameBytes  = 1024
	protocol      = 2
)

// ErrUnknownRequest is the cause of an error for a request whose body has no known form, and so cannot be skipped.
var ErrUnknownRequest = errors.New("unknown request")

// Operator says what a manager does with an attribute, or how a selection compares it.
type Operator int

// The operators.
const (
	Set Operator = iota
	Unset
	Add
	Remove
	Equal
	NotEqual
	AtLeast
	Greater
	AtMost
	Less
	Default
	Merge
	// QmgrAdd is Add, as qmgr sends it.
	QmgrAdd
)

// Attribute is one entry of a request's list.
type Attribute struct {
	// Name is as qstat -f shows it, with a dot before any resource.
	Name     string
	Value    string
	Operator Operator
}

// ObjectType says what is managed or described.
type ObjectType int

// The types of object.
const (
	ServerObject ObjectType = iota
	QueueObject
	JobObject
	NodeObject
)

// Header begins each request. The user's name in it is only a claim, and is not kept.
type Header struct {
	// Version is 1 for Torque 2.5, and 2 for later releases. A reply must have the same.
	Version int
	Kind    Kind
}

// Request has the fields of all kinds of request. Each kind sets a few.
type Request struct {
	Header
	// Name is a job's id, or the name of another object.
	Name string
	// Argument is what follows the name: a queue, a signal, a second job, hosts, a message or a chunk of a script.
	Argument string
	// Number is a manager's command, a chunk's number or a message's streams.
	Number     int
	Object     ObjectType
	Attributes []Attribute
	// Wanted names the attributes for a reply to have. It is empty for all.
	Wanted    []string
	Extension string
}

// ReadHeader reads the start of a request that has begun to arrive.
func ReadHeader(r *dis.Reader) (Header, error) {
	spoken := r.Int()
	if r.Err() == nil && spoken != protocol {
		return Header{Version: protocol}, fmt.Errorf("%w: this is not the batch protocol", dis.ErrMalformed)
	}
	h := Header{Version: r.Int(), Kind: Kind(r.Int())}
	r.Text(maxNameBytes)
	return h, r.Err()
}

// ReadBody reads the rest of the request. After an error the stream is of no further use.
func (h Header) ReadBody(r *dis.Reader) (*Request, error) {
	q := &Request{Header: h}
	if h.Kind == Disconnect {
		return q, nil
	}
	if !q.readFields(r) {
		return nil, fmt.Errorf("%w: its number is %d", ErrUnknownRequest, h.Kind)
	}
	if r.Int() != 0 {
		q.Extension = r.Text(pbs.MaxValueBytes)
	}
	return q, r.Err()
}

func (q *Request) readFields(r *dis.Reader) (known bool) {
	switch q.Kind {
	case QueueJob, QueueJob2:
		q.Name, q.Argument, q.Attributes = r.Text(maxNameBytes), r.Text(maxNameBytes), readAttributes(r)
	case JobScript, JobScript2:
		q.Number = r.Int()
		r.Int() // The type of file.
		r.Int() // The length, which the chunk has too.
		q.Name, q.Argument = r.Text(maxNameBytes), r.Text(ChunkBytes)
	case ReadyToCommit, Commit, Commit2, LocateJob, RerunJob:
		q.Name = r.Text(maxNameBytes)
	case StatusJob, StatusQueue, StatusServer, StatusNode:
		q.Name, q.Wanted = r.Text(maxNameBytes), readNames(r)
	case SelectJobs, SelStat:
		q.Attributes = readAttributes(r)
	case SelStatAttr:
		q.Attributes, q.Wanted = readAttributes(r), readNames(r)
	case DeleteJob, HoldJob, ReleaseJob, ModifyJob, AsyncModifyJob, Manager, CheckpointJob, ModifyNode:
		q.Number, q.Object, q.Name, q.Attributes = r.Int(), ObjectType(r.Int()), r.Text(maxNameBytes), readAttributes(r)
	case SignalJob, AsyncSignalJob, MoveJob, OrderJob:
		q.Name, q.Argument = r.Text(maxNameBytes), r.Text(maxNameBytes)
	case RunJob, AsyncRunJob, StageIn:
		q.Name, q.Argument, q.Number = r.Text(maxNameBytes), r.Text(MaxRequestBytes), r.Int()
	case MessageJob:
		q.Name, q.Number, q.Argument = r.Text(maxNameBytes), r.Int(), r.Text(pbs.MaxValueBytes)
	case Shutdown, AuthenticateUser:
		q.Number = r.Int()
	case MungeUser:
		q.Number, q.Argument = r.Int(), r.Text(pbs.MaxValueBytes)
	case ResourceQuery, ReserveResource, ReleaseResource:
		q.Number = r.Int()
		for range r.Count(maxAttributes) {
			r.Text(pbs.MaxValueBytes)
		}
	default:
		return false
	}
	return true
}

func readAttributes(r *dis.Reader) (list []Attribute) {
	for left := r.Count(maxAttributes); left > 0 && r.Err() == nil; left-- {
		r.Int() // The entry's size, which nothing needs.
		name := r.Text(maxNameBytes)
		if r.Int() != 0 {
			if resource := r.Text(maxNameBytes); resource != "" {
				name += "." + resource
			}
		}
		list = append(list, Attribute{Name: name, Value: r.Text(MaxRequestBytes), Operator: Operator(r.Int())})
	}
	return list
}

func readNames(r *dis.Reader) (names []string) {
	for _, a := range readAttributes(r) {
		names = append(names, a.Name)
	}
	return names
}
