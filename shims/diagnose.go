package shims

import (
	"cmp"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

func diagnose(c *call) int {
	given, err := parseOptionsOnly("fp", c.args)
	err = cmp.Or(err, given.atMostOne("fp"))
	if err != nil {
		return c.usagef("%v", err)
	}
	switch {
	case given.has("f"):
		shares, err := c.client.Shares(c.ctx)
		if err != nil {
			return c.fail(err)
		}
		view.FairShare(c.stdout, shares)
	case given.has("p"):
		line, err := c.client.Line(c.ctx, api.LineQuery{Sections: []api.Section{api.Idle}})
		if err != nil {
			return c.fail(err)
		}
		view.Priorities(c.stdout, line)
	default:
		return c.usagef("give -f for fair share or -p for priorities")
	}
	return 0
}
