package shims

import (
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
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
	return c.act(api.Alter, splitByRange(&change.Action)...)
}
