package shims

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// nodeEditOptions are the options of pbsnodes that change nodes.
const nodeEditOptions = "ocrmNA"

func pbsnodes(c *call) int {
	given, err := parsePbsnodes(c.Args)
	if err == nil {
		given.operands, err = expandHosts(given.operands)
	}
	if given.has("q") {
		c.Stderr = io.Discard
	}
	if err != nil {
		return c.Usagef("%v", err)
	}
	list, err := c.Client.Objects(c.Ctx, api.Node)
	if err == nil {
		err = c.checkServer(given.value('s'))
	}
	if err != nil {
		return c.FailWith(statusFailed, err)
	}
	names, listed := given.operands, outOfService
	if given.has("l") && len(names) > 0 {
		if test := nodeStateTest(names[0]); test != nil {
			names, listed = names[1:], test
		}
	}
	nodes, status := c.pickNodes(list.Objects, names)
	switch {
	case given.has(nodeEditOptions):
		return cmp.Or(c.editNodes(given, nodes), status)
	case len(nodes) == 0 && status != 0:
	case given.has("l"):
		for _, node := range nodes {
			if listed(node) {
				view.NodeState(c.Stdout, node, given.has("n"))
			}
		}
	default:
		if err := c.showNodes(given, list.Server, nodes); err != nil {
			return c.FailWith(statusFailed, err)
		}
	}
	return status
}

func parsePbsnodes(args []string) (givenOptions, error) {
	given, err := parseGiven("aA:cdF:jlm:nN:opqrs:Svx", withShortXML(args))
	switch {
	case err != nil:
		return given, err
	case given.has("d"):
		return given, errors.New("-d is not supported; pbsnodes NODE shows all that is known about a node")
	case given.has("p"):
		return given, errors.New("-p is not supported; remove a node with qmgr -c 'delete node NODE'")
	case slices.ContainsFunc(given.operands, func(name string) bool { return strings.Trim(name, ",") == "" }):
		return given, errors.New("a node's name is empty")
	case given.has(nodeEditOptions) && len(given.operands) == 0:
		return given, errors.New("name the nodes to change")
	}
	return given, cmp.Or(given.atMostOne("ocr"), given.atMostOne("NA"), given.excludes(nodeEditOptions, "lxSF"),
		given.atMostOne("lxS"), given.atMostOne("lxF"), given.needs("n", "l"), given.needs("S", "j"), given.needs("j", "S"),
		given.jsonOnly())
}

func (c *call) pickNodes(all []api.Object, names []string) (nodes []api.Object, status int) {
	if len(names) == 0 {
		return all, 0
	}
	// A node's health check knows it by the host's own name, which may lack the domain or add one.
	index := config.HostIndex{}
	for _, node := range all {
		index.Add(node.Name)
	}
	for _, name := range names {
		var picked []api.Object
		found, err := index.Find(name)
		if err == nil {
			picked, err = config.Pick(api.Node, all, cmp.Or(found, name))
		}
		if err != nil {
			c.Fail(err)
			status = statusFailed
		}
		nodes = append(nodes, picked...)
	}
	return nodes, status
}

func inAnyState(node api.Object, states ...string) bool {
	return slices.ContainsFunc(strings.Split(node.Attributes.Get(config.AttrState), ","),
		func(state string) bool { return slices.Contains(states, state) })
}

func outOfService(node api.Object) bool { return inAnyState(node, "down", "offline", "state-unknown") }

// nodeStateTest returns the test for a word that follows -l, or nil if the word is not a state.
func nodeStateTest(word string) func(api.Object) bool {
	states := []string{strings.ToLower(word)}
	switch states[0] {
	case "all":
		return func(api.Object) bool { return true }
	case "up":
		return func(node api.Object) bool { return !outOfService(node) }
	case "active":
		states = []string{"busy", "job-exclusive", "job-sharing"}
	case "down", "unknown":
		states = append(states, "state-unknown")
	case "free", "offline", "reserve", "job-exclusive", "job-sharing", "busy", "state-unknown", "time-shared":
	default:
		return nil
	}
	return func(node api.Object) bool { return inAnyState(node, states...) }
}

func (c *call) showNodes(given givenOptions, server string, nodes []api.Object) error {
	stamp := view.Stamp{Time: time.Now(), Server: server}
	if given.has("v") {
		nodes = view.AsVnodes(nodes)
	}
	switch {
	case given.has("S"):
		jobs, err := c.Client.Jobs(c.Ctx, api.JobQuery{Elements: true, Running: true, Attributes: []string{pbs.AttrExecGPUs}})
		if err != nil {
			return err
		}
		loads := view.NodeLoads(nodes, jobs.Jobs)
		if given.has("F") {
			return view.NodeLoadJSON(c.Stdout, stamp, loads)
		}
		view.NodeLoadTable(c.Stdout, loads)
	case given.has("F"):
		return view.ObjectsJSON(c.Stdout, stamp, api.Node, nodes)
	case given.has("x"):
		view.NodesXML(c.Stdout, nodes)
	default:
		for _, node := range nodes {
			view.Node(c.Stdout, node)
		}
	}
	return nil
}

// editNodes sends one directive for each node, so that its state and its note change together.
func (c *call) editNodes(given givenOptions, nodes []api.Object) (status int) {
	directives := make([]api.Directive, len(nodes))
	for i, node := range nodes {
		directives[i] = api.Directive{Command: api.Set, Kind: api.Node, Name: node.Name, Changes: nodeChanges(given, node)}
	}
	c.configureNodes(directives, false, func(node string, err error) {
		status = statusFailed
		c.failOn(err, node)
	})
	return status
}

func nodeChanges(given givenOptions, node api.Object) []api.Change {
	var changes []api.Change
	if given.has("o") {
		changes = append(changes, api.Change{Name: config.AttrState, Operator: "+=", Value: "offline"})
	}
	if given.has("cr") {
		changes = append(changes, api.Change{Name: config.AttrState, Operator: "-=", Value: "offline"})
	}
	if given.has("m") {
		changes = append(changes, api.Change{Name: config.AttrPowerState, Operator: "=", Value: given.value('m')})
	}
	if given.has("NA") {
		note := given.value('N') + given.value('A')
		if note == "n" { // Torque's way to say "none".
			note = ""
		}
		if old := node.Attributes.Get(config.AttrNote); given.has("A") && old != "" {
			note = strings.TrimSuffix(old+", "+note, ", ")
		}
		changes = append(changes, api.Change{Name: config.AttrNote, Operator: "=", Value: note})
	}
	return changes
}
