package admit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Applicant is how a job comes to a queue.
type Applicant struct {
	// User is the job's owner. If it has not been looked up, only the job's own group counts.
	User account.User
	// Via lists the routing queues that the job has passed.
	Via []*config.Queue
}

// refuseEntry returns a queue's refusal in Torque's form, which names the user and the queue.
func refuseEntry(code pbs.Code, reason string, job *pbs.Job, queue *config.Queue) error {
	return pbs.Refusef(code, "%s: user %s@%s, queue %s", reason, job.Owner, job.SubmitHost, queue.Name).
		Because(translate.Finding{Attribute: pbs.AttrQueue, Word: queue.Name, Reason: reason})
}

// checkAccess makes the refusals of the queue's access lists and disallowed types.
func checkAccess(c *config.Config, job *pbs.Job, queue *config.Queue, from Applicant) error {
	server := &c.Server
	userPasses := !queue.UserACLEnabled.Value || config.Admits(queue.UserACL, job.Owner, job.SubmitHost)
	groupPasses := !queue.GroupACLEnabled.Value || config.Admits(queue.GroupACL, job.Group, job.SubmitHost)
	if queue.ACLGroupSloppy.Or(server.ACLGroupSloppy.Value) {
		admitted := func(g account.Group) bool { return config.Admits(queue.GroupACL, g.Name, job.SubmitHost) }
		groupPasses = groupPasses || slices.ContainsFunc(from.User.Groups, admitted)
	}
	hasBoth := queue.UserACLEnabled.Value && queue.GroupACLEnabled.Value
	if queue.ACLLogicOr.Or(server.ACLLogicOr.Value) && hasBoth && (userPasses || groupPasses) {
		userPasses, groupPasses = true, true
	}
	disallowed := slices.IndexFunc(queue.DisallowedTypes, func(name string) bool {
		return map[string]bool{
			"batch": !job.Interactive, "interactive": job.Interactive,
			"rerunable": !job.NoRerun, "nonrerunable": job.NoRerun,
			"fault_tolerant": job.FaultTolerant, "fault_intolerant": !job.FaultTolerant,
			"job_array": job.ID.Index != pbs.Plain,
		}[name]
	})
	switch {
	case queue.FromRouteOnly.Value && len(from.Via) == 0:
		return refuseEntry(pbs.QueueDenied, "queue accepts only routed jobs, no direct submission", job, queue)
	case queue.HostACLEnabled.Value && !config.AdmitsHost(queue.HostACL, job.SubmitHost):
		return refuseEntry(pbs.BadHost, "host ACL rejected the submitting host", job, queue)
	case !groupPasses:
		return refuseEntry(pbs.Unauthorized, "group ACL is not satisfied", job, queue)
	case !userPasses:
		return refuseEntry(pbs.Unauthorized, "user ACL rejected the submitting user", job, queue)
	case disallowed >= 0:
		reason := "queue does not allow jobs of type " + queue.DisallowedTypes[disallowed]
		return refuseEntry(pbs.QueueDenied, reason, job, queue)
	}
	return nil
}

// checkAmounts compares a job's amounts, by resource name, with the minima and maxima that hold in the queue.
func checkAmounts(c *config.Config, job *pbs.Job, queue *config.Queue, amounts map[string]int64) error {
	check := func(limits pbs.Resources, owner string, cause translate.Cause) error {
		side, sign := "max", 1
		if cause == translate.BelowMinimum {
			side, sign = "min", -1
		}
		for _, limit := range limits {
			amount, named := amounts[limit.Name]
			bound, bounded := translate.Amount(limit.Name, limit.Value)
			overridden := owner == "server" && queue.Maxima.Get(limit.Name) != ""
			if named && bounded && !overridden && cmp.Compare(amount, bound) == sign {
				why := translate.Finding{
					Cause: cause, Attribute: limit.Attribute(), Position: place(job, limit.Name), Word: queue.Name,
					Reason: fmt.Sprintf("the %s for %s in queue %s is %s", side, limit.Name, queue.Name, limit.Value),
				}
				return pbs.Refusef(pbs.OverLimit, "cannot satisfy %s %s %s requirement", owner, side, limit.Name).
					WithHint("%s%s", prefix(why.Position), why.Reason).Because(why)
			}
		}
		return nil
	}
	ofServer := c.Server.Maxima
	if queue.Type == config.Route {
		// The server's maxima are left to the destinations, which may raise them.
		ofServer = nil
	}
	return cmp.Or(
		check(queue.Maxima, "queue", translate.AboveMaximum),
		check(ofServer, "server", translate.AboveMaximum),
		check(queue.Minima, "queue", translate.BelowMinimum),
	)
}

// refuseNoFit gives Torque's wording to an error that wraps [backends.ErrNoFit].
func refuseNoFit(job *pbs.Job, err error) error {
	why := translate.Finding{Cause: translate.NoFit, Position: place(job, layoutWords...), Reason: err.Error()}
	if misfit, ok := errors.AsType[*backends.FitError](err); ok {
		why.Reason, why.Word = misfit.Reason, misfit.Property
	}
	if why.Word != "" {
		why.Cause = translate.NoSuchProperty
		if !strings.Contains(job.Resources.Get("nodes")+job.Resources.Get("select"), why.Word) {
			why.Position = cmp.Or(place(job, "hostlist", "host", "feature"), why.Position)
		}
	}
	const detail = "cannot locate feasible nodes " +
		"(nodes file is empty, all systems are busy, or no nodes have the requested feature)"
	return pbs.Refusef(pbs.OverLimit, detail).WithHint("%s%v", prefix(why.Position), err).Because(why)
}

// awaitsNodes returns the finding for a job that is let in although it does not fit, for the reason in err.
func awaitsNodes(outlook string, err error) translate.Finding {
	return translate.Finding{
		Level: translate.Approximated, Subject: "nodes", Reason: outlook + ": " + err.Error(),
		Cause: translate.NoFit, Attribute: pbs.ResourcePrefix + "nodes",
	}
}

// place returns the position of the first of the named resources that comes from a script.
func place(job *pbs.Job, names ...string) translate.Position {
	for _, r := range job.Resources {
		if r.Position.Line > 0 && slices.Contains(names, r.Name) {
			return r.Position
		}
	}
	return translate.Position{}
}
