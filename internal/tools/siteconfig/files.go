// Package siteconfig gets a site's configuration for the commands that reason about it and change nothing: from a
// nodes file and a qmgr script with [Read], or from the running server with [Fetch].
package siteconfig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/translate"
)

// Site is a configuration and where it came from.
type Site struct {
	Config *config.Config
	// NodesFrom names the files that the configuration's nodes came from.
	NodesFrom []string
	// Server is the name of the server that was asked, and Nodes has the nodes that it sees, by backend.
	Server string
	Nodes  map[string][]backends.Node

	note func(file string, line int, f translate.Finding)
}

// Read applies a nodes file and then a qmgr script as a server would, and fails at the first thing that a server
// would refuse. Either path may be empty. It calls note for each finding.
func Read(nodesFile, script string, note func(file string, line int, f translate.Finding)) (*Site, error) {
	s := &Site{Config: &config.Config{}, note: note}
	if err := s.load(nodesFile, s.readNodes); err != nil {
		return nil, err
	}
	return s, s.load(script, s.runScript)
}

// ReadFile reads one of a site's files, and refuses one that is longer than qmgr would take.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, qmgr.MaxScriptBytes+1))
	if len(data) > qmgr.MaxScriptBytes {
		return nil, fmt.Errorf("%s is longer than %d MiB", path, qmgr.MaxScriptBytes>>20)
	}
	return data, err
}

func (s *Site) load(path string, apply func(path string, content []byte) error) error {
	if path == "" {
		return nil
	}
	content, err := ReadFile(path)
	if err != nil {
		return err
	}
	before := len(s.Config.Nodes)
	if err := apply(path, text.Clean(content)); err != nil {
		return err
	}
	if len(s.Config.Nodes) > before {
		s.NodesFrom = append(s.NodesFrom, path)
	}
	return nil
}

func (s *Site) readNodes(path string, text []byte) error {
	nodes, findings, err := config.ParseNodesFile(path, text)
	if err == nil && len(nodes) == 0 {
		return fmt.Errorf("%s names no node", path)
	}
	for _, finding := range findings {
		s.note(path, finding.Position.Line, finding)
	}
	s.Config.Nodes = nodes
	return err
}

func (s *Site) runScript(path string, content []byte) error {
	active := map[api.Kind][]qmgr.Name{api.Server: {{}}}
	for statement, err := range qmgr.Parse(string(content)) {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %s", path, text.Printable(err.Error()))
		case statement.Verb == qmgr.Quit:
			return nil
		case statement.Verb == qmgr.Active && len(statement.Names) > 0:
			active[statement.Kind] = statement.Names
		case slices.Contains([]qmgr.Verb{qmgr.Create, qmgr.Delete, qmgr.Set, qmgr.Unset}, statement.Verb):
			if len(statement.Names) == 0 {
				statement.Names = active[statement.Kind]
			}
			if err := s.change(path, statement); err != nil {
				return fmt.Errorf("%s:%d: %w", path, statement.Line, err)
			}
		}
	}
	return nil
}

func (s *Site) change(path string, statement qmgr.Statement) error {
	if len(statement.Names) == 0 {
		return fmt.Errorf("no %[1]s is named or active; put its name after the word %[1]s", statement.Kind)
	}
	for _, name := range statement.Names {
		for _, object := range s.expand(statement.Kind, name.Object) {
			findings, err := s.Apply(&api.Directive{
				Command: api.Command(statement.Verb), Kind: statement.Kind, Name: object, Changes: statement.Changes,
			})
			if err != nil {
				return err
			}
			for _, finding := range findings {
				s.note(path, statement.Line, finding)
			}
		}
	}
	return nil
}

// expand resolves the names that stand for all queues or nodes, or for the nodes with a property.
func (s *Site) expand(kind api.Kind, name string) (names []string) {
	property, byProperty := strings.CutPrefix(name, ":")
	switch {
	case kind == api.Server:
		return []string{""}
	case kind == api.Queue && name == "":
		for _, q := range s.Config.Queues {
			names = append(names, q.Name)
		}
	case kind == api.Node && (name == "" || byProperty):
		for _, n := range s.Config.Nodes {
			if name == "" || property == "ALL" || slices.Contains(n.Properties, property) {
				names = append(names, n.Name)
			}
		}
	}
	if names == nil {
		return []string{name}
	}
	return names
}

// Apply changes the configuration as the server's owner would.
func (s *Site) Apply(d *api.Directive) ([]translate.Finding, error) {
	next, findings, err := s.Config.Apply(d, config.Owner, 0)
	if err != nil {
		return nil, errors.New(text.Printable(pbs.WithHint(err)))
	}
	s.Config = next
	return findings, nil
}
