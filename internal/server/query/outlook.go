package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// Outlook says what one job asks, why it waits and when it may start. An array's number alone names the array.
func (r *Reader) Outlook(c access.Caller, text string) (*api.Outlook, error) {
	s := r.survey()
	job, _, err := s.Find(text)
	if id, _, unreadable := s.ParseID(text); job == nil && unreadable == nil && id.Index == pbs.Plain {
		job = s.Row(id.Array())
	}
	switch {
	case job == nil:
		return nil, err
	case !c.SeesAll(s.Config) && !c.Owns(job):
		return nil, access.NotPermitted()
	}
	out := s.particularsOf(job)
	if job.Array != nil {
		out.Tally = &api.Tally{Total: job.Array.Tally.Total, Running: job.Array.Running, Ended: job.Array.Tally.Ended()}
		job = nextElement(s.State, job)
		next := s.standing(job)
		out.Job.Section = next.Section
		out.Job.Priority = next.Priority
		out.Job.Forecast = next.Forecast
		out.Job.Waits = next.Waits
	}
	if out.Job.Section == api.Idle || out.Job.Section == api.Blocked {
		s.explain(job, out)
	}
	return out, nil
}

// particularsOf returns the part of an outlook that is about the job alone.
func (s *survey) particularsOf(job *pbs.Job) *api.Outlook {
	out := &api.Outlook{
		Time: s.now.Unix(), Job: s.standing(job), StartCount: job.Starts, Comment: api.Text(job.Comment),
		Asks: chunksOf(job),
	}
	for _, asked := range job.Resources {
		out.Resources = append(out.Resources, attribute(asked.Name, asked.Value))
	}
	if job.Attempt != nil {
		out.Handle = job.Attempt.Handle
	}
	return out
}

// nextElement returns what speaks for an array: an element that waits at a backend, the pending ones, one that waits
// in the gateway, or one that runs.
func nextElement(s *snapshot.State, record *pbs.Job) *pbs.Job {
	var held, running *pbs.Job
	for element := range s.ElementRows(record.ID.Seq) {
		switch {
		case element.Completed != 0:
		case !element.IsOpen():
			held = cmp.Or(held, element)
		case element.Attempt.Phase == backends.Waiting:
			return element
		default:
			running = element
		}
	}
	if len(record.Array.Pending) > 0 {
		return record
	}
	return cmp.Or(held, running, record)
}

func (s *survey) explain(job *pbs.Job, out *api.Outlook) {
	for _, o := range obstacles(s.State, job) {
		out.Advice = append(out.Advice, api.Text(o.advice))
	}
	if len(out.Advice) > 0 || !job.IsOpen() {
		return
	}
	outlook := s.reader.outlookOf(job)
	applyOutlook(&out.Job, outlook)
	out.Advice = api.Convert[api.Text](outlook.Advice)
	for _, offer := range outlook.Offers {
		out.Offers = append(out.Offers,
			api.Offer{Obstacle: api.Text(offer.Obstacle), Hosts: offer.Hosts, FreeCores: offer.FreeCores})
	}
}

func chunksOf(job *pbs.Job) []api.Chunk {
	request, _, _ := job.Request() // It was read when the job was admitted.
	chunks := make([]api.Chunk, len(request.Groups))
	for i, group := range request.Groups {
		chunks[i] = api.Chunk{
			Count: group.Count, Cores: group.Cores, GPUs: group.GPUs, Memory: request.ChunkMemory(group),
			Features: api.Convert[api.Text](group.Features), WholeHost: group.WholeHost || request.Exclusive,
		}
		if group.Host != "" {
			chunks[i].Features = append(chunks[i].Features, api.Text(group.Host))
		}
	}
	return chunks
}

// Openings says what a job could have now, on the backend of the queue. It stands in the caller for no user, the user's
// first group for no group, the default queue for no queue, and their default QOS for none.
func (r *Reader) Openings(c access.Caller, who api.Credentials, features []string) (*api.Openings, error) {
	s, user := r.State(), c.User
	if who.Queue != "" && s.Config.Queue(who.Queue) == nil {
		return nil, pbs.Refuse(pbs.UnknownQueue)
	}
	if who.User != "" && who.User != user.Name {
		var err error
		user, err = r.Accounts.ByName(who.User)
		if err != nil {
			return nil, pbs.Refusef(pbs.BadUser, "%v", err)
		}
	}
	who.User = user.Name
	who.Group = cmp.Or(who.Group, user.Groups[0].Name)
	who.Queue = cmp.Or(who.Queue, s.Config.Server.DefaultQueue)
	fallback, allowed := s.Config.QOSAccess(backends.Credentials(who))
	switch {
	case who.QOS == "":
		who.QOS = fallback
	case !s.Config.HasQOS(who.QOS):
		return nil, pbs.Refusef(pbs.InvalidRequest, "there is no QOS %s", who.QOS)
	case !slices.Contains(allowed, who.QOS):
		return nil, pbs.Refusef(pbs.Unauthorized, "QOS %s is not open to %s in queue %s", who.QOS, who.User, who.Queue)
	}
	out := &api.Openings{Time: r.Now().Unix(), User: who.User, Group: who.Group, Openings: []api.Opening{}}
	for _, opening := range r.openings(s, backends.Credentials(who), features) {
		if opening.Duration > 0 && opening.Duration < time.Second {
			continue // In whole seconds, it would pass for one without a limit.
		}
		hosts := make([]api.HostShare, len(opening.Hosts))
		for i, vacancy := range opening.Hosts {
			hosts[i] = api.HostShare(vacancy)
		}
		out.Openings = append(out.Openings, api.Opening{Duration: int64(opening.Duration.Seconds()), Hosts: hosts})
	}
	return out, nil
}

// openings goes by the server's default backend for a routing queue, or for none.
func (r *Reader) openings(s *snapshot.State, who backends.Credentials, features []string) []backends.Opening {
	queue := cmp.Or(s.Config.Queue(who.Queue), &config.Queue{})
	switch backend := r.Backends()[s.Config.BackendOf(queue)].(type) {
	case backends.Shared:
		return backend.Openings(queue.Partition, features)
	case backends.Planner:
		return backend.Openings(who, features)
	}
	return nil
}
