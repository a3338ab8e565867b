package config

import (
	"fmt"
	"slices"

	"github.com/pbsgate/pbsgate/internal/api"
)

// Describe lists the server's attributes. Entries of live take the place of the rows of their names.
func (s *Server) Describe(live api.Attributes) api.Attributes {
	return describe(serverTable(), s, live)
}

// Describe lists the queue's attributes, as [Server.Describe] does.
func (q *Queue) Describe(live api.Attributes) api.Attributes { return describe(queueTable(), q, live) }

// Describe lists the node's attributes, as [Server.Describe] does.
func (n *Node) Describe(live api.Attributes) api.Attributes { return describe(nodeTable(), n, live) }

// Describe lists the backend's attributes.
func (b *Backend) Describe() api.Attributes { return describe(backendTable(), b, nil) }

func describe[T any](table []row[T], object *T, live api.Attributes) api.Attributes {
	all := api.Attributes{}
	for _, r := range table {
		if i := slices.IndexFunc(live, func(a api.Attribute) bool { return a.Name == r.name }); i >= 0 {
			attribute := live[i]
			attribute.ReadOnly = attribute.ReadOnly || r.change == nil
			all = append(all, attribute)
		} else if r.show != nil {
			all = append(all, r.show(object)...)
		}
	}
	return all
}

// Saved is one object as qmgr's names and values, which makes a stored form that does not depend on the Go types.
type Saved struct {
	Kind     api.Kind
	Name     string
	Modified int64
	// Values are pairs of name and value.
	Values [][2]string
}

// Save returns what [Restore] needs.
func (c *Config) Save() []Saved {
	var all []Saved
	add := func(kind api.Kind, name string, modified int64, attributes api.Attributes) {
		saved := Saved{Kind: kind, Name: name, Modified: modified}
		for _, a := range attributes {
			saved.Values = append(saved.Values, [2]string{a.Name, string(a.Value)})
		}
		all = append(all, saved)
	}
	for _, b := range c.Backends {
		add(api.Backend, b.Name, 0, b.Describe())
	}
	for _, q := range c.Queues {
		add(api.Queue, q.Name, q.Modified, q.Describe(nil))
	}
	for _, n := range c.Nodes {
		add(api.Node, n.Name, 0, n.Describe(nil))
	}
	for _, r := range c.Reservations {
		add(api.Reservation, r.Name, 0, r.Describe())
	}
	add(api.Server, "", 0, c.Server.Describe(nil))
	return all
}

// Restore rebuilds a saved configuration.
func Restore(objects []Saved) (*Config, error) {
	c := &Config{}
	for _, object := range objects {
		d := &api.Directive{Command: api.Create, Kind: object.Kind, Name: object.Name}
		if d.Kind == api.Server {
			d.Command = api.Set
		}
		for _, pair := range object.Values {
			d.Changes = append(d.Changes, api.Change{Name: pair[0], Operator: "=", Value: pair[1]})
		}
		var err error
		if c, _, err = c.Apply(d, Owner, object.Modified); err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.Kind, object.Name, err)
		}
	}
	return c, nil
}
