package shims

import "github.com/pbsgate/pbsgate/internal/model/mauicfg"

// showconfig takes -v, which asks for what it always does: to show the defaults too.
func showconfig(c *call) int {
	if _, err := parseOptionsOnly("v", c.args); err != nil {
		return c.usagef("%v", err)
	}
	site, nodes, err := c.client.Configuration(c.ctx)
	if err != nil {
		return c.fail(err)
	}
	c.printf("# pbsgate's policy, in Maui's words\n%-30s  %s\n", "SERVERHOST", nodes.Server)
	mauicfg.Write(c.stdout, site)
	return 0
}
