package gateway

import "strings"

// narrowestIDColumn is the width to which the narrowest of qstat's tables cuts a job's id.
const narrowestIDColumn = 22

// isOwnID reports whether server, the part of a job's id behind its number, stands for this server. An id that is long
// enough to have been cut by a table needs only the start of the name.
func (g *Gateway) isOwnID(text, server string) bool {
	mayBeCut := len(strings.TrimSpace(text)) >= narrowestIDColumn
	return g.IsLocal(server) || (mayBeCut && strings.HasPrefix(g.opts.Identity.Name, server))
}
