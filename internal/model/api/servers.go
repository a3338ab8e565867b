package api

// ServersPath is the route of the servers that hold a cluster's state.
const ServersPath = "/v1/servers"

// ServerState is a server's part in its group.
type ServerState string

// The states. A joining server is catching up, and does not count towards a majority yet.
const (
	Leading     ServerState = "leader"
	StandingBy  ServerState = "standby"
	Joining     ServerState = "joining"
	Unreachable ServerState = "unreachable"
)

// Servers answers GET /v1/servers. A single server leads in term zero.
type Servers struct {
	Term    uint64         `json:"term"`
	Leader  string         `json:"leader"`
	Servers []ServerStatus `json:"servers"`
}

// IsGroup reports whether the state is replicated. It may be so with one server left.
func (s *Servers) IsGroup() bool { return s.Term > 0 }

// Spare returns how many more servers may fail before the rest are no majority.
func (s *Servers) Spare() int {
	var voters, live int
	for _, server := range s.Servers {
		if server.Votes {
			voters++
			if server.State != Unreachable {
				live++
			}
		}
	}
	return max(live-(voters/2+1), 0)
}

// ServerStatus is one server, as the leader sees it.
type ServerStatus struct {
	Name string `json:"name"`
	// Host is the name of its machine.
	Host    string      `json:"host"`
	Address string      `json:"address"`
	State   ServerState `json:"state"`
	// Votes is set once it counts towards a majority.
	Votes bool `json:"votes"`
	// Lag counts the changes that it has yet to apply.
	Lag     uint64 `json:"lag"`
	Version string `json:"version"`
	Trouble string `json:"trouble,omitempty"`
	// Differences says how its machine is unlike the leader's, if a check was asked for.
	Differences []string `json:"differences,omitempty"`
}

// Enlistment is the body of POST /v1/servers, with which a server that has joined asks for its copy of the state.
type Enlistment struct {
	Address string `json:"address"`
}
