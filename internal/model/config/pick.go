package config

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Pick returns the object of that name, all of them for no name, or the nodes that have a ":property".
// As under Torque, every node has the property ALL.
func Pick(kind api.Kind, all []api.Object, name string) ([]api.Object, error) {
	if name == "" || kind == api.Node && name == ":ALL" {
		return all, nil
	}
	property, byProperty := strings.CutPrefix(name, ":")
	var picked []api.Object
	for _, object := range all {
		if object.Name == name ||
			byProperty && slices.Contains(strings.Split(object.Attributes.Get(AttrProperties), ","), property) {
			picked = append(picked, object)
		}
	}
	switch {
	case len(picked) > 0:
		return picked, nil
	case kind == api.Queue:
		return nil, pbs.Refusef(pbs.UnknownQueue, "cannot locate queue %s", name)
	case kind == api.Node && byProperty:
		return nil, pbs.Refusef(pbs.UnknownNode, "no node has the property %s", property)
	case kind == api.Node:
		return nil, pbs.Refusef(pbs.UnknownNode, "cannot locate specified node").
			WithHint("there is no node %s; pbsnodes -l all lists them", name)
	}
	return nil, pbs.Refusef(pbs.InvalidRequest, "cannot locate %s %s", kind, name)
}
