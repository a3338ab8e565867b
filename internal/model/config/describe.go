package config

import (
	"fmt"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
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
func (c *Config) Save() (all []Saved) {
	for _, saved := range slices.Concat(c.SaveSince(nil)...) {
		all = append(all, *saved)
	}
	return all
}

// SaveSince is [Config.Save] with a list for each kind. An entry is nil if before, unless it is nil, has the same
// object in the same place.
func (c *Config) SaveSince(before *Config) [][]*Saved {
	if before == nil {
		before = &Config{}
	}
	lists := [][]*Saved{
		saveList(before.Backends, c.Backends, func(b *Backend) *Saved { return save(api.Backend, b.Name, 0, b.Describe()) }),
		saveList(before.Queues, c.Queues,
			func(q *Queue) *Saved { return save(api.Queue, q.Name, q.Modified, q.Describe(nil)) }),
		saveList(before.Nodes, c.Nodes, func(n *Node) *Saved { return save(api.Node, n.Name, 0, n.Describe(nil)) }),
		saveList(before.Reservations, c.Reservations,
			func(r *Reservation) *Saved { return save(api.Reservation, r.Name, 0, r.Describe()) }),
		{save(api.Server, "", 0, c.Server.Describe(nil))},
	}
	for i, kind := range api.PartyKinds {
		lists = append(lists,
			saveList(before.parties[i], c.parties[i], func(p *Party) *Saved { return save(kind, p.Name, 0, p.Describe()) }))
	}
	return lists
}

func saveList[T any](before, objects []*T, save func(*T) *Saved) []*Saved {
	list := make([]*Saved, len(objects))
	for i, object := range objects {
		if i >= len(before) || before[i] != object {
			list[i] = save(object)
		}
	}
	return list
}

func save(kind api.Kind, name string, modified int64, attributes api.Attributes) *Saved {
	saved := &Saved{Kind: kind, Name: name, Modified: modified}
	for _, a := range attributes {
		saved.Values = append(saved.Values, [2]string{a.Name, string(a.Value)})
	}
	return saved
}

// Restore rebuilds a saved configuration. It does not validate, since a later release may admit less.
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
		// Each node is made apart from the others, which would otherwise be copied and searched each time.
		var others []*Node
		if d.Kind == api.Node {
			others, c.Nodes = c.Nodes, nil
		}
		a := &application{Directive: d, role: Owner, stored: true}
		if err := a.apply(c, object.Modified); err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.Kind, object.Name, err)
		}
		if d.Kind == api.Node {
			c.Nodes = append(others, c.Nodes...)
		}
	}
	return c, nil
}
