package peek

import (
	"cmp"
	"errors"
)

// Opener opens a stream's source on one host.
type Opener func() (Source, error)

// Cursor reads one stream from the first of several hosts that has it. It is not for concurrent use.
type Cursor struct {
	// Writers may have the file while the job writes it, and Receivers once it has been delivered.
	Writers, Receivers []Opener
	// Local is set if the writers see the destination too.
	Local bool

	held Source
	// heldByWriter says which of the lists held came from.
	heldByWriter bool
}

// Read asks the host that had the file before, and else looks for it.
func (c *Cursor) Read(q Question) (Answer, error) {
	if c.held != nil {
		again := q
		again.Underway, again.Delivered = c.heldByWriter, !c.heldByWriter || (q.Delivered && c.Local)
		answer, err := c.held.Read(again)
		if answer.Found || errors.Is(err, errHung) {
			return answer, err
		}
		c.Close()
	}
	var answer Answer
	var err error
	if q.Underway {
		answer, err = c.search(c.Writers, Question{Offset: q.Offset, Lines: q.Lines, Underway: true})
		c.heldByWriter = true
	}
	// While a writer is silent, what is at the destination may be an older job's.
	if answer.Found || err != nil || !q.Delivered {
		return answer, err
	}
	c.heldByWriter = false
	return c.search(c.Receivers, Question{Offset: q.Offset, Lines: q.Lines, Delivered: true})
}

// search fails if no host has the file and one gave an error, unless another sees that the job has yet to make it.
func (c *Cursor) search(hosts []Opener, q Question) (Answer, error) {
	var failure error
	blind := true
	for _, open := range hosts {
		source, err := open()
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		answer, err := source.Read(q)
		if err == nil && answer.Found {
			c.held = source
			return answer, nil
		}
		source.Close()
		blind = blind && (err != nil || answer.Blind)
		failure = cmp.Or(failure, err)
	}
	if q.Underway && !blind {
		return Answer{}, nil
	}
	return Answer{Blind: q.Underway}, failure
}

// Close lets go of the file. The cursor may be read again.
func (c *Cursor) Close() {
	if c.held != nil {
		c.held.Close()
		c.held = nil
	}
}
