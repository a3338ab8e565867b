package admit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/translate"
)

// Destination returns the named queue, or the default one.
func (s *Site) Destination(name string) (*config.Queue, error) {
	if name == "" {
		if queue := s.Config.Queue(s.Config.Server.DefaultQueue); queue != nil {
			return queue, nil
		}
		return nil, pbs.Refusef(pbs.NoDefaultQueue, "requested queue not found").
			WithHint("name a queue with -q; qstat -Q lists them")
	}
	if queue := s.Config.Queue(name); queue != nil {
		return queue, nil
	}
	return nil, pbs.Refusef(pbs.UnknownQueue, "requested queue not found").
		WithHint("there is no queue %q; qstat -Q lists them", name)
}

// Enter puts the job into the queue, and on through routing as far as it can go now. It returns the names of the
// queues entered. If it fails, the job is as it was.
func (s *Site) Enter(job *pbs.Job, queue *config.Queue, from Applicant) (
	entered []string, findings []translate.Finding, err error,
) {
	next := *job
	next.Resources = job.Resources.Chosen()
	if err := cmp.Or(
		checkAccess(s.Config, &next, queue, from),
		s.checkLimits(&next, queue, from.Via),
		s.checkRoom(&next, queue),
	); err != nil {
		return nil, nil, err
	}
	next.Queue, next.Enqueued = queue.Name, s.Now.Unix()
	if queue.Type == config.Execution {
		next.Resources = withDefaults(&next, queue.Defaults, s.Config.Server.Defaults)
		keepOneNode(&next, job)
		s.boundDefaultWalltime(&next)
		findings, err = s.checkBackend(&next, queue)
	} else {
		entered, findings, err = s.Route(&next, queue, from)
	}
	if err != nil {
		return nil, nil, err
	}
	*job = next
	return append([]string{queue.Name}, entered...), findings, nil
}

// Route sends a job that is in a routing queue to the first destination that takes it. The job stays if the queue
// is stopped, or if a destination is only closed or full for now.
func (s *Site) Route(job *pbs.Job, queue *config.Queue, from Applicant) ([]string, []translate.Finding, error) {
	if !queue.Started.Value {
		return nil, nil, nil
	}
	from.Via = append(slices.Clip(from.Via), queue)
	stays, causes := false, ""
	for _, name := range queue.Destinations {
		name, _, _ = strings.Cut(name, "@")
		destination := s.Config.Queue(name)
		if destination == nil || slices.Contains(from.Via, destination) {
			continue
		}
		entered, findings, err := s.Enter(job, destination, from)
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
	why := translate.Finding{Attribute: pbs.AttrQueue, Word: queue.Name}
	why.Reason = "no destination of queue " + queue.Name + " takes the job"
	return nil, nil, pbs.Refuse(pbs.NoRoute).WithHint("%s%s", why.Reason, causes).Because(why)
}

// checkRoom makes the refusals that time can lift.
func (s *Site) checkRoom(job *pbs.Job, queue *config.Queue) error {
	exceeds := func(limit config.Optional[int], queue, user string) bool {
		if s.Load == nil {
			return limit.IsSet && job.Unfinished() > limit.Value
		}
		return limit.IsSet && s.Load(job, queue, user) > limit.Value
	}
	switch {
	case !queue.Enabled.Value:
		return refuseEntry(pbs.QueueDisabled, "queue is disabled", job, queue)
	case exceeds(queue.MaxQueuable, queue.Name, ""):
		return refuseEntry(pbs.QueueFull, "total number of jobs in queue exceeds the queue limit", job, queue)
	case exceeds(queue.MaxUserQueuable, queue.Name, job.Owner):
		const reason = "total number of current user's jobs exceeds the queue limit"
		return refuseEntry(pbs.UserQueueFull, reason, job, queue)
	case exceeds(s.Config.Server.MaxUserQueuable, "", job.Owner):
		const reason = "total number of current user's jobs exceeds the server limit"
		return refuseEntry(pbs.UserQueueFull, reason, job, queue)
	}
	return nil
}

// checkLimits compares what the job asks for with the minima and maxima. A resource that it does not name passes,
// unless a routing queue on the way has a default for it.
func (s *Site) checkLimits(job *pbs.Job, queue *config.Queue, via []*config.Queue) error {
	if len(queue.Minima)+len(queue.Maxima)+len(s.Config.Server.Maxima) == 0 {
		return nil
	}
	steered := *job
	for _, router := range via {
		steered.Resources = withDefaults(&steered, router.Defaults, s.Config.Server.Defaults)
	}
	amounts, err := s.amountsOf(&steered, queue)
	if err != nil {
		return resourceRefusal(err)
	}
	return checkAmounts(s.Config, job, queue, amounts)
}

// checkHonoured refuses a job that asks for an order or for hosts that it would not get. The site's defaults are not
// held against it, nor is a word that it has already been admitted with.
func (s *Site) checkHonoured(job *pbs.Job, queue *config.Queue) error {
	chosen := job.Settings
	chosen.Resources = job.Resources.Chosen()
	request, _, err := s.Requests.Request(&chosen)
	if err != nil {
		return resourceRefusal(err)
	}
	isMapped := func(name string) bool {
		if name == placement.NodeSetResource && s.Backends.Plans(s.Config.BackendOf(queue)) {
			_, known := placement.ReadNodeSet(request.SiteValue(name))
			return known
		}
		backend := s.Config.Backend(s.Config.BackendOf(queue))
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
func (s *Site) checkBackend(job *pbs.Job, queue *config.Queue) ([]translate.Finding, error) {
	if err := cmp.Or(s.checkHonoured(job, queue), s.checkQOS(job), s.checkPartyMaxima(job, queue)); err != nil {
		return nil, err
	}
	spec, findings, err := s.Spec(job, TermsOf(s.Config, job))
	if err != nil {
		return nil, resourceRefusal(err)
	}
	backend := s.Backends[s.Config.BackendOf(queue)]
	if backend == nil {
		return nil, pbs.Refusef(pbs.Unavailable, "the queue's backend is only now being set up; try again")
	}
	more, err := backend.Check(spec)
	switch {
	case errors.Is(err, backends.ErrTooLarge) && !queue.Started.Value:
		// A stopped queue hands nothing over, and its nodes may be added before it is started.
		const outlook = "the job can run only if nodes are added before its queue is started"
		more = append(more, awaitsNodes(outlook, err))
	case errors.Is(err, backends.ErrNoFit) && (spec.WaitsForNodes || s.Config.Server.Available.Get("nodect") != ""):
		more = append(more, awaitsNodes("the job will wait for more nodes", err))
	case errors.Is(err, backends.ErrNoFit):
		return nil, refuseNoFit(job, err)
	case err != nil:
		return nil, err
	}
	findings = append(findings, more...)
	if i := slices.IndexFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Refused }); i >= 0 {
		return nil, pbs.Refusef(pbs.Unsupported, "%s", findings[i]).Because(findings[i])
	}
	return slices.DeleteFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Exact }), nil
}
