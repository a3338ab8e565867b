package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// applicant is how a job comes to a queue.
type applicant struct {
	// user is the job's owner. If it has not been looked up, only the job's own group counts.
	user account.User
	// via lists the routing queues that the job has passed.
	via []*config.Queue
}

func (s *state) destination(name string) (*config.Queue, error) {
	if name == "" {
		if queue := s.config.Queue(s.config.Server.DefaultQueue); queue != nil {
			return queue, nil
		}
		return nil, pbs.Refusef(pbs.NoDefaultQueue, "requested queue not found").WithHint("name a queue with -q; qstat -Q lists them")
	}
	if queue := s.config.Queue(name); queue != nil {
		return queue, nil
	}
	return nil, pbs.Refusef(pbs.UnknownQueue, "requested queue not found").WithHint("there is no queue %q; qstat -Q lists them", name)
}

// enter puts the job into the queue, and on through routing as far as it can go now. It returns the names of the
// queues entered. If it fails, the job is as it was.
func (t *tx) enter(job *pbs.Job, queue *config.Queue, from applicant) (entered []string, findings []translate.Finding, err error) {
	next := *job
	next.Resources = job.Resources.Chosen()
	if err := cmp.Or(t.checkAccess(&next, queue, from), t.checkLimits(&next, queue, from.via), t.checkRoom(&next, queue)); err != nil {
		return nil, nil, err
	}
	next.Queue, next.Enqueued = queue.Name, t.now
	if queue.Type == config.Execution {
		next.Resources = withDefaults(&next, queue.Defaults, t.config.Server.Defaults)
		keepOneNode(&next, job)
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
func (t *tx) route(job *pbs.Job, queue *config.Queue, from applicant) ([]string, []translate.Finding, error) {
	if !queue.Started.Value {
		return nil, nil, nil
	}
	from.via = append(slices.Clip(from.via), queue)
	stays, causes := false, ""
	for _, name := range queue.Destinations {
		name, _ = cutServer(name)
		destination := t.config.Queue(name)
		if destination == nil || slices.Contains(from.via, destination) {
			continue
		}
		entered, findings, err := t.enter(job, destination, from)
		if err == nil {
			return entered, findings, nil
		}
		stays = stays || slices.Contains([]pbs.Code{pbs.QueueDisabled, pbs.QueueFull, pbs.UserQueueFull}, pbs.AsError(err).Code)
		causes += fmt.Sprintf("; %s: %v", name, err)
	}
	if stays {
		return nil, nil, nil
	}
	return nil, nil, pbs.Refuse(pbs.NoRoute).WithHint("no destination of queue %s takes the job%s", queue.Name, causes)
}

func mergeFindings(old, more []translate.Finding) []translate.Finding {
	merged := slices.Clip(old)
	for _, f := range more {
		if !slices.Contains(merged, f) {
			merged = append(merged, f)
		}
	}
	return merged
}

func refuseEntry(code pbs.Code, cause string, job *pbs.Job, queue *config.Queue) error {
	return pbs.Refusef(code, "%s: user %s@%s, queue %s", cause, job.Owner, job.SubmitHost, queue.Name)
}

func (s *state) checkAccess(job *pbs.Job, queue *config.Queue, from applicant) error {
	server := &s.config.Server
	userPasses := !queue.UserACLEnabled.Value || config.Admits(queue.UserACL, job.Owner, job.SubmitHost)
	groupPasses := !queue.GroupACLEnabled.Value || config.Admits(queue.GroupACL, job.Group, job.SubmitHost)
	if queue.ACLGroupSloppy.Or(server.ACLGroupSloppy.Value) {
		groupPasses = groupPasses || slices.ContainsFunc(from.user.Groups, func(g account.Group) bool { return config.Admits(queue.GroupACL, g.Name, job.SubmitHost) })
	}
	if queue.ACLLogicOr.Or(server.ACLLogicOr.Value) && queue.UserACLEnabled.Value && queue.GroupACLEnabled.Value && (userPasses || groupPasses) {
		userPasses, groupPasses = true, true
	}
	disallowed := slices.IndexFunc(queue.DisallowedTypes, func(name string) bool {
		return map[string]bool{
			"batch": !job.Interactive, "interactive": job.Interactive, "rerunable": !job.NoRerun, "nonrerunable": job.NoRerun,
			"fault_tolerant": job.FaultTolerant, "fault_intolerant": !job.FaultTolerant, "job_array": job.ID.Index != pbs.Plain,
		}[name]
	})
	switch {
	case queue.FromRouteOnly.Value && len(from.via) == 0:
		return refuseEntry(pbs.QueueDenied, "queue accepts only routed jobs, no direct submission", job, queue)
	case queue.HostACLEnabled.Value && !config.AdmitsHost(queue.HostACL, job.SubmitHost):
		return refuseEntry(pbs.BadHost, "host ACL rejected the submitting host", job, queue)
	case !groupPasses:
		return refuseEntry(pbs.Unauthorized, "group ACL is not satisfied", job, queue)
	case !userPasses:
		return refuseEntry(pbs.Unauthorized, "user ACL rejected the submitting user", job, queue)
	case disallowed >= 0:
		return refuseEntry(pbs.QueueDenied, "queue does not allow jobs of type "+queue.DisallowedTypes[disallowed], job, queue)
	}
	return nil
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
		return refuseEntry(pbs.QueueDisabled, "queue is disabled", job, queue)
	case exceeds(queue.MaxQueuable, tenancy{queue.Name, ""}):
		return refuseEntry(pbs.QueueFull, "total number of jobs in queue exceeds the queue limit", job, queue)
	case exceeds(queue.MaxUserQueuable, tenancy{queue.Name, job.Owner}):
		return refuseEntry(pbs.UserQueueFull, "total number of current user's jobs exceeds the queue limit", job, queue)
	case exceeds(t.config.Server.MaxUserQueuable, tenancy{"", job.Owner}):
		return refuseEntry(pbs.UserQueueFull, "total number of current user's jobs exceeds the server limit", job, queue)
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
		steered.Resources = withDefaults(&steered, router.Defaults, t.config.Server.Defaults)
	}
	amounts, err := t.amountsOf(&steered, queue)
	if err != nil {
		return resourceRefusal(err)
	}
	check := func(limits pbs.Resources, owner, side string, sign int) error {
		for _, limit := range limits {
			amount, named := amounts[limit.Name]
			bound, bounded := translate.Amount(limit.Name, limit.Value)
			overridden := owner == "server" && queue.Maxima.Get(limit.Name) != ""
			if named && bounded && !overridden && cmp.Compare(amount, bound) == sign {
				return pbs.Refusef(pbs.OverLimit, "cannot satisfy %s %s %s requirement", owner, side, limit.Name).
					WithHint("%sthe %s for %s in queue %s is %s", place(job, limit.Name), side, limit.Name, queue.Name, limit.Value)
			}
		}
		return nil
	}
	if queue.Type == config.Route {
		// The server's maxima are left to the destinations, which may raise them.
		return cmp.Or(check(queue.Maxima, "queue", "max", 1), check(queue.Minima, "queue", "min", -1))
	}
	return cmp.Or(check(queue.Maxima, "queue", "max", 1), check(t.config.Server.Maxima, "server", "max", 1), check(queue.Minima, "queue", "min", -1))
}

// place returns "file:line:column: " for the first of the named resources that comes from a script.
func place(job *pbs.Job, names ...string) string {
	for _, r := range job.Resources {
		if r.Position.Line > 0 && slices.Contains(names, r.Name) {
			return r.Position.String() + ": "
		}
	}
	return ""
}

// layoutWords are the resources that say how many cores a job gets.
var layoutWords = []string{"nodes", "procs", "ncpus", "select", "size"}

func hasLayout(job *pbs.Job) bool {
	return job.Tasks != "" || slices.ContainsFunc(job.Resources, func(r pbs.Resource) bool { return slices.Contains(layoutWords, r.Name) })
}

// nodeCount returns nodect, or nothing for a job that does not count nodes or chunks.
func nodeCount(job *pbs.Job) string {
	for _, name := range []string{"nodes", "select"} {
		if value := job.Resources.Get(name); value != "" {
			if count, ok := translate.Amount(name, value); ok {
				return strconv.FormatInt(count, 10)
			}
		}
	}
	return ""
}

// withDefaults fills in what the job leaves out, from the first list that has it. It passes over a default that
// would clash with the job's own words.
func withDefaults(job *pbs.Job, lists ...pbs.Resources) pbs.Resources {
	filled := *job
	for _, r := range slices.Concat(lists...) {
		isLayout := slices.Contains(layoutWords, r.Name)
		if filled.Resources.Get(r.Name) != "" || (isLayout && hasLayout(&filled)) || r.Name == "nodect" || r.Name == "procct" || r.Name == "neednodes" {
			continue
		}
		before := filled.Resources
		r.Default = true
		filled.Resources = before.With(r)
		if filled.Tasks != "" || filled.Resources.Get("select") != "" {
			if _, _, err := filled.Request(); err != nil {
				filled.Resources = before
			}
		}
	}
	return filled.Resources
}

// checkHonoured refuses a job that asks for an order or for hosts that it would not get. The site's defaults are not
// held against it, nor is a word that it has already been admitted with.
func (t *tx) checkHonoured(job *pbs.Job, queue *config.Queue) error {
	chosen := job.Settings
	chosen.Resources = job.Resources.Chosen()
	request, _, err := t.g.requests.Request(&chosen)
	if err != nil {
		return resourceRefusal(err)
	}
	isMapped := func(name string) bool {
		backend := t.config.Backend(t.config.BackendOf(queue))
		maps := func(pair string) bool { return strings.HasPrefix(pair, name+":") }
		return backend != nil && slices.ContainsFunc(backend.ResourceMap, maps)
	}
	for _, refusal := range request.Refusals(isMapped) {
		if !slices.ContainsFunc(job.Findings, func(f translate.Finding) bool { return f.Subject == refusal.Subject }) {
			return pbs.Refusef(pbs.Unsupported, "%s", refusal)
		}
	}
	return nil
}

// keepOneNode leaves a job that moves to a queue without a default for its cores the one node that Torque goes on
// showing for it.
func keepOneNode(moved, before *pbs.Job) {
	if hasLayout(moved) || before.Resources.Get("nodes") == "" {
		return
	}
	oneNode := translate.Resource{Name: "nodes", Value: "1"}
	if moved.Conventions.BareNodes == translate.BareWholeNodes {
		oneNode.Value = "1:ppn=1"
	}
	moved.Resources = moved.Resources.With(pbs.Resource{Resource: oneNode, Default: true})
}

// checkBackend asks the queue's backend what it would make of the job.
func (t *tx) checkBackend(job *pbs.Job, queue *config.Queue) ([]translate.Finding, error) {
	if err := t.checkHonoured(job, queue); err != nil {
		return nil, err
	}
	spec, findings, err := t.g.specOf(t.state, job, termsOf(t.config, queue))
	if err != nil {
		return nil, resourceRefusal(err)
	}
	backend := t.g.backend(t.config.BackendOf(queue))
	if backend == nil {
		return nil, pbs.Refusef(pbs.Unavailable, "the queue's backend is only now being set up; try again")
	}
	more, err := backend.Check(spec)
	switch {
	case errors.Is(err, backends.ErrTooLarge) && !queue.Started.Value:
		// A stopped queue hands nothing over, and its nodes may be added before it is started.
		more = append(more, translate.Finding{Level: translate.Approximated, Subject: "nodes", Reason: "the job can run only if nodes are added before its queue is started: " + err.Error()})
	case errors.Is(err, backends.ErrNoFit) && t.config.Server.Available.Get("nodect") != "":
		more = append(more, translate.Finding{Level: translate.Approximated, Subject: "nodes", Reason: "the job will wait for more nodes: " + err.Error()})
	case errors.Is(err, backends.ErrNoFit):
		return nil, pbs.Refusef(pbs.OverLimit, "cannot locate feasible nodes (nodes file is empty, all systems are busy, or no nodes have the requested feature)").
			WithHint("%s%v", place(job, layoutWords...), err)
	case err != nil:
		return nil, err
	}
	findings = append(findings, more...)
	if i := slices.IndexFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Refused }); i >= 0 {
		return nil, pbs.Refusef(pbs.Unsupported, "%s", findings[i])
	}
	return slices.DeleteFunc(findings, func(f translate.Finding) bool { return f.Level == translate.Exact }), nil
}
