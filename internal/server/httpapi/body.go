package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
)

// smallBody is read without a reservation, since the width of a lane bounds how many there are.
const smallBody = 64 << 10

// bodyLimit bounds the values as well as the bytes, because three bytes of JSON can become a hundred in memory.
type bodyLimit struct{ bytes, values int64 }

var (
	// jobBody leaves room for the largest script and environment in base64.
	jobBody   = bodyLimit{guard.BodyBudget, 100_000}
	usageBody = bodyLimit{guard.BodyBudget, guard.BodyBudget}
	// plainBody has room for more job ids than a command line.
	plainBody = bodyLimit{8 << 20, 200_000}
	tinyBody  = bodyLimit{smallBody, smallBody}
	// joinBody is the one body that is read before its sender is known.
	joinBody = bodyLimit{4 << 10, 4 << 10}
)

// withBody decodes the request's body for a handler.
func withBody[Body any](serve func(*request, *Body) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		body, err := decode[Body](r)
		if err != nil {
			return nil, err
		}
		return serve(r, body)
	}
}

// decode refuses unknown fields and a second value, so that nothing is silently ignored.
func decode[Body any](r *request) (*Body, error) {
	if r.ContentLength > r.limit.bytes {
		return nil, r.limit.tooLong()
	}
	control := http.NewResponseController(r.writer)
	if err := control.SetReadDeadline(time.Now().Add(readTimeout)); err != nil {
		return nil, err
	}
	var body Body
	if err := decodeJSON(&bodyReader{request: r}, &body); err != nil {
		if _, refused := errors.AsType[*pbs.Error](err); refused {
			return nil, err
		}
		return nil, pbs.Refusef(pbs.InvalidRequest, "the body cannot be read: %.200s", err.Error())
	}
	return &body, control.SetReadDeadline(time.Time{})
}

func decodeJSON(from io.Reader, into any) error {
	decoder := json.NewDecoder(from)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	const maxTrailingSpace = 1 << 10
	rest, err := io.ReadAll(io.LimitReader(io.MultiReader(decoder.Buffered(), from), maxTrailingSpace+1))
	if len(rest) > maxTrailingSpace || len(bytes.Trim(rest, " \t\r\n")) > 0 {
		return errors.New("something follows its value")
	}
	return err
}

func (l bodyLimit) tooLong() error {
	return pbs.Refusef(pbs.InvalidRequest, "this request may have at most %d bytes", l.bytes)
}

// bodyReader holds a body to its limit as it arrives, which is before any of it is decoded.
type bodyReader struct {
	*request
	read     int64
	reserved bool
	commas   commaCounter
	// refusal is kept, since a decoder that has a whole value does not look at the error that came with it.
	refusal error
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.refusal == nil && !b.reserved && b.limit.bytes > smallBody && max(b.read, b.ContentLength) > smallBody {
		b.reserved, b.refusal = true, b.reserve()
	}
	if b.refusal != nil {
		return 0, b.refusal
	}
	n, err := b.Body.Read(p)
	b.read += int64(n)
	if b.read > b.limit.bytes {
		b.refusal = b.limit.tooLong()
	} else if (b.ContentLength < 0 || b.ContentLength > b.limit.values) && b.commas.add(p[:n]) >= b.limit.values {
		b.refusal = pbs.Refusef(pbs.InvalidRequest, "this request may have at most %d values", b.limit.values)
	}
	if b.refusal != nil {
		return 0, b.refusal
	}
	return n, err
}

// reserve takes a body of unknown length for the longest. The wait does not count against the sender's time.
func (b *bodyReader) reserve() error {
	size := b.ContentLength
	if size < 0 {
		size = b.limit.bytes
	}
	if err := b.caller.Turn.Reserve(b.Context(), size); err != nil {
		return err
	}
	return http.NewResponseController(b.writer).SetReadDeadline(time.Now().Add(readTimeout))
}

// commaCounter counts the commas between the values of JSON that comes in pieces.
type commaCounter struct {
	count           int64
	quoted, escaped bool
}

func (c *commaCounter) add(piece []byte) int64 {
	for _, b := range piece {
		switch {
		case c.escaped:
			c.escaped = false
		case b == '\\':
			c.escaped = true
		case b == '"':
			c.quoted = !c.quoted
		case b == ',' && !c.quoted:
			c.count++
		}
	}
	return c.count
}
