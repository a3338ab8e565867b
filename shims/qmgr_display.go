package shims

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// display carries out list and print.
func (s *qmgrSession) display(statement qmgr.Statement) {
	list, err := s.Client.Objects(s.Ctx, statement.Kind)
	if err != nil {
		s.report(statement, qmgr.Name{}, err)
		return
	}
	names, wanted := s.namesAndAttributes(statement, list)
	if len(names) == 0 {
		names = s.active[statement.Kind]
	}
	if len(names) == 0 {
		names = []qmgr.Name{{}}
	}
	objects, _ := s.pick(statement, list.Objects, names)
	for i := range objects {
		if statement.Kind == api.Server {
			objects[i].Name = list.Server
		}
		if len(wanted) > 0 {
			objects[i].Attributes = attributesNamed(objects[i].Attributes, wanted)
		}
	}
	if statement.Verb == qmgr.List {
		for _, object := range objects {
			view.List(s.Stdout, statement.Kind, object)
		}
		return
	}
	if statement.Kind == api.Server && len(objects) > 0 && len(wanted) == 0 {
		if err := s.printQueues(); err != nil {
			s.report(statement, qmgr.Name{}, err)
			return
		}
	}
	qmgr.Print(s.Stdout, statement.Kind, objects)
}

// namesAndAttributes settles whether a lone list, as in "list queue enabled", names objects or attributes.
func (s *qmgrSession) namesAndAttributes(
	statement qmgr.Statement, list *api.Objects,
) (names []qmgr.Name, attributes []string) {
	for _, change := range statement.Changes {
		attributes = append(attributes, change.Name)
	}
	if len(attributes) > 0 || len(statement.Names) == 0 || statement.Names[0].Server != "" {
		return statement.Names, attributes
	}
	first := statement.Names[0].Object
	isName := slices.ContainsFunc(list.Objects, func(object api.Object) bool { return object.Name == first })
	isAttribute := slices.ContainsFunc(list.Objects, func(object api.Object) bool {
		return len(attributesNamed(object.Attributes, []string{first})) > 0
	})
	if statement.Kind == api.Server {
		isName, isAttribute = s.checkServer(first) == nil, true
	}
	if isName || !isAttribute {
		return statement.Names, nil
	}
	for _, name := range statement.Names {
		attributes = append(attributes, name.Object)
	}
	return nil, attributes
}

// attributesNamed lets "resources_max" stand for each of its resources.
func attributesNamed(attributes api.Attributes, names []string) api.Attributes {
	return slices.DeleteFunc(slices.Clone(attributes), func(a api.Attribute) bool {
		group, _, _ := strings.Cut(a.Name, ".")
		return !slices.ContainsFunc(names,
			func(name string) bool { return strings.EqualFold(name, a.Name) || strings.EqualFold(name, group) })
	})
}

// pick returns the named objects, and reports the names that match none.
func (s *qmgrSession) pick(
	statement qmgr.Statement, all []api.Object, names []qmgr.Name,
) (objects []api.Object, foundAll bool) {
	foundAll = true
	for _, name := range names {
		picked := all
		err := s.checkServer(serverNamed(statement.Kind, name))
		if err == nil && statement.Kind != api.Server {
			picked, err = config.Pick(statement.Kind, all, name.Object)
		}
		if err != nil {
			s.report(statement, name, err)
			foundAll = false
			continue
		}
		objects = append(objects, picked...)
	}
	return objects, foundAll
}

// printQueues prints the part of "print server" that comes first. Backends are left to "print backend", as nodes are
// to "print node": tools that read Torque's dump take every "create" line for a queue.
func (s *qmgrSession) printQueues() error {
	list, err := s.Client.Objects(s.Ctx, api.Queue)
	if err == nil {
		qmgr.Print(s.Stdout, api.Queue, list.Objects)
	}
	return err
}
