package api

// TorquePath is the route on which a joined host relays a connection of Torque's batch protocol, and on which a host's
// daemon says whether it takes such connections.
const TorquePath = "/v1/torque"

// TorqueDoor is where programs that are linked to libtorque reach a host's daemon. It answers GET /v1/torque.
type TorqueDoor struct {
	// Port is zero while the site has not opened the door.
	Port int `json:"port"`
	// Socket is the path at which the library looks for trqauthd.
	Socket string `json:"socket"`
	Server string `json:"server"`
	// Problem says why the daemon does not have the port or the socket.
	Problem string `json:"problem,omitempty"`
}

// TorqueRelay is the body of POST /v1/torque.
type TorqueRelay struct {
	// Address is the HOST or HOST:PORT by which the client would reach the door again.
	Address string `json:"address"`
}
