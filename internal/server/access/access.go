// Package access says what a caller may do: their role under a configuration, and their rights over a job. It also
// makes and checks the tokens and tickets that stand for a job's owner. It does no I/O.
package access

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Caller is who makes a request. It is made from the kernel's word, a certificate or a token, never from a request.
type Caller struct {
	User account.User
	Host string
	// IsOwner is set for the user who runs the server, and ByToken for a job's token, which holds no role.
	IsOwner, ByToken bool
	// OnNode is set for a user on a joined node.
	OnNode bool
}

func (c Caller) String() string { return c.User.Name + "@" + c.Host }

// Owns reports whether the caller submitted the job.
func (c Caller) Owns(job *pbs.Job) bool { return c.Is(job.Owner, job.UID) }

// Is tells the caller from an earlier account of the same name. Without a uid, the name alone counts.
func (c Caller) Is(name string, uid *uint32) bool {
	return name == c.User.Name && (uid == nil || *uid == c.User.UID)
}

// Role returns the caller's role at a site.
func (c Caller) Role(site *config.Config) config.Role {
	switch {
	case c.ByToken:
		return config.User
	case c.IsOwner:
		return config.Owner
	case config.Admits(site.Server.Managers, c.User.Name, c.Host):
		return config.Manager
	case config.Admits(site.Server.Operators, c.User.Name, c.Host):
		return config.Operator
	}
	return config.User
}

// RoleFor lets root on a node take that node out of service and back, as its health check does.
func (c Caller) RoleFor(site *config.Config, d *api.Directive) config.Role {
	beyond := func(change api.Change) bool {
		return !strings.EqualFold(change.Name, config.AttrState) && !strings.EqualFold(change.Name, config.AttrNote)
	}
	if c.OnNode && c.User.UID == 0 && d.Kind == api.Node && d.Name == c.Host && !slices.ContainsFunc(d.Changes, beyond) {
		return max(c.Role(site), config.Operator)
	}
	return c.Role(site)
}

// MayControl reports whether the caller may change or end the job.
func (c Caller) MayControl(site *config.Config, job *pbs.Job) bool {
	return c.Owns(job) || c.Role(site) >= config.Operator
}

// SeesAll reports whether the caller may see other users' jobs.
func (c Caller) SeesAll(site *config.Config) bool {
	return site.Server.QueryOtherJobs.Value || c.Role(site) >= config.Operator
}

// SettableHolds returns the holds that the caller may put on or take off a job that they control.
func (c Caller) SettableHolds(site *config.Config) pbs.Holds {
	switch c.Role(site) {
	case config.User:
		return pbs.UserHold
	case config.Operator:
		return pbs.UserHold.With(pbs.OperatorHold)
	default:
		return pbs.UserHold.With(pbs.OperatorHold + pbs.SystemHold)
	}
}

// MayCopyFor keeps a node that has lost a job from delivering its files over those of the job's next run.
func (c Caller) MayCopyFor(job *pbs.Job) bool {
	return job.IsOpen() && len(job.Attempt.Slots) > 0 && (!c.OnNode || job.Attempt.Slots[0].Host == c.Host)
}

// InSlurm returns whose rights the caller has there. Root on another host is nobody special unless the site says so.
func (c Caller) InSlurm(site *config.Config) string {
	if c.User.UID == 0 && c.Role(site) < config.Manager {
		return "nobody"
	}
	return c.User.Name
}

// NotPermitted returns the refusal of a request about another user's job.
func NotPermitted() error { return pbs.Refusef(pbs.Unauthorized, "operation not permitted") }
