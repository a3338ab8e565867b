package jobenv

import (
	"fmt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// CopyCommand is the subcommand that copies files between a node and a job's submit host.
const CopyCommand = "job-copy"

// relays reports whether a place is reached through the server. Slurm's nodes have no daemon of ours, and are taken
// to share the submit host's files.
func (p *planner) relays(at backends.Place) bool {
	here := p.spec.SubmitHost == ""
	if p.site.Joined {
		here = p.spec.SubmitHost == p.site.Host
	}
	return at.OnSubmitHost && !p.site.Slurm && !here
}

func (p *planner) relayCommand(kind string, far backends.Place, rest string) code {
	return code(
		fmt.Sprintf(`%s %s %s %s %s 2>>"$notes"`, shellword.Quote(p.site.Program), CopyCommand, kind,
			shellword.Quote(far.Path), rest),
	)
}

// transferCommand copies by whichever way leads there.
func (p *planner) transferCommand(from, to backends.Place) code {
	switch {
	case p.relays(from):
		return p.relayCommand("get", from, shellword.Quote(to.Path))
	case p.relays(to):
		return p.relayCommand("put", to, operand(from))
	}
	return copyCommand(from, to)
}
