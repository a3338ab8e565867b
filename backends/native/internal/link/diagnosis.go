package link

import "github.com/pbsgate/pbsgate/internal/model/api"

// Diagnosis is a node's answer on a stream that was opened with Diagnose.
type Diagnosis struct {
	// Daemon's fields go by their names in the API, which do not change either.
	Daemon api.NodeDaemon `cbor:"1,keyasint"`
	Held   []Report       `cbor:"2,keyasint"`
}
