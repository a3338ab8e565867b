// Package importer turns what an old Torque server left behind into pbsgate's terms. [Find] locates the files, [Import]
// makes a qmgr script, the files that go beside it and a finding for all that is not carried over exactly, and
// [ReadUsage] gives the past use for fair share. The package reads files and changes nothing.
package importer

import (
	"context"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

// Options says what to import, and into what.
type Options struct {
	Sources *Sources
	Target  Target
	// KeepsFiles is whether the caller writes out [Result.Files]. If not, a finding names each.
	KeepsFiles bool
}

// Result is an import to review.
type Result struct {
	// Script has been applied to a copy of the target. It begins with the report, as comments.
	Script string
	// Report names the sources and gives the findings, a line each, with no control characters.
	Report []string
	Files  []File
}

// File belongs in the state folder, under its name.
type File struct {
	Name       string
	Text       []byte
	Executable bool
}

// importer builds the old site's configuration up from nothing.
type importer struct {
	Options
	findings
	config *config.Config
	files  []File
	// places holds the line that last set each attribute.
	places map[attributeKey]place
	next   nextNumber
	// knowsServer is set once a file has given the server's attributes.
	knowsServer bool
	amendments
}

type attributeKey struct {
	kind         api.Kind
	object, name string
}

// Import fails only if a source cannot be read at all. A line that is wrong is a finding.
func Import(ctx context.Context, o Options) (*Result, error) {
	im, err := read(ctx, o)
	if err != nil {
		return nil, err
	}
	directives, err := im.script()
	if err != nil {
		return nil, err
	}
	r := &Result{Report: im.report(), Files: im.files}
	r.Script = scriptMark + "\n# " + strings.Join(r.Report, "\n# ") + "\n" + directives
	if len(r.Script) > qmgr.MaxScriptBytes {
		return nil, fmt.Errorf("the script would be longer than the %d MiB that qmgr reads", qmgr.MaxScriptBytes>>20)
	}
	return r, nil
}

func read(ctx context.Context, o Options) (*importer, error) {
	im := &importer{Options: o, config: &config.Config{}, places: map[attributeKey]place{}}
	// The order counts: a dump knows more of a node than the nodes file, and Maui's settings need the queues and nodes.
	for _, step := range []func() error{
		im.each(Nodes, im.readNodes), im.each(Dump, im.readDump), im.each(nodeDump, im.readDump),
		im.each(nodeListing, im.readNodeListing), im.each(nodeStates, im.readNodeStates),
		im.each(nodeNotes, im.readNodeNotes), im.readQueueFiles, im.each(serverDB, im.readServerDB),
		im.each(Scheduler, im.readMaui), im.each(ClientConfig, im.readClientConfig), im.each(MomConfig, im.readMomConfig),
		im.copyScripts,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	im.review()
	return im, im.continueNumbers(ctx)
}

// each returns a step that reads the files of a kind as text.
func (im *importer) each(kind Kind, read func(path, text string)) func() error {
	return func() error {
		for _, path := range im.Sources.paths[kind] {
			data, err := siteconfig.ReadFile(path)
			if err != nil {
				return err
			}
			content := string(text.Clean(data))
			if strings.TrimSpace(content) == "" && (kind == Dump || kind == Nodes || kind == Scheduler) {
				im.note(place{path, 1}, translate.Refused, "the file", "it is empty; save or copy it again")
			}
			read(path, content)
		}
		return nil
	}
}

// change applies one change, unless it is refused or would have no effect. It reports whether it did.
func (im *importer) change(at place, kind api.Kind, object string, c api.Change) bool {
	next, found, err := im.config.Apply(
		&api.Directive{Command: api.Set, Kind: kind, Name: object, Changes: []api.Change{c}}, config.Owner, 0)
	if err != nil {
		im.note(at, translate.Refused, c.Name+" "+c.Operator+" "+c.Value, pbs.WithHint(err))
		return false
	}
	takes := true
	for _, f := range found {
		// The rest of a node's state counts although "down" does not.
		takes = takes && (f.Level != translate.Ignored || strings.EqualFold(c.Name, config.AttrState))
		im.relay(at, kind, f)
	}
	if takes {
		im.config, im.places[attributeKey{kind, object, strings.ToLower(c.Name)}] = next, at
	}
	return takes
}

func (im *importer) set(at place, kind api.Kind, object, name, value string) bool {
	return im.change(at, kind, object, api.Change{Name: name, Operator: "=", Value: value})
}

func (im *importer) add(at place, kind api.Kind, object, name, value string) {
	im.change(at, kind, object, api.Change{Name: name, Operator: "+=", Value: value})
}

// create does nothing if the object is there, since a node may be in both the nodes file and a dump.
func (im *importer) create(at place, kind api.Kind, name string) bool {
	if exists(im.config, kind, name) {
		return true
	}
	next, _, err := im.config.Apply(&api.Directive{Command: api.Create, Kind: kind, Name: name}, config.Owner, 0)
	if err != nil {
		im.note(at, translate.Refused, string(kind)+" "+name, pbs.WithHint(err))
		return false
	}
	im.config = next
	return true
}

func exists(c *config.Config, kind api.Kind, name string) bool {
	switch kind {
	case api.Queue:
		return c.Queue(name) != nil
	case api.Node:
		return c.Node(name) != nil
	case api.Reservation:
		return c.Reservation(name) != nil
	default:
		return c.Party(backends.Party{Kind: backends.PartyKind(kind), Name: name}) != nil
	}
}
