package torque

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

var (
	kindOf = map[batch.ObjectType]api.Kind{
		batch.ServerObject: api.Server, batch.QueueObject: api.Queue, batch.NodeObject: api.Node,
	}
	describedBy = map[batch.Kind]batch.ObjectType{
		batch.StatusServer: batch.ServerObject, batch.StatusQueue: batch.QueueObject, batch.StatusNode: batch.NodeObject,
	}
	commands  = map[int]api.Command{0: api.Create, 1: api.Remove, 2: api.Set, 3: api.Unset}
	operators = map[batch.Operator]string{batch.Set: "=", batch.Add: "+=", batch.QmgrAdd: "+=", batch.Remove: "-="}
)

// statusOfObjects describes the server, queues or nodes.
func (s *session) statusOfObjects(q *batch.Request) (dis.Message, error) {
	of := describedBy[q.Kind]
	objects, err := s.findObjects(kindOf[of], q.Name)
	if err != nil {
		return nil, err
	}
	if of == batch.NodeObject {
		// Torque ignores the list, and clients count on that.
		q.Wanted = nil
	}
	reply := q.List(len(objects))
	for _, object := range objects {
		batch.AddObject(&reply, of, object.Name, pick(object.Attributes, q.Wanted))
	}
	return reply, nil
}

func (s *session) findObjects(kind api.Kind, name string) ([]api.Object, error) {
	list, err := s.Objects(s.ctx, s.caller, kind)
	if err != nil {
		return nil, err
	}
	name, _, _ = strings.Cut(name, "@")
	if kind == api.Server {
		name = ""
	} else if kind == api.Node && name != "" {
		// A node's health check knows it by the host's own name, which may lack the domain or add one.
		index := config.HostIndex{}
		for _, node := range list.Objects {
			index.Add(node.Name)
		}
		found, err := index.Find(name)
		if err != nil {
			return nil, err
		}
		name = cmp.Or(found, name)
	}
	return config.Pick(kind, list.Objects, name)
}

// manage serves qmgr and pbsnodes.
func (s *session) manage(q *batch.Request) (dis.Message, error) {
	d := api.Directive{Command: commands[q.Number], Kind: kindOf[q.Object]}
	if d.Command == "" || d.Kind == "" {
		return nil, pbs.Refusef(pbs.InvalidRequest, "create, delete, set or unset the server, a queue or a node")
	}
	if d.Kind != api.Server {
		d.Name, _, _ = strings.Cut(q.Name, "@")
	}
	for _, a := range q.Attributes {
		d.Changes = append(d.Changes, api.Change{Name: a.Name, Operator: operators[a.Operator], Value: a.Value})
	}
	forAll := d.Name == "" && (d.Command == api.Set || d.Command == api.Unset)
	switch {
	case d.Command == api.Create:
	case d.Kind == api.Node && (d.Name != "" || forAll):
		return q.Success(), s.manageNodes(d)
	case d.Kind == api.Queue && forAll:
		return q.Success(), s.manageQueues(d)
	}
	_, err := s.Gateway.Configure(s.caller.Caller, &d)
	return q.Success(), err
}

// manageQueues applies a directive to each queue, up to the first that refuses it.
func (s *session) manageQueues(d api.Directive) error {
	for _, queue := range s.Query.State().Config.Queues {
		d.Name = queue.Name
		if _, err := s.Gateway.Configure(s.caller.Caller, &d); err != nil {
			return err
		}
	}
	return nil
}

// manageNodes applies a directive to each node that its name stands for, and returns the first refusal.
func (s *session) manageNodes(d api.Directive) (refusal error) {
	if d.Name == "ALL" {
		d.Name = ":ALL"
	}
	nodes, err := s.findObjects(api.Node, d.Name)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(nodes, api.MaxDirectives) {
		var directives api.Batch
		for _, node := range some {
			d.Name = node.Name
			directives.Directives = append(directives.Directives, d)
		}
		reply, err := s.Gateway.ConfigureAll(s.caller.Caller, &directives)
		if err != nil {
			return err
		}
		refusal = cmp.Or(refusal, firstRefusal(reply.Results))
	}
	return refusal
}

func firstRefusal(results []api.Result) error {
	for _, result := range results {
		if result.Error != nil {
			return result.Error.Refusal()
		}
	}
	return nil
}
