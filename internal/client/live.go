package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// resumePause lies between two requests for output that is being followed.
const resumePause = 500 * time.Millisecond

// Samples returns a job's use of memory and CPU over time.
func (c *Client) Samples(ctx context.Context, id string) (*api.Samples, error) {
	return call[api.Samples](ctx, c, get(api.JobPath(id, "samples")))
}

// Output passes the output of one of the caller's jobs to take, piece by piece, and stops at take's first error. When
// it follows a job, it waits for a server that goes away, and goes on where it was.
func (c *Client) Output(ctx context.Context, id string, q api.OutputQuery, take func(api.OutputPiece) error) error {
	pieces := &pieceWriter{rest: q, take: take}
	for {
		pieces.partial, pieces.heard = nil, false
		r := request{method: http.MethodGet, path: outputPath(id, pieces.rest), repeatable: true, sink: pieces}
		_, err := c.exchange(ctx, r)
		switch {
		case pieces.ended:
			return pieces.err
		case err == nil:
			err = pbs.Refusef(pbs.SystemError, "the transfer broke off")
		}
		brokeOff := pieces.heard || (pieces.begun && pbs.AsError(err).Code == pbs.NoServer)
		if !q.Follow || !brokeOff {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(resumePause):
		}
	}
}

func outputPath(id string, q api.OutputQuery) string {
	query := url.Values{}
	setFlag(query, "stderr", q.Stderr)
	setFlag(query, "follow", q.Follow)
	if q.Lines != nil {
		query.Set("lines", strconv.Itoa(*q.Lines))
	} else {
		query.Set("offset", strconv.FormatInt(q.Offset, 10))
		query.Set("run", strconv.FormatInt(q.Run, 10))
	}
	return api.JobPath(id, "output") + "?" + query.Encode()
}

// pieceWriter decodes the lines that are written to it.
type pieceWriter struct {
	take func(api.OutputPiece) error
	// rest asks for what has not come yet.
	rest    api.OutputQuery
	partial []byte
	// begun is set once any answer has had a piece, and heard once the present one has.
	begun, heard bool
	// ended is set once nothing more is to be asked for, and err is then the outcome.
	ended bool
	err   error
}

func (w *pieceWriter) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	for !w.ended {
		line, rest, whole := bytes.Cut(w.partial, []byte("\n"))
		if !whole {
			break
		}
		w.partial = rest
		w.decode(line)
	}
	return len(p), w.err
}

func (w *pieceWriter) decode(line []byte) {
	var piece api.OutputPiece
	switch err := json.Unmarshal(line, &piece); {
	case err != nil:
		w.err = pbs.Refusef(pbs.SystemError, "the server's reply cannot be read: %v", err)
	case piece.Error != nil:
		w.err = piece.Error.Refusal()
	default:
		w.err = w.take(piece)
	}
	w.begun, w.heard, w.ended = true, true, piece.Last || w.err != nil
	if piece.Run != 0 {
		w.rest.Run, w.rest.Offset, w.rest.Lines = piece.Run, piece.Offset+int64(len(piece.Data)), nil
	}
}
