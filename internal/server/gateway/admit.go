package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/translate"
)

func (s *state) destination(name string) (*config.Queue, error) {
	if name == "" {
		if queue := s.config.Queue(s.config.Server.DefaultQueue); queue != nil {
			return queue, nil
		}
		return nil, pbs.Refusef(pbs.NoDefaultQueue, "requested queue not found").
			WithHint("name a queue with -q; qstat -Q lists them")
	}
	if queue := s.config.Queue(name); queue != nil {
		return queue, nil
	}
	return nil, pbs.Refusef(pbs.UnknownQueue, "requested queue not found").
		WithHint("there is no queue %q; qstat -Q lists them", name)
}

// enter puts the job into the queue, and on through routing as far as it can go now. It returns the names of the
// queues entered. If it fails, the job is as it was.
func (t *tx) enter(job *pbs.Job, queue *config.Queue, from admit.Applicant) (
	entered []string, findings []translate.Finding, err error,
) {
	next := *job
	next.Resources = job.Resources.Chosen()
	if err := cmp.Or(
		admit.CheckAccess(t.config, &next, queue, from),
		t.checkLimits(&next, queue, from.Via),
		t.checkRoom(&next, queue),
	); err != nil {
		return nil, nil, err
	}
	next.Queue, next.Enqueued = queue.Name, t.now
	if queue.Type == config.Execution {
		next.Resources = admit.WithDefaults(&next, queue.Defaults, t.config.Server.Defaults)
		admit.KeepOneNode(&next, job)
		findings, err = t.checkBackend(&next, queue)
	} else {
		entered, findings, err = t.route(&next, queue, from)
	}
	if err != nil {
		return nil, nil, err
	}
	*job = next
	return append([]string{queue.Name}, entered...), findings, nil
}

// route sends a job that is in a routing queue to the first destination that takes it. The job stays if the queue
// is stopped, or if a destination is only closed or full for now.
func (t *tx) route(job *pbs.Job, queue *config.Queue, from admit.Applicant) ([]string, []translate.Finding, error) {
	if !queue.Started.Value {
		return nil, nil, nil
	}
	from.Via = append(slices.Clip(from.Via), queue)
	stays, causes := false, ""
	for _, name := range queue.Destinations {
		name, _ = cutServer(name)
		destination := t.config.Queue(name)
		if destination == nil || slices.Contains(from.Via, destination) {
			continue
		}
		entered, findings, err := t.enter(job, destination, from)
		if err == nil {
			return entered, findings, nil
		}
		stays = stays ||
			slices.Contains([]pbs.Code{pbs.QueueDisabled, pbs.QueueFull, pbs.UserQueueFull}, pbs.AsError(err).Code)
		causes += fmt.Sprintf("; %s: %v", name, err)
	}
	if stays {
		return nil, nil, nil
	}
	why := translate.Finding{Attribute: "queue", Word: queue.Name}
	why.Reason = "no destination of queue " + queue.Name + " takes the job"
	return nil, nil, pbs.Refuse(pbs.NoRoute).WithHint("%s%s", why.Reason, causes).Because(why)
}

func mergeFindings(old, more []translate.Finding) []translate.Finding {
	merged := slices.Clip(old)
	for _, f := range more {
		if !slices.ContainsFunc(merged, f.Same) {
			merged = append(merged, f)
		}
	}
	return merged
}

// checkRoom makes the refusals that time can lift.
func (t *tx) checkRoom(job *pbs.Job, queue *config.Queue) error {
	exceeds := func(limit config.Optional[int], at tenancy) bool {
		n := t.g.index.unfinished[at]
		// A job that is being moved has been counted already, if only on the server.
		if stored := t.row(job.ID); stored == nil || (at.queue != "" && stored.Queue != at.queue) {
			n += unfinished(job)
		}
		return limit.IsSet && n > limit.Value
	}
	switch {
	case !queue.Enabled.Value:
		return admit.RefuseEntry(pbs.QueueDisabled, "queue is disabled", job, queue)
	case exceeds(queue.MaxQueuable, tenancy{queue.Name, ""}):
		return admit.RefuseEntry(pbs.QueueFull, "total number of jobs in queue exceeds the queue limit", job, queue)
	case exceeds(queue.MaxUserQueuable, tenancy{queue.Name, job.Owner}):
		const reason = "total number of current user's jobs exceeds the queue limit"
		return admit.RefuseEntry(pbs.UserQueueFull, reason, job, queue)
	case exceeds(t.config.Server.MaxUserQueuable, tenancy{"", job.Owner}):
		const reason = "total number of current user's jobs exceeds the server limit"
		return admit.RefuseEntry(pbs.UserQueueFull, reason, job, queue)
	}
	return nil
}

// checkLimits compares what the job asks for with the minima and maxima. A resource that it does not name passes,
// unless a routing queue on the way has a default for it.
func (t *tx) checkLimits(job *pbs.Job, queue *config.Queue, via []*config.Queue) error {
	if len(queue.Minima)+len(queue.Maxima)+len(t.config.Server.Maxima) == 0 {
		return nil
	}
	steered := *job
	for _, router := range via {
		steered.Resources = admit.WithDefaults(&steered, router.Defaults, t.config.Server.Defaults)
	}
	amounts, err := t.amountsOf(&steered, queue)
	if err != nil {
		return admit.ResourceRefusal(err)
	}
	return admit.CheckLimits(t.config, job, queue, amounts)
}

// checkHonoured refuses a job that asks for an order or for hosts that it would not get. The site's defaults are not
// held against it, nor is a word that it has already been admitted with.
func (t *tx) checkHonoured(job *pbs.Job, queue *config.Queue) error {
	chosen := job.Settings
	chosen.Resources = job.Resources.Chosen()
	request, _, err := t.g.requests.Request(&chosen)
	if err != nil {
		return admit.ResourceRefusal(err)
	}
	isMapped := func(name string) bool {
		backend := t.config.Backend(t.config.BackendOf(queue))
		maps := func(pair string) bool { return strings.HasPrefix(pair, name+":") }
		return backend != nil && slices.ContainsFunc(backend.ResourceMap, maps)
	}
	for _, refusal := range request.Refusals(isMapped) {
		if !slices.ContainsFunc(job.Findings, func(f translate.Finding) bool { return f.Subject == refusal.Subject }) {
			return pbs.Refusef(pbs.Unsupported, "%s", refusal).Because(refusal)
		}
	}
	return nil
}

// checkBackend asks the queue's backend what it would make of the job.
func (t *tx) checkBackend(job *pbs.Job, queue *config.Queue) ([]translate.Finding, error) {
	if err := t.checkHonoured(job, queue); err != nil {
		return nil, err
	}
	spec, findings, err := t.g.specOf(t.state, job, termsOf(t.config, queue))
	if err != nil {
		return nil, admit.ResourceRefusal(err)
	}
	backend := t.g.backend(t.config.BackendOf(queue))
	if backend == nil {
		return nil, pbs.Refusef(pbs.Unavailable, "the queue's backend is only now being set up; try again")
	}
	more, err := backend.Check(spec)
	switch {
	case errors.Is(err, backends.ErrTooLarge) && !queue.Started.Value:
		// A stopped queue hands nothing over, and its nodes may be added before it is started.
		const outlook = "the job can run only if nodes are added before its queue is started"
		more = append(more, admit.AwaitsNodes(outlook, err))
	case errors.Is(err, backends.ErrNoFit) && t.config.Server.Available.Get("nodect") != "":
		more = append(more, admit.AwaitsNodes("the job will wait for more nodes", err))
	case errors.Is(err, backends.ErrNoFit):
		return nil, admit.RefuseNoFit(job, err)
	case err != nil:
		return nil, err
	}
	findings = append(findings, more...)
	if i := slices.IndexFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Refused }); i >= 0 {
		return nil, pbs.Refusef(pbs.Unsupported, "%s", findings[i]).Because(findings[i])
	}
	return slices.DeleteFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Exact }), nil
}
