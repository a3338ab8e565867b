// Package dialects holds the table of front ends, which read the requests of batch systems other than PBS. Each is a
// package below this one. [Prepare] reads a request in whatever dialect it is written.
package dialects

import (
	"github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/dialects/htcondor"
	"github.com/pbsgate/pbsgate/internal/client/dialects/loadleveler"
	"github.com/pbsgate/pbsgate/internal/client/dialects/lsf"
	"github.com/pbsgate/pbsgate/internal/client/dialects/nqs"
	"github.com/pbsgate/pbsgate/internal/client/dialects/slurm"
	"github.com/pbsgate/pbsgate/internal/client/submit"
)

// All returns the front ends.
func All() []submit.FrontEnd {
	return []submit.FrontEnd{
		gridengine.FrontEnd(),
		lsf.FrontEnd(),
		slurm.FrontEnd(),
		loadleveler.FrontEnd(),
		nqs.FrontEnd(),
		htcondor.FrontEnd(),
	}
}

// ForQsub returns what Torque's qsub chooses from, for a user or a site with that dialect. Naming a system that has
// no command of its own is the way to have its header read beside #PBS lines.
func ForQsub(dialect string) submit.Choice {
	f, found := Find(dialect)
	return submit.Choice{FrontEnds: All(), Preferred: dialect, Insist: found && f.Prepare == nil}
}

// Find returns the front end of a dialect. Those of PBS have none.
func Find(dialect string) (submit.FrontEnd, bool) {
	for _, f := range All() {
		if f.Name == dialect {
			return f, true
		}
	}
	return submit.FrontEnd{}, false
}

// Prepare is for tools that take any script. A script alone is read by its header, and that of the given dialect
// comes first. Options are those of the dialect's qsub or bsub, or else Torque's. The error is a [*submit.Error].
func Prepare(in submit.Invocation, dialect string) ([]*submit.Job, error) {
	f, found := Find(dialect)
	hasOptions := len(in.Args) > 1 || len(in.Args) == 1 && len(in.Args[0]) > 1 && in.Args[0][0] == '-'
	if f.Prepare != nil && hasOptions {
		jobs, err := f.Prepare(in)
		return jobs, f.Claim(err)
	}
	return submit.Choice{FrontEnds: All(), Preferred: dialect, Insist: found}.Prepare(in)
}
