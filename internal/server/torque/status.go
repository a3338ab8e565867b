package torque

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

const (
	// keptBytes is how much of a list is kept while it is counted. Of a longer one, the rest is described a second time.
	keptBytes = 2 << 20
	// pieceBytes is how much of that rest is sent at a time.
	pieceBytes = 64 << 10
	// maxConditions bounds the work for each job.
	maxConditions = 100
)

// listing is a request for jobs.
type listing struct {
	*batch.Request
	query      api.JobQuery
	conditions []condition
	// user is the caller's name.
	user string
}

func (s *session) newListing(q *batch.Request) *listing {
	l := &listing{Request: q, user: s.caller.User.Name}
	l.query.Elements = !strings.HasPrefix(q.Extension, "summarize_arrays")
	if strings.HasSuffix(q.Extension, "C") {
		q.Wanted = []string{pbs.AttrJobName, pbs.AttrJobOwner, pbs.AttrResourcesUsed, pbs.AttrJobState, pbs.AttrQueue}
	}
	l.query.Attributes = slices.Clone(q.Wanted)
	if slices.Contains(q.Wanted, "Walltime") {
		l.query.Attributes = append(l.query.Attributes, pbs.AttrRemaining)
	}
	if len(q.Wanted) == 0 && q.Kind != batch.SelectJobs {
		l.query.Attributes = []string{api.AllAttributes}
	}
	if strings.Contains(q.Extension, "exec_queue_only") {
		site := s.Query.State().Config
		l.conditions = append(l.conditions, func(job *api.Job) bool {
			queue := site.Queue(job.Queue)
			return queue == nil || queue.Type != config.Route
		})
	}
	return l
}

func (s *session) statusOfJobs(q *batch.Request) (dis.Message, error) {
	l := s.newListing(q)
	switch first, _ := utf8.DecodeRuneInString(q.Name); {
	case unicode.IsDigit(first):
		l.query.ID = jobID(q.Name)
	case q.Name == "" || first == '@' || unicode.IsLetter(first):
		l.query.Queue, _, _ = strings.Cut(q.Name, "@")
	default:
		return nil, pbs.Refusef(pbs.InvalidRequest, "name a job or a queue")
	}
	return s.list(l)
}

func (s *session) selectJobs(q *batch.Request) (dis.Message, error) {
	if len(q.Attributes) > maxConditions {
		return nil, pbs.Refusef(pbs.InvalidRequest, "a selection may have at most %d conditions", maxConditions)
	}
	l := s.newListing(q)
	for _, a := range q.Attributes {
		if err := l.require(a); err != nil {
			return nil, err
		}
	}
	if l.query.Queue != "" && s.Query.State().Config.Queue(l.query.Queue) == nil {
		return nil, &pbs.Error{Code: pbs.UnknownQueue, Subject: attrDestination}
	}
	return s.list(l)
}

// locate names this door for any job that the server has, since a command goes on to connect to the name.
func (s *session) locate(q *batch.Request) (dis.Message, error) {
	if q.Name == "" {
		return nil, pbs.Refusef(pbs.InvalidRequest, "no job is named")
	}
	_, err := s.Jobs(s.ctx, s.caller, api.JobQuery{ID: jobID(q.Name)})
	if err != nil && pbs.AsError(err).Code != pbs.Unauthorized {
		return nil, err
	}
	return q.Naming(s.address), nil
}

// list answers with any number of jobs in bounded memory, although the reply must begin with their count.
func (s *session) list(l *listing) (dis.Message, error) {
	feed, err := s.Jobs(s.ctx, s.caller, l.query)
	if err != nil {
		return nil, err
	}
	var piece dis.Message
	// chosen has an entry for each job of the feed, of which piece covers the first kept.
	var chosen []bool
	count, kept := 0, 0
	for job, err := range feed.Jobs {
		if err != nil {
			return nil, err
		}
		passes := !slices.ContainsFunc(l.conditions, func(holds condition) bool { return !holds(job) })
		chosen = append(chosen, passes)
		if passes {
			count++
		}
		if len(piece) < keptBytes {
			kept++
			if passes {
				l.add(&piece, job)
			}
		}
	}
	piece = append(l.List(count), piece...)
	if kept == len(chosen) {
		return piece, nil
	}
	clear(chosen[:kept])
	return s.listRest(l, feed, chosen, piece)
}

// listRest goes through the feed again, which is of one moment and so has the same jobs.
func (s *session) listRest(l *listing, feed *api.JobFeed, chosen []bool, piece dis.Message) (dis.Message, error) {
	for job, err := range feed.Jobs {
		if err != nil || len(chosen) == 0 {
			return nil, errHangUp
		}
		if chosen[0] {
			l.add(&piece, job)
		}
		chosen = chosen[1:]
		if len(piece) >= pieceBytes {
			if s.send(piece) != nil || s.caller.Turn.Resume(s.ctx) != nil {
				return nil, errHangUp
			}
			piece = piece[:0]
		}
	}
	return piece, nil
}

func (l *listing) add(m *dis.Message, job *api.Job) {
	if l.Kind == batch.SelectJobs {
		m.Text(job.ID)
		return
	}
	attributes := pick(job.Attributes, l.Wanted)
	if job.User != l.user {
		// Torque's commands print values as they come.
		for i, a := range attributes {
			attributes[i].Value = api.Text(text.Printable(string(a.Value)))
		}
	}
	batch.AddObject(m, batch.JobObject, job.ID, attributes)
}

// pick returns the wanted attributes in the order of asking, each once. A name stands also for its resources.
func pick(all api.Attributes, wanted []string) (picked api.Attributes) {
	if len(wanted) == 0 {
		return all
	}
	taken := make([]bool, len(all))
	for _, name := range wanted {
		for i, a := range all {
			if rest, found := strings.CutPrefix(a.Name, name); found && !taken[i] && (rest == "" || rest[0] == '.') {
				taken[i] = true
				picked = append(picked, a)
			}
		}
	}
	return picked
}
