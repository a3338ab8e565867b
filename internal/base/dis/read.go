package dis

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

var (
	// ErrMalformed is the cause of an error for bytes that are not DIS.
	ErrMalformed = errors.New("malformed message")
	// ErrTooLarge is the cause of an error for a count, a string or a message that is past its bound.
	ErrTooLarge = errors.New("message too large")
)

// maxDigits is enough for 32 bits, signed or not, which is all that the protocols use.
const maxDigits = 10

// Reader reads messages from a stream. After its first error every value reads as zero, so a caller may read a whole
// message and then ask [Reader.Err] once. The stream is of no further use then, since nothing marks the next message.
type Reader struct {
	stream *bufio.Reader
	left   int // how many more bytes the present message may have
	err    error
}

// NewReader returns a reader of the stream. Call [Reader.Begin] before each message.
func NewReader(stream io.Reader) *Reader {
	return &Reader{stream: bufio.NewReader(stream)}
}

// Begin waits for the first byte of a message, which may have maxBytes in all. It returns io.EOF if the stream ends
// between messages. If the wait fails, by a deadline for example, Begin may be called again.
func (r *Reader) Begin(maxBytes int) error {
	if r.err != nil {
		return r.err
	}
	r.left = maxBytes
	_, err := r.stream.Peek(1)
	return err
}

// Err returns the first error within a message: [ErrMalformed], [ErrTooLarge], io.ErrUnexpectedEOF or the stream's own.
func (r *Reader) Err() error { return r.err }

// Int reads an integer.
func (r *Reader) Int() int {
	// trqauthd counts even a single digit, as in "1+5".
	for count, least := 1, 1; r.err == nil; least = count + 1 {
		first := r.byte()
		switch {
		case first == '+':
			return r.digits(0, count)
		case first == '-':
			return -r.digits(0, count)
		case first < '1' || first > '9':
			r.fail(fmt.Errorf("%w: %q where a number should begin", ErrMalformed, first))
		default:
			next := r.digits(int(first-'0'), count-1)
			if next < least || next > maxDigits {
				r.fail(fmt.Errorf("%w: a number of %d digits", ErrMalformed, next))
			}
			count = next
		}
	}
	return 0
}

// Count reads an integer from 0 to limit, which says how many things follow. Each of those takes at least a byte, so
// the count is also no more than what the message has left.
func (r *Reader) Count(limit int) int {
	count := r.Int()
	limit = min(limit, r.left)
	switch {
	case count < 0:
		r.fail(fmt.Errorf("%w: a length of %d", ErrMalformed, count))
	case count > limit:
		r.fail(fmt.Errorf("%w: a length of %d, where at most %d is allowed", ErrTooLarge, count, limit))
	default:
		return count
	}
	return 0
}

// Text reads a string of at most limit bytes. Memory is taken as the bytes arrive, not as they are announced.
func (r *Reader) Text(limit int) string {
	length := r.Count(limit)
	r.left -= length
	var text strings.Builder
	for text.Len() < length {
		part, err := r.stream.Peek(min(length-text.Len(), r.stream.Size()))
		if err != nil {
			r.fail(err)
			return ""
		}
		text.Write(part)
		_, _ = r.stream.Discard(len(part)) // what was peeked at is there
	}
	return text.String()
}

// digits reads count more digits of a number whose value so far is given.
func (r *Reader) digits(value, count int) int {
	for range count {
		digit := r.byte()
		if digit < '0' || digit > '9' {
			r.fail(fmt.Errorf("%w: %q where a digit should be", ErrMalformed, digit))
			return 0
		}
		value = value*10 + int(digit-'0')
	}
	return value
}

func (r *Reader) byte() byte {
	if r.left == 0 {
		r.fail(ErrTooLarge)
	}
	if r.err != nil {
		return 0
	}
	r.left--
	next, err := r.stream.ReadByte()
	r.fail(err)
	return next
}

func (r *Reader) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if r.err == nil {
		r.err = err
	}
}
