package api

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/translate"
)

// Submissions and job lists are written without encoding/json, whose first look at a type costs a command more than
// the rest of its request. The result decodes to the same values as encoding/json's, which a test checks.

// pieceBytes is how much of a job list is written or read at a time.
const pieceBytes = 64 << 10

// JobFeed is a [JobList] whose jobs are described as they are sent, so that its length costs no memory.
type JobFeed struct {
	Server, Dialect string
	// Jobs ends after an error. A job is valid only until the next one is asked for.
	Jobs iter.Seq2[*Job, error]
}

// WriteTo writes the list as JSON. If a job cannot be described, what was written is not a whole document.
func (f *JobFeed) WriteTo(w io.Writer) (written int64, err error) {
	b := appendString(append([]byte(nil), `{"server":`...), f.Server)
	b = appendString(append(b, `,"dialect":`...), f.Dialect)
	b = append(b, `,"jobs":[`...)
	separator := ""
	for job, err := range f.Jobs {
		if err != nil {
			return written, err
		}
		b, separator = appendJob(append(b, separator...), job), ","
		if len(b) >= pieceBytes {
			n, err := w.Write(b)
			if written += int64(n); err != nil {
				return written, err
			}
			b = b[:0]
		}
	}
	n, err := w.Write(append(b, "]}\n"...))
	return written + int64(n), err
}

func appendJob(b []byte, job *Job) []byte {
	b = appendString(append(b, `{"id":`...), job.ID)
	b = appendText(append(b, `,"name":`...), job.Name)
	b = appendString(append(b, `,"user":`...), job.User)
	b = appendString(append(b, `,"queue":`...), job.Queue)
	b = appendString(append(b, `,"state":`...), job.State)
	if job.CPUTime != "" {
		b = appendString(append(b, `,"cpu_time":`...), job.CPUTime)
	}
	return append(appendList(b, "attributes", job.Attributes, appendAttribute), '}')
}

func appendAttribute(b []byte, a Attribute) []byte {
	b = appendString(append(b, `{"name":`...), a.Name)
	b = appendText(append(b, `,"value":`...), a.Value)
	if a.Time {
		b = append(b, `,"time":true`...)
	}
	b = appendList(b, "members", a.Members, appendString)
	if a.ReadOnly {
		b = append(b, `,"read_only":true`...)
	}
	return append(b, '}')
}

// encode returns the JSON of a request's body.
func encode(body any) ([]byte, error) {
	if s, isSubmission := body.(*Submission); isSubmission {
		return appendSubmission(make([]byte, 0, len(s.Script)+1<<10), s)
	}
	return json.Marshal(body)
}

func appendSubmission(b []byte, s *Submission) ([]byte, error) {
	b = append(b, '{')
	if s.Key != "" {
		b = appendString(appendName(b, "key"), s.Key)
	}
	if s.Script != "" {
		b = appendText(appendName(b, "script"), s.Script)
	}
	b = appendList(b, "command", s.Command, appendText)
	b = appendList(b, "settings", s.Settings, appendSetting)
	b = appendList(b, "environment", s.Environment, appendText)
	if len(s.Findings) > 0 {
		findings, err := json.Marshal(s.Findings)
		if err != nil {
			return nil, err
		}
		b = append(appendName(b, "findings"), findings...)
	}
	return append(b, '}'), nil
}

func appendSetting(b []byte, s Setting) []byte {
	b = appendString(append(b, `{"name":`...), s.Name)
	b = appendText(append(b, `,"value":`...), s.Value)
	if s.Position != (translate.Position{}) {
		b = append(b, `,"position":{`...)
		if s.Position.File != "" {
			b = appendString(appendName(b, "file"), s.Position.File)
		}
		b = appendNonZero(b, "line", s.Position.Line)
		b = append(appendNonZero(b, "column", s.Position.Column), '}')
	}
	return append(b, '}')
}

// appendName starts a member of the object that b ends in.
func appendName(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(appendString(b, name), ':')
}

func appendNonZero(b []byte, name string, n int) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(appendName(b, name), int64(n), 10)
}

// appendList adds a member unless the list is empty.
func appendList[Item any](b []byte, name string, items []Item, appendItem func([]byte, Item) []byte) []byte {
	if len(items) == 0 {
		return b
	}
	b = append(appendName(b, name), '[')
	for _, item := range items {
		b = append(appendItem(b, item), ',')
	}
	b[len(b)-1] = ']'
	return b
}

func appendText(b []byte, t Text) []byte {
	if utf8.ValidString(string(t)) {
		return appendQuoted(b, string(t))
	}
	b = base64.StdEncoding.AppendEncode(append(b, `{"base64":"`...), []byte(t))
	return append(b, `"}`...)
}

func appendString(b []byte, s string) []byte {
	if !utf8.ValidString(s) {
		s = strings.Map(func(r rune) rune { return r }, s) // Each stray byte becomes U+FFFD.
	}
	return appendQuoted(b, s)
}

// appendQuoted takes valid UTF-8. Like encoding/json, it escapes what HTML would read as markup.
func appendQuoted(b []byte, s string) []byte {
	const digits = "0123456789abcdef"
	b = append(b, '"')
	copied := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' && c != '<' && c != '>' && c != '&' {
			continue
		}
		b, copied = append(b, s[copied:i]...), i+1
		if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			b = append(b, '\\', `"\bfnrt`[short])
		} else {
			b = append(b, '\\', 'u', '0', '0', digits[c>>4], digits[c&0xf])
		}
	}
	return append(append(b, s[copied:]...), '"')
}
