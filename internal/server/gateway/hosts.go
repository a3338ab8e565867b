package gateway

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const defaultCertificateSeconds = 90 * 24 * 60 * 60

// CallerByHost identifies a user for whom a joined host vouches. The name and id must both be the server's too.
func (g *Gateway) CallerByHost(host string, role api.HostRole, uid uint32, name string) (Caller, error) {
	server := &g.published.Load().config.Server
	if server.HostACLEnabled.Value && role == api.SubmitHost && !config.AdmitsHost(server.HostACL, host) {
		return Caller{}, pbs.Refusef(pbs.BadHost, "the server's acl_hosts does not admit %s", host)
	}
	c, err := g.CallerByUID(uid)
	if err == nil && c.user.Name != name {
		return Caller{}, pbs.Refusef(pbs.BadUser, "uid %d is %s on %s and %s on the server; they must agree", uid, name, host,
			c.user.Name)
	}
	c.host, c.owner, c.onNode = host, false, role == api.NodeHost
	return c, err
}

// UID returns the caller's user id.
func (c Caller) UID() uint32 { return c.user.UID }

// MayCopyFor keeps a node that has lost a job from delivering its files over those of the job's next run.
func (c Caller) MayCopyFor(job *pbs.Job) bool {
	return job.IsOpen() && len(job.Attempt.Slots) > 0 && (!c.onNode || job.Attempt.Slots[0].Host == c.host)
}

// checkSubmitHost lets a joined node submit unless the site has said otherwise.
func (s *state) checkSubmitHost(c Caller) error {
	server := &s.config.Server
	if c.onNode && !server.AllowNodeSubmit.Or(true) && !config.AdmitsHost(server.SubmitHosts, c.host) {
		return pbs.Refusef(pbs.BadHost, "%s is a node, allow_node_submit is False, and submit_hosts does not name it", c.host)
	}
	return nil
}

// roleFor lets root on a node take that node out of service and back, as its health check does.
func (s *state) roleFor(c Caller, d *api.Directive) config.Role {
	beyond := func(change api.Change) bool {
		return !strings.EqualFold(change.Name, "state") && !strings.EqualFold(change.Name, "note")
	}
	if c.onNode && c.user.UID == 0 && d.Kind == api.Node && d.Name == c.host && !slices.ContainsFunc(d.Changes, beyond) {
		return max(s.role(c), config.Operator)
	}
	return s.role(c)
}

// EnsureNode configures a node that is joining, unless the site has already.
func (g *Gateway) EnsureNode(name string, cores int) error {
	if g.published.Load().config.Node(name) != nil {
		return nil
	}
	owner, err := g.CallerByUID(g.opts.OwnerUID)
	if err == nil {
		np := api.Change{Name: "np", Operator: "=", Value: strconv.Itoa(cores)}
		_, err = g.Configure(owner,
			&api.Directive{Command: api.Create, Kind: api.Node, Name: name, Changes: []api.Change{np}})
	}
	return err
}

// CertificateLifetime returns how long a host's certificate holds.
func (g *Gateway) CertificateLifetime() time.Duration {
	return time.Duration(g.published.Load().config.Server.CertificateLifetime.Or(defaultCertificateSeconds)) * time.Second
}
