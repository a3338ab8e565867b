package gateway

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Caller is who makes a request. It comes only from the gateway's CallerBy methods.
type Caller struct {
	user account.User
	host string
	// owner is set for the user who runs the server. limited is set for a job's token, which holds no role.
	owner, limited bool
	// onNode is set for a user on a joined node.
	onNode bool
}

// IsOwner reports whether the caller is the user who runs the server.
func (c Caller) IsOwner() bool { return c.owner }

func (c Caller) String() string { return c.user.Name + "@" + c.host }

// owns reports whether the caller submitted the job.
func (c Caller) owns(job *pbs.Job) bool { return c.is(job.Owner, job.UID) }

// is tells the caller from an earlier account of the same name. Without a uid, the name alone counts.
func (c Caller) is(name string, uid *uint32) bool {
	return name == c.user.Name && (uid == nil || *uid == c.user.UID)
}

// CallerByUID identifies a local user by the id that the kernel gave.
func (g *Gateway) CallerByUID(uid uint32) (Caller, error) {
	if g.opts.OwnerUID != 0 && uid != g.opts.OwnerUID {
		return Caller{}, pbs.Refusef(pbs.Unauthorized, "this is another user's personal cluster")
	}
	user, err := g.opts.Accounts.ByUID(uid)
	if err != nil {
		return Caller{}, pbs.Refusef(pbs.BadUser, "%v", err)
	}
	return Caller{user: user, host: g.opts.Host, owner: uid == g.opts.OwnerUID}, nil
}

// CallerByToken identifies the owner of the job that was given the token, for as long as that attempt is open.
func (g *Gateway) CallerByToken(token string) (Caller, error) {
	text, _, _ := strings.Cut(token, ":")
	id, _, _ := pbs.ParseID(text)
	job := g.published.Load().row(id)
	if job == nil || !job.IsOpen() || !hmac.Equal([]byte(token), []byte(g.token(job))) {
		return Caller{}, pbs.Refusef(pbs.Unauthorized, "the token is not that of a running job")
	}
	user, err := g.opts.Accounts.Submitter(job.Owner, job.UID)
	if err != nil {
		return Caller{}, pbs.Refusef(pbs.BadUser, "%v", err)
	}
	return Caller{user: user, host: job.SubmitHost, limited: true}, nil
}

func (g *Gateway) token(job *pbs.Job) string {
	mac := hmac.New(sha256.New, g.opts.Identity.Secret)
	fmt.Fprintf(mac, "job token %s %d %s", job.ID, job.Tries, job.Cookie)
	return job.ID.String() + ":" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s *state) role(c Caller) config.Role {
	switch {
	case c.limited:
		return config.User
	case c.owner:
		return config.Owner
	case config.Admits(s.config.Server.Managers, c.user.Name, c.host):
		return config.Manager
	case config.Admits(s.config.Server.Operators, c.user.Name, c.host):
		return config.Operator
	}
	return config.User
}

// IsManager reports whether the caller has a manager's rights.
func (g *Gateway) IsManager(c Caller) bool { return g.published.Load().role(c) >= config.Manager }

func (s *state) mayControl(c Caller, job *pbs.Job) bool {
	return c.owns(job) || s.role(c) >= config.Operator
}

func (s *state) seesAll(c Caller) bool {
	return s.config.Server.QueryOtherJobs.Value || s.role(c) >= config.Operator
}

// settableHolds returns the holds that the caller may put on or take off a job that they control.
func (s *state) settableHolds(c Caller) pbs.Holds {
	switch s.role(c) {
	case config.User:
		return pbs.UserHold
	case config.Operator:
		return pbs.UserHold.With(pbs.OperatorHold)
	default:
		return pbs.UserHold.With(pbs.OperatorHold + pbs.SystemHold)
	}
}

func notPermitted() error { return pbs.Refusef(pbs.Unauthorized, "operation not permitted") }
