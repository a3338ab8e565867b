package link

import "errors"

// Blame says whose fault a failed start was. The spool stores it, so a value never changes meaning.
type Blame uint8

const (
	// JobsFault is a failure that the job would meet on any node, such as its own stagein's.
	JobsFault Blame = iota
	// Doubtful is a failure of the node's that the job may have caused: a site's prologue may reject it or its owner.
	Doubtful
	// NodesFault is a failure that nothing about the job can cause.
	NodesFault
)

type blamed struct {
	error
	blame Blame
}

func (e blamed) Unwrap() error { return e.error }

// For attaches the blame to an error.
func (b Blame) For(err error) error { return blamed{err, b} }

// BlameOf returns the blame that an error carries. One that carries none is the job's fault.
func BlameOf(err error) Blame {
	carrier, _ := errors.AsType[blamed](err)
	return carrier.blame
}
