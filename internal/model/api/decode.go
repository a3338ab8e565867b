package api

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// decode reads a reply. The two replies that commands wait for most are read directly if they are laid out as this
// server writes them, with strings that are parts of body. Any other layout or reply goes to encoding/json.
func decode[Reply any](body string) (*Reply, error) {
	var reply Reply
	s := scanner{rest: body}
	switch known := any(&reply).(type) {
	case *JobList:
		*known = s.jobList()
	case *Submitted:
		*known = s.submitted()
	default:
		s.lost = true
	}
	if !s.lost && strings.Trim(s.rest, "\n") == "" {
		return &reply, nil
	}
	reply = *new(Reply)
	return &reply, json.Unmarshal([]byte(body), &reply)
}

// scanner reads JSON of one exact layout. Once it is lost, nothing that it has returned counts.
type scanner struct {
	rest string
	lost bool
}

func (s *scanner) submitted() Submitted {
	reply := Submitted{ID: s.after(`{"id":`).string()}
	s.after("}")
	return reply
}

func (s *scanner) jobList() JobList {
	list := JobList{Server: s.after(`{"server":`).string(), Dialect: s.after(`,"dialect":`).string()}
	list.Jobs = make([]Job, 0, strings.Count(s.rest, `{"id":`))
	var attributes Attributes
	for more := !s.after(`,"jobs":[`).skip("]"); more; more = s.more() {
		// The last job's attributes tell how much room this one's need.
		job := s.job(len(attributes))
		list.Jobs, attributes = append(list.Jobs, job), job.Attributes
	}
	s.after("}")
	return list
}

func (s *scanner) job(room int) (job Job) {
	job.ID = s.after(`{"id":`).string()
	job.Name = s.after(`,"name":`).text()
	job.User = s.after(`,"user":`).string()
	job.Queue = s.after(`,"queue":`).string()
	job.State = s.after(`,"state":`).string()
	if s.skip(`,"cpu_time":`) {
		job.CPUTime = s.string()
	}
	if s.skip(`,"attributes":[`) {
		job.Attributes = make(Attributes, 0, room)
		for more := true; more; more = s.more() {
			a := Attribute{Name: s.after(`{"name":`).string(), Value: s.after(`,"value":`).text(), Time: s.skip(`,"time":true`)}
			job.Attributes = append(job.Attributes, a)
			s.after("}")
		}
	}
	s.after("}")
	return job
}

// skip passes over literal, if that comes next.
func (s *scanner) skip(literal string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, literal)
	return found
}

// after passes over literal, which must come next.
func (s *scanner) after(literal string) *scanner {
	if !s.skip(literal) {
		s.rest, s.lost = "", true
	}
	return s
}

// more passes over what follows an item of a list, and reports whether another item comes.
func (s *scanner) more() bool {
	if s.skip(",") {
		return true
	}
	s.after("]")
	return false
}

func (s *scanner) text() Text {
	if !s.skip(`{"base64":`) {
		return Text(s.string())
	}
	decoded, err := base64.StdEncoding.DecodeString(s.string())
	s.after("}")
	s.lost = s.lost || err != nil
	return Text(decoded)
}

func (s *scanner) string() string {
	quoted, plain := s.rest, true
	s.after(`"`)
	for i := 0; i < len(s.rest); i++ {
		switch c := s.rest[i]; {
		case c == '"':
			quoted, s.rest = quoted[:i+2], s.rest[i+1:]
			if plain {
				return quoted[1 : i+1]
			}
			return s.unquote(quoted)
		case c == '\\':
			i++
			plain = false
		case c < ' ' || c > '~':
			plain = false
		}
	}
	s.lost = true
	return ""
}

func (s *scanner) unquote(quoted string) (text string) {
	if json.Unmarshal([]byte(quoted), &text) != nil {
		s.lost = true
	}
	return text
}
