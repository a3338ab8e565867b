package siteconfig

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// Fetch asks a server for its configuration and its nodes.
func Fetch(ctx context.Context, server *client.Client) (*Site, error) {
	site, nodes, err := server.Configuration(ctx)
	if err != nil {
		return nil, err
	}
	s := &Site{Server: nodes.Server, Config: site, Nodes: map[string][]backends.Node{}}
	configured := map[string]backends.Node{}
	for _, n := range s.Config.NativeNodes() {
		configured[n.Name] = n
	}
	for _, object := range nodes.Objects {
		backend := cmp.Or(object.Attributes.Get(config.AttrBackend), backends.Native)
		var known backends.Node
		if backend == backends.Native {
			known = configured[object.Name]
		}
		s.Nodes[backend] = append(s.Nodes[backend], asSeen(known, object))
	}
	return s, nil
}

// asSeen adds what a node has reported to what is configured for it.
func asSeen(n backends.Node, object api.Object) backends.Node {
	get := object.Attributes.Get
	n.Name, n.Features = object.Name, object.Attributes.Members(config.AttrProperties)
	n.Cores, _ = strconv.Atoi(get(config.AttrNP))
	for _, entry := range object.Attributes.Members(config.AttrStatus) {
		if name, value, _ := strings.Cut(entry, "="); name == "physmem" {
			bytes, _ := translate.Amount("mem", value)
			n.Memory = cmp.Or(n.Memory, bytes)
			n.GPUs, _ = strconv.Atoi(get(config.AttrGPUs))
		}
	}
	return n
}
