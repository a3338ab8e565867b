package httpapi

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// audience is who a route is for.
type audience int

const (
	// users are known by the kernel on the socket, by a joined host's word, or by a job's token.
	users audience = iota
	// daemons are joined hosts, speaking for themselves.
	daemons
	usersOrDaemons
	// anyone leaves the check to the route.
	anyone
)

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// identify sets who makes the request: r.caller for a user, or r.daemon for a host.
func (s *service) identify(r *request, allowed audience) (err error) {
	if allowed == anyone {
		return nil
	}
	switch uid, local := r.conn().PeerUID(); {
	case local:
		r.caller, err = s.Gateway.CallerByUID(uid)
	case r.TLS != nil && len(r.TLS.VerifiedChains) > 0:
		err = s.identifyByHost(r)
	default:
		r.caller, err = s.Gateway.CallerByToken(bearer(r.Request))
	}
	switch {
	case err == nil && allowed == users && r.daemon != nil:
		return pbs.Refusef(pbs.Unauthorized, "a host must say for which of its users it asks")
	case err == nil && allowed == daemons && r.daemon == nil:
		return pbs.Refusef(pbs.Unauthorized, "only a joined host's daemon may do that")
	}
	return err
}

func (s *service) identifyByHost(r *request) error {
	peer, err := s.Hosts.Identify(r.TLS.VerifiedChains[0][0])
	if err != nil {
		return err
	}
	r.trusted = peer.Trusted
	vouched := r.Header.Get(api.UserHeader)
	if vouched == "" {
		r.daemon = peer
		return nil
	}
	number, name, _ := strings.Cut(vouched, ":")
	uid, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return pbs.Refusef(pbs.InvalidRequest, "%s is not UID:NAME", api.UserHeader)
	}
	r.caller, err = s.Gateway.CallerByHost(peer.Name, peer.Role, uint32(uid), name)
	return err
}
