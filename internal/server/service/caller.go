package service

import (
	"context"
	"crypto/x509"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
)

// Audience is who a request is for.
type Audience int

const (
	// Users are known by the kernel on the socket, by a joined host's word, or by a job's token.
	Users Audience = iota
	// Daemons are joined hosts, speaking for themselves.
	Daemons
	// UsersOrDaemons takes both.
	UsersOrDaemons
	// Anyone leaves the check to the request's own rule.
	Anyone
)

// Proof is what a front door has learnt of a request's sender.
type Proof struct {
	Conn *guard.Conn
	// Certificate is set only if TLS has verified it.
	Certificate *x509.Certificate
	// Vouched is the UID:NAME for whom the holder of the certificate asks, if not for itself.
	Vouched string
	Token   string
}

// Caller is who makes one request, and what that request holds of the server.
type Caller struct {
	// One of these two is set, as the audience allows.
	access.Caller
	Daemon *hosts.Peer
	// Trusted, for a request from a joined host, ends when that host is revoked. The front door then hangs up.
	Trusted context.Context
	// Turn is set for a user's request.
	Turn *guard.Turn
}

// Identify fills in c. A request that lasts calls it again, since a job's token dies with the attempt.
func (s *Service) Identify(c *Caller, proof Proof, allowed Audience) (err error) {
	if allowed == Anyone {
		return nil
	}
	switch uid, local := proof.Conn.PeerUID(); {
	case local:
		c.Caller, err = s.callerByUID(uid)
	case proof.Certificate != nil:
		err = s.identifyByHost(c, proof)
	default:
		c.Caller, err = s.callerByToken(proof.Token)
	}
	switch {
	case err == nil && allowed == Users && c.Daemon != nil:
		return pbs.Refusef(pbs.Unauthorized, "a host must say for which of its users it asks")
	case err == nil && allowed == Daemons && c.Daemon == nil:
		return pbs.Refusef(pbs.Unauthorized, "only a joined host's daemon may do that")
	}
	return err
}

func (s *Service) identifyByHost(c *Caller, proof Proof) error {
	peer, err := s.Hosts.Identify(proof.Certificate)
	if err != nil {
		return err
	}
	c.Trusted = peer.Trusted
	if proof.Vouched == "" {
		c.Daemon = peer
		return nil
	}
	number, name, _ := strings.Cut(proof.Vouched, ":")
	uid, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return pbs.Refusef(pbs.InvalidRequest, "%s is not UID:NAME", api.UserHeader)
	}
	c.Caller, err = s.callerByHost(peer, uint32(uid), name)
	return err
}

// TakeTurn counts a known caller's request against their share of the server, and waits until that has room.
// Call [Caller.EndTurn] when the answer is sent.
func (s *Service) TakeTurn(ctx context.Context, c *Caller, conn *guard.Conn, lane guard.Lane) (err error) {
	if c.Daemon != nil {
		return conn.CountAgainst(guard.Host(c.Daemon.Name))
	}
	if err := conn.CountAgainst(guard.User(c.User.UID)); err != nil {
		return err
	}
	c.Turn, err = s.turns.Take(ctx, c.User.UID, lane)
	return err
}

// EndTurn gives back what the request holds, if anything.
func (c *Caller) EndTurn() {
	if c.Turn != nil {
		c.Turn.End()
	}
}

func (c *Caller) needOwner() error {
	if !c.IsOwner {
		return pbs.Refusef(pbs.Unauthorized, "only the user who runs the server may do that, on the server's host")
	}
	return nil
}

func (s *Service) isManager(c *Caller) bool { return c.Role(s.Query.State().Config) >= config.Manager }
