package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

// ScriptName is the script's name in an output folder.
const ScriptName = "site.qmgr"

// scriptMark begins a script, which must not be taken for a dump later.
const scriptMark = "# Written by pbsgate import torque. Review it, then load it with: qmgr <FILE"

// Target is the server that the script is for. The zero value is one with no queues or nodes.
type Target struct {
	name    string
	config  config.Config
	nextJob int64
}

// TargetOf describes a running server.
func TargetOf(site *siteconfig.Site) Target {
	return Target{name: site.Server, config: *site.Config, nextJob: int64(site.Config.Server.NextJobNumber.Value)}
}

func (t *Target) describe() string {
	if t.name == "" {
		return "The script is for a server without these queues and nodes. For one that has some, import again while it runs."
	}
	return "The script is for the running server " + t.name + " as it is now. --empty makes one for a new server."
}

// script writes the directives that bring the target to the imported configuration, and tries them.
func (im *importer) script() (string, error) {
	im.keepLists()
	im.keepOffline()
	var script strings.Builder
	im.printParties(&script)
	for _, kind := range []api.Kind{api.Queue, api.Node} {
		wanted, present := objectsOf(im.config, kind), map[string]api.Attributes{}
		for _, o := range objectsOf(&im.Target.config, kind) {
			present[o.Name] = o.Attributes
			if !exists(im.config, kind, o.Name) {
				im.note(place{}, translate.Exact, fmt.Sprintf("%s %s", kind, o.Name),
					fmt.Sprintf("only the new server has it, and it stays; delete %s %s removes it", kind, o.Name))
			}
		}
		existing := map[string]string{}
		for _, o := range wanted {
			if had, isThere := present[o.Name]; isThere {
				existing[o.Name] = makeWay(kind, o, had)
			}
		}
		qmgr.PrintOver(&script, kind, wanted, existing)
	}
	im.printAmendments(&script)
	im.printReservations(&script)
	qmgr.Print(&script, api.Server, []api.Object{{Attributes: im.config.Server.Describe(nil)}})
	return script.String(), im.Target.try(im.assumptions() + script.String())
}

// keepLists stops the script from taking the rights of the manager who loads it, or the server's shared folders.
func (im *importer) keepLists() {
	has := &im.Target.config.Server
	im.add(place{}, api.Server, "", config.AttrManagers, strings.Join(has.Managers, ","))
	im.add(place{}, api.Server, "", config.AttrOperators, strings.Join(has.Operators, ","))
	if len(im.config.Server.SharedPaths) > 0 {
		im.add(place{}, api.Server, "", attrSharedPaths, strings.Join(has.SharedPaths, ","))
	}
}

// keepOffline keeps the reason for which the running server has a node out of service, which is newer than the files.
func (im *importer) keepOffline() {
	for _, had := range im.Target.config.Nodes {
		if !had.Offline {
			continue
		}
		if n := im.config.Node(had.Name); n != nil && !n.Offline {
			im.note(place{}, translate.Exact, "node "+n.Name, "it is offline on the new server, and stays so")
		}
		if had.Note != "" && im.config.Node(had.Name) != nil {
			im.set(place{}, api.Node, had.Name, config.AttrNote, had.Note)
		}
	}
}

func objectsOf(c *config.Config, kind api.Kind) (objects []api.Object) {
	if kind == api.Queue {
		for _, q := range c.Queues {
			objects = append(objects, api.Object{Name: q.Name, Attributes: q.Describe(nil)})
		}
		return objects
	}
	for _, n := range c.Nodes {
		attributes := slices.DeleteFunc(n.Describe(nil), func(a api.Attribute) bool {
			// A script never puts a node back in service, whenever and wherever it is loaded.
			return a.Name == config.AttrPowerState || a.Name == config.AttrNType || (a.Name == config.AttrState && !n.Offline)
		})
		objects = append(objects, api.Object{Name: n.Name, Attributes: attributes})
	}
	return objects
}

// makeWay stands in for the creation of an object that the target has. It unsets what the old one lacked, but for
// what Torque could not have said, and a node's state and note. A queue whose type changes must be bare first.
func makeWay(kind api.Kind, wanted api.Object, had api.Attributes) string {
	retyped := wanted.Attributes.Get(config.AttrQueueType) != had.Get(config.AttrQueueType)
	ours := []string{
		config.AttrBackend, config.AttrPartition, config.AttrMemory, config.AttrGres, config.AttrGPUs, config.AttrState,
		config.AttrNote,
	}
	var stale []string
	for _, a := range had {
		if retyped || (!slices.Contains(ours, a.Name) && wanted.Attributes.Get(a.Name) == "") {
			stale = append(stale, a.Name)
		}
	}
	text := fmt.Sprintf("# The server has this %s already.\n", kind)
	if len(stale) > 0 {
		text += fmt.Sprintf("unset %s %s %s\n", kind, wanted.Name, strings.Join(stale, ","))
	}
	return text
}

// try applies a script to a copy of the target's configuration.
func (t *Target) try(script string) error {
	c := &t.config
	for s, err := range qmgr.Parse(script) {
		d := &api.Directive{Command: api.Command(s.Verb), Kind: s.Kind, Changes: s.Changes}
		if len(s.Names) > 0 {
			d.Name = s.Names[0].Object
		}
		// A name that is only @default is every object of its kind.
		if err == nil && (d.Name != "" || d.Kind == api.Server) {
			c, _, err = c.Apply(d, config.Owner, 0)
		}
		if err != nil {
			return fmt.Errorf("the server would refuse %q: %s", s.Text, pbs.WithHint(err))
		}
	}
	return nil
}
