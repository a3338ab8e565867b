package client

import (
	"context"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

// Configuration fetches all objects and rebuilds the configuration from them, so that a command knows the defaults and
// rules that the server goes by. It also returns the nodes of all backends, with their status.
func (c *Client) Configuration(ctx context.Context) (site *config.Config, nodes *api.Objects, err error) {
	var saved []config.Saved
	for _, kind := range api.Kinds {
		listed, err := c.Objects(ctx, kind)
		if err != nil {
			return nil, nil, err
		}
		if kind == api.Node {
			nodes = listed
		}
		for _, object := range listed.Objects {
			if kind != api.Node || object.Attributes.Get(config.AttrBackend) == "" {
				saved = append(saved, settingsOf(kind, object))
			}
		}
	}
	site, err = config.Restore(saved)
	return site, nodes, err
}

func settingsOf(kind api.Kind, object api.Object) config.Saved {
	saved := config.Saved{Kind: kind, Name: object.Name}
	if kind == api.Server {
		saved.Name = ""
	}
	for _, a := range object.Attributes {
		switch {
		case kind == api.Node && a.Name == config.AttrState:
			// The other states are what the server sees, which cannot be set.
			if slices.Contains(object.Attributes.Members(a.Name), "offline") {
				saved.Values = append(saved.Values, [2]string{a.Name, "offline"})
			}
		case !a.ReadOnly:
			saved.Values = append(saved.Values, [2]string{a.Name, string(a.Value)})
		}
	}
	return saved
}
