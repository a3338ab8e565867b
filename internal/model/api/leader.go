package api

// LeaderPath is the route on which each of several servers says which of them leads. It needs no credential.
const LeaderPath = "/v1/leader"

// LeaderHeader marks the 503 of a server that does not lead, and has done nothing. Its value is the leader's address,
// or empty.
const LeaderHeader = "Pbsgate-Leader"

// Leadership answers GET /v1/leader.
type Leadership struct {
	// Term rises with each change of leader. It is zero for a single server.
	Term uint64 `json:"term"`
	// Leader is one of Addresses, or empty while none is known.
	Leader string `json:"leader"`
	// Addresses are those of all servers' TLS ports.
	Addresses []string `json:"addresses"`
}

// Several reports whether there is a server that could take over.
func (l Leadership) Several() bool { return len(l.Addresses) > 1 }
