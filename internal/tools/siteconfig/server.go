package siteconfig

import (
	"cmp"
	"context"
	"slices"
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
	s := &Site{Nodes: map[string][]backends.Node{}}
	var saved []config.Saved
	var nodes []api.Object
	for _, kind := range api.Kinds {
		listed, err := server.Objects(ctx, kind)
		if err != nil {
			return nil, err
		}
		s.Server = listed.Server
		if kind == api.Node {
			nodes = listed.Objects
		}
		for _, object := range listed.Objects {
			if kind != api.Node || object.Attributes.Get(config.AttrBackend) == "" {
				saved = append(saved, settingsOf(kind, object))
			}
		}
	}
	var err error
	s.Config, err = config.Restore(saved)
	if err != nil {
		return nil, err
	}
	configured := map[string]backends.Node{}
	for _, n := range s.Config.NativeNodes() {
		configured[n.Name] = n
	}
	for _, object := range nodes {
		backend := cmp.Or(object.Attributes.Get(config.AttrBackend), backends.Native)
		var known backends.Node
		if backend == backends.Native {
			known = configured[object.Name]
		}
		s.Nodes[backend] = append(s.Nodes[backend], asSeen(known, object))
	}
	return s, nil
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
			if slices.Contains(strings.Split(string(a.Value), ","), "offline") {
				saved.Values = append(saved.Values, [2]string{a.Name, "offline"})
			}
		case !a.ReadOnly:
			saved.Values = append(saved.Values, [2]string{a.Name, string(a.Value)})
		}
	}
	return saved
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
