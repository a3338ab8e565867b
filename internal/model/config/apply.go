package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Apply returns the configuration that a directive leads to, for a caller of the given role at the given time.
func (c *Config) Apply(d *api.Directive, role Role, now int64) (*Config, []translate.Finding, error) {
	a := &application{Directive: d, role: role}
	next := *c
	a.dropEnded(&next, now)
	err := a.authorize()
	if err == nil {
		err = a.apply(&next, now)
	}
	if err == nil {
		err = cmp.Or(next.checkBackendNames(), next.checkGenerics())
	}
	if err != nil {
		return nil, nil, err
	}
	if name := next.Server.DefaultQueue; name != c.Server.DefaultQueue && name != "" && next.Queue(name) == nil {
		a.note(translate.Exact, AttrDefaultQueue, "there is no queue "+name+" yet; until there is, jobs must name another")
	}
	a.notePolicy(&next)
	a.noteSharing(&next)
	a.notePrivileges(&next)
	return &next, a.findings, nil
}

// application is one directive being applied.
type application struct {
	*api.Directive
	role Role
	// stored marks an object from the database. What today's rules would say of it does not count.
	stored   bool
	findings []translate.Finding
}

func (a *application) note(level translate.Level, subject, reason string) {
	a.findings = append(a.findings, translate.Finding{Level: level, Subject: subject, Reason: reason})
}

func (a *application) authorize() error {
	needed := Operator
	switch {
	case !slices.Contains([]api.Command{api.Create, api.Remove, api.Set, api.Unset}, a.Command):
		return pbs.Refusef(pbs.InvalidRequest, "%q is not create, delete, set or unset", a.Command)
	case a.Kind == api.Backend:
		needed = Owner
	case a.Kind != api.Reservation && (a.Command == api.Create || a.Command == api.Remove):
		needed = Manager
	}
	return a.require(needed)
}

func (a *application) require(needed Role) error {
	if a.role < needed {
		who := [...]string{Operator: "an operator or manager", Manager: "a manager", Owner: "the user who runs the server"}
		return pbs.Refusef(pbs.Unauthorized, "only %s may do that", who[needed])
	}
	return nil
}

func (a *application) apply(c *Config, now int64) (err error) {
	switch a.Kind {
	case api.Server:
		if a.Command == api.Create || a.Command == api.Remove {
			return pbs.Refusef(pbs.InvalidRequest, "the server cannot be created or deleted")
		}
		return applyChanges(a, serverTable(), &c.Server)
	case api.Queue:
		c.Queues, err = applyToList(a, c.Queues, objectKind[Queue]{
			table: queueTable(), fresh: Queue{Name: a.Name}, check: func(q *Queue) error { q.Modified = now; return q.check() },
			unknown: pbs.Refuse(pbs.UnknownQueue), exists: pbs.Refuse(pbs.QueueExists),
		})
	case api.Node:
		c.Nodes, err = applyToList(a, c.Nodes, objectKind[Node]{
			table: nodeTable(), fresh: Node{Name: a.Name}, check: (*Node).check,
			unknown: pbs.Refusef(pbs.UnknownNode, "cannot locate specified node"), exists: pbs.Refuse(pbs.NodeExists),
		})
		if err == nil && a.Command == api.Remove {
			err = c.checkUnreserved(a.Name)
		}
	case api.Reservation:
		err = a.applyToReservations(c, now)
	case api.Backend:
		c.Backends, err = applyToList(a, c.Backends, objectKind[Backend]{
			table: backendTable(), fresh: Backend{Name: a.Name}, check: (*Backend).check,
			unknown: pbs.Refusef(pbs.InvalidRequest, "there is no Slurm backend %s", a.Name),
			exists:  pbs.Refusef(pbs.InvalidRequest, "backend %s already exists", a.Name),
		})
	case api.User, api.Group, api.Account, api.QOS:
		err = a.applyToParties(c)
	default:
		err = pbs.Refusef(pbs.InvalidRequest, "%q is not %s", a.Kind, api.KindNames)
	}
	return err
}

type objectKind[T any] struct {
	table           []row[T]
	fresh           T
	check           func(*T) error
	unknown, exists error
}

func applyToList[T any, P interface {
	*T
	named
}](a *application, objects []P, kind objectKind[T]) ([]P, error) {
	objects = slices.Clone(objects)
	i := indexOf(objects, a.Name)
	object := kind.fresh
	switch {
	case a.Command == api.Create && i >= 0:
		return nil, kind.exists
	case a.Command == api.Create:
		objects = append(objects, &object)
	case i < 0:
		return nil, kind.unknown
	case a.Command == api.Remove:
		return slices.Delete(objects, i, i+1), nil
	default:
		object = *objects[i]
		objects[i] = &object
	}
	if err := applyChanges(a, kind.table, &object); err != nil {
		return nil, err
	}
	if err := kind.check(&object); err != nil && !a.stored {
		return nil, err
	}
	return objects, nil
}

func applyChanges[T any](a *application, table []row[T], object *T) error {
	for _, change := range a.Changes {
		name, resource, _ := strings.Cut(change.Name, ".")
		i := slices.IndexFunc(table, func(r row[T]) bool { return strings.EqualFold(r.name, name) })
		if i < 0 || (resource != "" && !table[i].perResource) {
			return &pbs.Error{Code: pbs.UnknownAttribute, Subject: change.Name}
		}
		r := table[i]
		if r.dumped && a.Command != api.Unset {
			a.note(translate.Ignored, r.name, "this is status, which the server finds out by itself")
			continue
		}
		if r.change == nil {
			return &pbs.Error{Code: pbs.ReadOnly, Subject: r.name}
		}
		if err := a.require(r.role); err != nil {
			return err
		}
		e := edit{resource, change.Operator, change.Value, a.stored}
		if a.Command == api.Unset {
			e.operator, e.value = "", ""
		} else if !slices.Contains([]string{"=", "+=", "-="}, e.operator) {
			return pbs.Refusef(pbs.InvalidRequest, "%s needs =, += or -= and a value", change.Name)
		}
		if err := r.change(object, e); errors.Is(err, errUnknownResource) {
			return &pbs.Error{Code: pbs.UnknownResource, Subject: change.Name}
		} else if err != nil {
			return &pbs.Error{Code: pbs.BadValue, Subject: change.Name, Hint: err.Error()}
		}
		a.noteIneffective(r.name, r.inert, e)
	}
	return nil
}

const maxNameBytes = 253

func checkName(kind, name string, first func(rune) bool) error {
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || (!alphanumeric(r) && !strings.ContainsRune("-_.", r))
	}
	if name == "" || len(name) > maxNameBytes || !first(rune(name[0])) || strings.ContainsFunc(name, odd) {
		return pbs.Refusef(pbs.InvalidRequest, "%q cannot name a %s: start with a letter, and use letters, digits, - _ and .",
			name, kind)
	}
	return nil
}

func alphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func (q *Queue) check() error {
	for _, r := range queueTable() {
		if r.queueType != "" && q.Type != "" && r.queueType != q.Type && r.show(q) != nil {
			return pbs.Refusef(pbs.WrongQueueType, "%s is for queues of type %s", r.name, r.queueType)
		}
	}
	if q.Enabled.Value && (q.Type == "" || (q.Type == Route && len(q.Destinations) == 0)) {
		return pbs.Refuse(pbs.QueueIncomplete).WithHint("set queue_type, and for a routing queue route_destinations, first")
	}
	return checkName("queue", q.Name, unicode.IsLetter)
}

// maxNodeUnits bounds a node's cores and GPUs, each of which the scheduler tracks by number.
const maxNodeUnits = 1 << 16

func (n *Node) check() error {
	n.Cores = Optional[int]{n.Cores.Or(1), true}
	if max(n.Cores.Value, n.GPUs.Value) > maxNodeUnits {
		return pbs.Refusef(pbs.InvalidRequest, "a node may have at most %d cores or GPUs", maxNodeUnits)
	}
	return CheckHostName("node", n.Name)
}

// check lets a backend be built up one attribute at a time, as qmgr prints it.
func (b *Backend) check() error {
	sources := slices.DeleteFunc([]string{b.JWTKey, b.TokenFile, b.TokenCommand}, func(s string) bool { return s == "" })
	switch {
	case b.Name == backends.Native:
		return pbs.Refusef(pbs.InvalidRequest, "%s is the name of the built-in backend", b.Name)
	case len(sources) > 1:
		return pbs.Refusef(pbs.InvalidRequest,
			"set only one of jwt_key, token_file and token_command; unset the old one first")
	}
	return checkName("backend", b.Name, unicode.IsLetter)
}

func (c *Config) checkBackendNames() error {
	users := map[string]string{c.Server.DefaultBackend: AttrDefaultBackend}
	for _, q := range c.Queues {
		users[q.Backend] = fmt.Sprintf("queue %s", q.Name)
	}
	for name, user := range users {
		if name != "" && name != backends.Native && c.Backend(name) == nil {
			return pbs.Refusef(pbs.InvalidRequest, "%s needs a backend named %s", user, name)
		}
	}
	return nil
}

// CheckHostName says whether name can be that of a server or a node.
func CheckHostName(kind, name string) error { return checkName(kind, name, alphanumeric) }
