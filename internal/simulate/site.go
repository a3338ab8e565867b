package simulate

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/config"
	"github.com/pbsgate/pbsgate/internal/pbs"
	"github.com/pbsgate/pbsgate/internal/qmgr"
	"github.com/pbsgate/pbsgate/internal/textfile"
	"github.com/pbsgate/pbsgate/translate"
)

// Options say where the cluster and its policy come from. Each may be left out.
type Options struct {
	// NodesFile is applied first, then Script, which is for qmgr, then Settings, which are server attributes as NAME=VALUE.
	NodesFile, Script string
	Settings          []string
	// Nodes and Cores make a cluster of like nodes.
	Nodes, Cores int
	// Memory is a size, for each node that states none.
	Memory string
	// ExactWalltimes has each job ask for just the time that it runs.
	ExactWalltimes bool
}

// Site is a cluster's configuration.
type Site struct {
	options Options
	config  *config.Config
	memory  int64
	// nodesFrom names the files that the configuration's nodes came from.
	nodesFrom []string
	findings  Listing
}

// NewSite reads the configuration as a server would, and fails at the first thing that a server would refuse.
func NewSite(o Options) (*Site, error) {
	s := &Site{options: o, config: &config.Config{}}
	if o.Memory != "" {
		if s.memory, _ = translate.Amount("mem", o.Memory); s.memory <= 0 {
			return nil, fmt.Errorf("--memory %q is not a size such as 64gb", o.Memory)
		}
	}
	if (o.Nodes != 0 || o.Cores != 0) && (o.Nodes < 1 || o.Nodes > maxNodes || o.Cores < 1 || o.Cores > maxNodeCores) {
		return nil, fmt.Errorf("give both --nodes, from 1 to %d, and --cores, from 1 to %d", maxNodes, maxNodeCores)
	}
	if err := s.load(o.NodesFile, s.readNodes); err != nil {
		return nil, err
	}
	if err := s.load(o.Script, s.runScript); err != nil {
		return nil, err
	}
	for _, setting := range o.Settings {
		if err := s.set(setting); err != nil {
			return nil, fmt.Errorf("--set %s: %w", printable(setting), err)
		}
	}
	if o.Nodes > 0 && len(s.nodesFrom) > 0 {
		return nil, fmt.Errorf("both --nodes and %s give the nodes; drop one of them", s.nodesFrom[0])
	}
	return s, nil
}

func (s *Site) load(path string, apply func(path string, text []byte) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, qmgr.MaxScriptBytes+1))
	if err != nil {
		return err
	}
	if len(text) > qmgr.MaxScriptBytes {
		return fmt.Errorf("%s is longer than %d MiB", path, qmgr.MaxScriptBytes>>20)
	}
	before := len(s.config.Nodes)
	if err := apply(path, textfile.Clean(text)); err != nil {
		return err
	}
	if len(s.config.Nodes) > before {
		s.nodesFrom = append(s.nodesFrom, path)
	}
	return nil
}

func (s *Site) readNodes(path string, text []byte) error {
	nodes, findings, err := config.ParseNodesFile(path, text)
	if err == nil && len(nodes) == 0 {
		return fmt.Errorf("%s names no node", path)
	}
	for _, finding := range findings {
		s.findings.addFinding(path, finding.Position.Line, finding)
	}
	s.config.Nodes = nodes
	return err
}

func (s *Site) runScript(path string, text []byte) error {
	active := map[api.Kind][]qmgr.Name{api.Server: {{}}}
	for statement, err := range qmgr.Parse(string(text)) {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %s", path, printable(err.Error()))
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
			findings, err := s.apply(&api.Directive{Command: api.Command(statement.Verb), Kind: statement.Kind, Name: object, Changes: statement.Changes})
			if err != nil {
				return err
			}
			for _, finding := range findings {
				s.findings.addFinding(path, statement.Line, finding)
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
		for _, q := range s.config.Queues {
			names = append(names, q.Name)
		}
	case kind == api.Node && (name == "" || byProperty):
		for _, n := range s.config.Nodes {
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

func (s *Site) apply(d *api.Directive) ([]translate.Finding, error) {
	next, findings, err := s.config.Apply(d, config.Owner, 0)
	if err != nil {
		cause := err.Error()
		if hint := pbs.AsError(err).Hint; !strings.Contains(cause, hint) {
			cause += "; " + hint
		}
		return nil, errors.New(printable(cause))
	}
	s.config = next
	return findings, nil
}

// effective lists the server's attributes that bear on a simulation.
const effective = `backfill reservation_depth node_allocation node_pack wait_weight queue_priority_weight size_weight
	fairshare fairshare_user_weight fairshare_group_weight fairshare_account_weight fairshare_interval fairshare_depth fairshare_decay
	fairshare_targets floating_gres max_running max_user_run max_group_run node_packing bare_nodes mem_scope`

func (s *Site) set(setting string) error {
	name, value, _ := strings.Cut(setting, "=")
	bare := strings.TrimRight(name, "+-")
	change := api.Change{Name: strings.ToLower(strings.TrimSpace(bare)), Operator: name[len(bare):] + "=", Value: strings.TrimSpace(value)}
	if names := strings.Fields(effective); !slices.Contains(names, change.Name) || change.Value == "" {
		return errors.New("write NAME=VALUE, with one of the names " + strings.Join(names, ", "))
	}
	_, err := s.apply(&api.Directive{Command: api.Set, Kind: api.Server, Changes: []api.Change{change}})
	return err
}

// policyFrom says where the policy came from.
func (s *Site) policyFrom() string {
	parts := []string{"the defaults"}
	if s.options.Script != "" {
		parts[0] = s.options.Script
	}
	parts = append(parts, s.options.Settings...)
	if s.options.ExactWalltimes {
		parts = append(parts, "exact walltimes")
	}
	return strings.Join(parts, ", ")
}
