package shims

import "github.com/pbsgate/pbsgate/internal/model/mauicfg"

// showconfig takes -v, which asks for what it always does: to show the defaults too.
func showconfig(c *call) int {
	if _, err := parseOptionsOnly("v", c.Args); err != nil {
		return c.Usagef("%v", err)
	}
	site, nodes, err := c.Client.Configuration(c.Ctx)
	if err != nil {
		return c.Fail(err)
	}
	c.Printf("# pbsgate's policy, in Maui's words\n%-30s  %s\n", "SERVERHOST", nodes.Server)
	mauicfg.Write(c.Stdout, site)
	return 0
}
