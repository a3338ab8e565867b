package api

import (
	"bytes"
	"io"
	"iter"

	"github.com/segmentio/encoding/json"
)

// pieceBytes is how much of a job list is written at a time.
const pieceBytes = 64 << 10

// JobFeed is a [JobList] whose jobs are described as they are sent, so that its length costs no memory.
type JobFeed struct {
	Server, Dialect string
	// Jobs ends after an error. A job is valid only until the next one is asked for.
	Jobs iter.Seq2[*Job, error]
}

// WriteTo writes the list as JSON. If a job cannot be described, what was written is not a whole document.
func (f *JobFeed) WriteTo(w io.Writer) (written int64, err error) {
	// The jobs are the last member, so they go just before the end of an empty list.
	const end = "]}"
	empty, err := json.Marshal(JobList{Server: f.Server, Dialect: f.Dialect, Jobs: []Job{}})
	if err != nil {
		return 0, err
	}
	piece := bytes.NewBuffer(bytes.TrimSuffix(empty, []byte(end)))
	encoder := json.NewEncoder(piece)
	encoder.SetAppendNewline(false)
	separator := ""
	for job, err := range f.Jobs {
		if err != nil {
			return written, err
		}
		piece.WriteString(separator)
		separator = ","
		if err := encoder.Encode(job); err != nil {
			return written, err
		}
		if piece.Len() >= pieceBytes {
			n, err := piece.WriteTo(w)
			written += n
			if err != nil {
				return written, err
			}
		}
	}
	piece.WriteString(end + "\n")
	n, err := piece.WriteTo(w)
	return written + n, err
}
