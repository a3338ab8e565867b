package pbs

import (
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

// narrowestIDColumn is the width to which the narrowest of qstat's tables cuts a job's id.
const narrowestIDColumn = 22

// Here is a server's own name, and that of its machine.
type Here struct {
	Name, Host string
	// Joined is set for a server that has joined others. A node that takes itself to be on the server's machine may then
	// be on another's.
	Joined bool
}

// IsLocal reports whether name stands for this server.
func (h Here) IsLocal(name string) bool {
	return name == "" || name == "localhost" || translate.SameHost(name, h.Name) || translate.SameHost(name, h.Host)
}

// Owns reports whether both servers of an id such as "7.head@head:15001" are this one. server is the part behind the
// number. An id that is long enough to have been cut by a table needs only the start of the name.
func (h Here) Owns(id, server string) bool {
	id = strings.TrimSpace(id)
	_, at, _ := strings.Cut(id, "@")
	host, _, _ := strings.Cut(at, ":")
	isCut := len(id) >= narrowestIDColumn && strings.HasPrefix(h.Name, server)
	return (h.isNamed(server) || isCut) && h.isNamed(host)
}

// isNamed allows for Torque's commands, which complete a job's number with the name by which they reach the server.
func (h Here) isNamed(name string) bool {
	return h.IsLocal(name) || name == "127.0.0.1" || name == "localhost.localdomain"
}
