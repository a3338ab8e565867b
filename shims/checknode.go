package shims

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

func checknode(c *call, given givenOptions) (status int) {
	if len(given.operands) == 0 {
		return c.Usagef("name at least one node")
	}
	nodes, err := c.mauiNodes()
	if err != nil {
		return c.Fail(err)
	}
	for _, name := range given.operands {
		found := nodesNamed(nodes, name)
		if len(found) == 0 {
			c.Errorf("cannot locate node '%s'", view.Line(name))
			status = statusFailed
		}
		for _, node := range found {
			view.Checknode(c.Stdout, &node, given.has("v"))
		}
	}
	return status
}

// nodesNamed takes a short name for a whole one, where no node has just that name.
func nodesNamed(nodes []view.MauiNode, name string) []view.MauiNode {
	name = strings.TrimSpace(name)
	exact := slices.ContainsFunc(nodes, func(n view.MauiNode) bool { return n.Name == name })
	return slices.DeleteFunc(slices.Clone(nodes), func(n view.MauiNode) bool {
		short, _, _ := strings.Cut(n.Name, ".")
		return n.Name != name && (exact || !strings.EqualFold(short, name))
	})
}

func (c *call) mauiNodes() ([]view.MauiNode, error) {
	site, nodes, err := c.Client.Configuration(c.Ctx)
	if err != nil {
		return nil, err
	}
	active, err := c.Client.Line(c.Ctx, api.LineQuery{Sections: []api.Section{api.Active}})
	if err != nil {
		return nil, err
	}
	_, reservations, err := c.allReservations(true)
	if err != nil {
		return nil, err
	}
	return view.MauiNodes(site, nodes.Objects, active, reservations), nil
}
