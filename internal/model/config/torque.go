package config

import (
	"cmp"
	"math"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// The attributes of the door for programs that are linked to libtorque.
const (
	AttrTorquePort   = "torque_port"
	AttrTorqueSocket = "torque_socket"
)

// defaultTorqueSocket is where libtorque looks for trqauthd, unless it was built with another folder.
const defaultTorqueSocket = "/tmp/trqauthd-unix"

func torqueRows() []row[Server] {
	return []row[Server]{
		bounded(AttrTorquePort, func(s *Server) *Optional[int] { return &s.TorquePort }, 0, math.MaxUint16).by(Owner),
		word(AttrTorqueSocket, func(s *Server) *string { return &s.TorqueSocket }, absolutePath).by(Owner),
	}
}

// TorqueDoor returns where each host of the named server is to serve such programs.
func (s *Server) TorqueDoor(name string) api.TorqueDoor {
	return api.TorqueDoor{Port: s.TorquePort.Value, Socket: cmp.Or(s.TorqueSocket, defaultTorqueSocket), Server: name}
}
