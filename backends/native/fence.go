package native

import "github.com/pbsgate/pbsgate/backends"

// SetLead says what to confirm before a node is told anything. It is called before any node is served.
func (b *Backend) SetLead(lead backends.Lead) { b.lead = lead }
