package torque

import (
	"cmp"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

const (
	// After such a silence, a script that may be whole is stored in doubt.
	silence = 5 * time.Second
	// submissionTime bounds all requests of a submission together, since others may be waiting for its job.
	submissionTime = 2 * time.Minute
)

// submission is a job that has its id, and whose script is on its way.
//
// Before 6.1, a client ends it with Commit. Since then nothing marks the end: the script is whole at a chunk that is
// not full. After a full chunk, it is whole only if the client goes on to something else. If the client falls silent or
// goes away instead, or the server dies, the job is stored in [doubt]. Without any chunk there is no job, as in
// Torque: one that did nothing would succeed, and release those that depend on it.
type submission struct {
	*service.Arrival
	request *api.Submission
	script  []byte
	chunks  int
	// endsInCommit is set for the older form.
	endsInCommit bool
	deadline     time.Time
}

func continuesSubmission(kind batch.Kind) bool {
	switch kind {
	case batch.JobScript, batch.JobScript2, batch.ReadyToCommit, batch.Commit, batch.Commit2:
		return true
	default:
		return false
	}
}

// mayBeWhole reports whether the client may have sent all of a job, without having said so.
func (a *submission) mayBeWhole() bool { return !a.endsInCommit && a.chunks > 0 }

// patience is how long the next request may take to begin.
func (a *submission) patience() time.Duration {
	if a.mayBeWhole() {
		return silence
	}
	return batch.RequestTime
}

// queueJob makes every refusal that it can, since libraries do not pass on the text of a later one.
func (s *session) queueJob(q *batch.Request) (dis.Message, error) {
	s.last = ""
	request, err := newSubmission(q, s.Query.State().Config.Server.Dialect)
	if err != nil {
		return nil, err
	}
	arrival, err := s.Announce(s.ctx, s.caller, request)
	if err != nil {
		return nil, err
	}
	s.arriving = &submission{
		Arrival: arrival, request: request, endsInCommit: q.Kind == batch.QueueJob, deadline: time.Now().Add(submissionTime),
	}
	if arrival.Interactive && !s.arriving.endsInCommit {
		err = s.store()
	}
	return q.Naming(arrival.ID), err
}

func (s *session) takeChunk(q *batch.Request) (dis.Message, error) {
	a := s.arriving
	if a == nil {
		return s.takeLateChunk(q)
	}
	if err := a.add(q); err != nil {
		s.abandon()
		return nil, err
	}
	switch {
	case a.endsInCommit:
		return q.Success(), nil
	case len(q.Argument) < batch.ChunkBytes:
		return q.Success(), s.store()
	}
	// The client may take this reply for the last.
	if err := a.Keep(heldInDoubt(a.request), []byte(q.Argument)); err != nil {
		s.abandon()
		return nil, err
	}
	return q.Success(), nil
}

func (a *submission) add(chunk *batch.Request) error {
	switch {
	case chunk.Number != a.chunks || cmp.Or(chunk.Name, a.ID) != a.ID:
		return pbs.Refusef(pbs.InvalidRequest, "chunk %d of the script of %s was due", a.chunks, a.ID)
	case len(a.script)+len(chunk.Argument) > pbs.MaxScriptBytes:
		return pbs.Refusef(pbs.InvalidRequest, "a script may have at most %d bytes", pbs.MaxScriptBytes)
	case time.Now().After(a.deadline):
		return pbs.Refusef(pbs.InvalidRequest, "a submission may take at most %v", submissionTime)
	}
	a.script = append(a.script, chunk.Argument...)
	a.chunks++
	return nil
}

func (s *session) commit(q *batch.Request) (dis.Message, error) {
	switch {
	case s.arriving == nil && s.last != "" && q.Name == s.last:
		// Some builds of 6.1 commit a job that its last chunk has stored.
		return q.Naming(q.Name), nil
	case s.arriving == nil || q.Name != s.arriving.ID || time.Now().After(s.arriving.deadline):
		s.abandon()
		return nil, pbs.Refusef(pbs.InvalidRequest, "no such job is being submitted on this connection")
	case q.Kind == batch.ReadyToCommit:
		return q.Naming(q.Name), nil
	}
	return q.Naming(q.Name), s.store()
}

// store ends the submission, with the job on disk unless there is an error.
func (s *session) store() error {
	a := s.arriving
	s.arriving = nil
	if !a.Interactive {
		// A client that commits an empty script has asked for a job that does nothing.
		a.request.Script = api.Text(cmp.Or(string(text.Clean(a.script)), "\n"))
	}
	if err := a.Submit(a.request); err != nil {
		return err
	}
	s.last = a.ID
	if job, _, err := s.Query.State().Find(a.ID); err == nil {
		s.attend(job)
	}
	return nil
}

// conclude ends a submission whose client has gone on to something else. No reply is due, so its only error is an
// outage.
func (s *session) conclude() error {
	defer s.endTurn()
	id := s.arriving.ID
	if !s.arriving.mayBeWhole() {
		s.abandon()
		return nil
	}
	err := s.store()
	if err != nil {
		s.doubt = nil
		s.Log.Warn().Err(err).Str("job", id).Stringer("by", s.caller).
			Msg("A job was refused after its client had been given the id.")
	}
	if s.isOutage(err) {
		return err
	}
	return nil
}

// abandon drops the submission, if there is one. Its number stays unused.
func (s *session) abandon() {
	if s.arriving != nil {
		s.Log.Info().Str("job", s.arriving.ID).Stringer("by", s.caller).
			Msg("A submission broke off or had no script, and left no job.")
		s.arriving.Drop()
		s.arriving = nil
	}
}
