package shims

import (
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

func checkjob(c *call, given givenOptions) int {
	return c.eachOutlook(given.operands, func(outlook *api.Outlook) error {
		view.Checkjob(c.Stdout, outlook, given.has("v"))
		return nil
	})
}

func showstart(c *call, given givenOptions) int {
	return c.eachOutlook(given.operands, func(outlook *api.Outlook) error { return view.Showstart(c.Stdout, outlook) })
}

// eachOutlook goes on after a job that fails. As in Maui, the status is then 1, unless the server is away.
func (c *call) eachOutlook(ids []string, show func(*api.Outlook) error) (status int) {
	if len(ids) == 0 {
		return c.Usagef("name at least one job")
	}
	for _, id := range ids {
		if strings.TrimSpace(id) == "" {
			return c.Usagef("a job's id is empty")
		}
		outlook, err := c.Client.Outlook(c.Ctx, strings.TrimSpace(id))
		if isOutage(err) {
			return c.Fail(err)
		}
		if err == nil {
			err = show(outlook)
		}
		if err != nil {
			c.Errorf("%s", view.Line(err.Error()))
			status = statusFailed
		}
	}
	return status
}
