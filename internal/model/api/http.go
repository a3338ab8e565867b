package api

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// This is as much of HTTP/1.1 as the client needs. It does without net/http, which would keep a command from running
// until that package and all that it imports had been initialised: see cmd/internal/early.

const (
	statusSwitching       = 101
	statusOK              = 200
	statusFirstRefusal    = 300
	statusTooManyRequests = 429
)

// appendRequest adds r with its payload. The token is empty for none.
func appendRequest(b []byte, r request, token string, payload []byte) []byte {
	head := r.method + " " + r.path + " HTTP/1.1\r\nHost: pbsgate\r\n"
	if r.method == "POST" {
		head += "Content-Type: application/json\r\nContent-Length: " + strconv.Itoa(len(payload)) + "\r\n"
	}
	if token != "" {
		head += "Authorization: Bearer " + token + "\r\n"
	}
	if r.upgrade {
		head += "Connection: Upgrade\r\nUpgrade: " + StreamProtocol + "\r\n"
	}
	return append(append(append(b, head...), "\r\n"...), payload...)
}

// response is a reply whose head has been read.
type response struct {
	status int
	// statusText is like "404 Not Found".
	statusText string
	// length is negative if the head gives none.
	length  int64
	chunked bool
	// last is set if the server closes the connection after this reply.
	last   bool
	reader *bufio.Reader
}

func readResponse(reader *bufio.Reader) (*response, error) {
	line, err := readLine(reader)
	if err != nil {
		return nil, err
	}
	version, text, _ := strings.Cut(line, " ")
	code, _, _ := strings.Cut(text, " ")
	r := &response{statusText: text, length: -1, last: version != "HTTP/1.1", reader: reader}
	if r.status, err = strconv.Atoi(code); err != nil || !strings.HasPrefix(version, "HTTP/1.") {
		return nil, malformed(line)
	}
	for {
		if line, err = readLine(reader); err != nil {
			return nil, err
		}
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch {
		case line == "":
			r.last = r.last || r.length < 0 && !r.chunked
			return r, nil
		case strings.EqualFold(name, "Content-Length"):
			if r.length, err = strconv.ParseInt(value, 10, 64); err != nil || r.length < 0 {
				return nil, malformed(line)
			}
		case strings.EqualFold(name, "Transfer-Encoding"):
			if r.chunked = strings.EqualFold(value, "chunked"); !r.chunked {
				return nil, malformed(line)
			}
		case strings.EqualFold(name, "Connection") && strings.EqualFold(value, "close"):
			r.last = true
		}
	}
}

// copyBody fails if the body ends early.
func (r *response) copyBody(w io.Writer) error {
	switch {
	case r.chunked:
		return r.copyChunks(w)
	case r.length >= 0:
		return r.copyBytes(w, r.length)
	}
	_, err := r.reader.WriteTo(w)
	return err
}

func (r *response) copyChunks(w io.Writer) error {
	for {
		line, err := readLine(r.reader)
		if err != nil {
			return err
		}
		size, err := strconv.ParseUint(line, 16, 63)
		if err != nil {
			return malformed(line)
		}
		if err := r.copyBytes(w, int64(size)); err != nil {
			return err
		}
		switch line, err = readLine(r.reader); {
		case line != "":
			return malformed(line)
		case err != nil || size == 0:
			return err
		}
	}
}

// copyBytes is io.CopyN without a buffer of its own.
func (r *response) copyBytes(w io.Writer, count int64) error {
	for count > 0 {
		if _, err := r.reader.Peek(1); err != nil {
			return cutShort(err)
		}
		piece, _ := r.reader.Peek(int(min(count, int64(r.reader.Buffered()))))
		if _, err := w.Write(piece); err != nil {
			return err
		}
		_, _ = r.reader.Discard(len(piece)) // What is buffered can always be discarded.
		count -= int64(len(piece))
	}
	return nil
}

// readLine refuses a line that is longer than the reader's buffer.
func readLine(reader *bufio.Reader) (string, error) {
	line, err := reader.ReadSlice('\n')
	if err != nil {
		return "", cutShort(err)
	}
	return strings.TrimRight(string(line), "\r\n"), nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func malformed(line string) error { return fmt.Errorf("malformed HTTP reply %.80q", line) }

// query is the part of a URL from its "?" on, or nothing.
type query string

// with adds name=value for each value.
func (q query) with(name string, values ...string) query {
	for _, value := range values {
		separator := "&"
		if q == "" {
			separator = "?"
		}
		q += query(separator + name + "=" + escape(value))
	}
	return q
}

// withText adds name=value unless the value is empty.
func (q query) withText(name, value string) query {
	if value == "" {
		return q
	}
	return q.with(name, value)
}

func (q query) withFlag(name string, set bool) query {
	if !set {
		return q
	}
	return q.with(name, "true")
}

// escape makes text one segment of a path, or one value in a query.
func escape(text string) string {
	var out []byte
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0 {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	return string(out)
}
