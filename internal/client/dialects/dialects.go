// Package dialects holds the table of front ends, which read the requests of batch systems other than PBS. Each is a
// package below this one. [Prepare] reads a request in whatever dialect it is written.
package dialects

import (
	"github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/submit"
)

// All returns the front ends.
func All() []submit.FrontEnd {
	return []submit.FrontEnd{
		gridengine.FrontEnd(),
	}
}

// Prepare reads a command line of the dialect's qsub or bsub, and the script that it names. A dialect without a
// command has Torque's qsub. The error is a [*submit.Error].
func Prepare(in submit.Invocation, dialect string) ([]*submit.Job, error) {
	for _, f := range All() {
		if f.Name == dialect && f.Prepare != nil {
			return f.Prepare(in)
		}
	}
	job, err := submit.Prepare(in)
	return []*submit.Job{job}, err
}
