package shims

import (
	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/submit"
)

func qalter(c *call) int {
	in, err := c.invocation()
	if err != nil {
		return c.refusedLocally(err)
	}
	change, err := submit.PrepareChange(in)
	if err != nil {
		return c.refusedLocally(err)
	}
	c.noteFindings(change.Findings)
	return c.actOnRanges(api.Alter, &change.Action)
}
