package simulate

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

// Options say where the cluster and its policy come from. Each may be left out.
type Options struct {
	// NodesFile is applied first, then Script, which is for qmgr, then Settings, which are server attributes as
	// NAME=VALUE.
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
	s := &Site{options: o}
	if o.Memory != "" {
		s.memory, _ = translate.Amount("mem", o.Memory)
		if s.memory <= 0 {
			return nil, fmt.Errorf("--memory %q is not a size such as 64gb", o.Memory)
		}
	}
	if (o.Nodes != 0 || o.Cores != 0) && (o.Nodes < 1 || o.Nodes > maxNodes || o.Cores < 1 || o.Cores > maxNodeCores) {
		return nil, fmt.Errorf("give both --nodes, from 1 to %d, and --cores, from 1 to %d", maxNodes, maxNodeCores)
	}
	read, err := siteconfig.Read(o.NodesFile, o.Script, s.findings.addFinding)
	if err != nil {
		return nil, err
	}
	for _, setting := range o.Settings {
		if err := set(read, setting); err != nil {
			return nil, fmt.Errorf("--set %s: %w", text.Printable(setting), err)
		}
	}
	s.config, s.nodesFrom = read.Config, read.NodesFrom
	if o.Nodes > 0 && len(s.nodesFrom) > 0 {
		return nil, fmt.Errorf("both --nodes and %s give the nodes; drop one of them", s.nodesFrom[0])
	}
	return s, nil
}

// effective has patterns for the server's attributes that bear on a simulation.
const effective = `backfill reservation_depth node_allocation node_pack node_packing node_sets* *_weight wait_cap
	expansion_* fairshare* limit.* soft_limit.* idle_limit.* max_running max_user_run max_group_run default_qos
	allowed_qos default_partition allowed_partitions preempt* no_backfill no_reservation floating_gres bare_nodes
	mem_scope`

func set(site *siteconfig.Site, setting string) error {
	name, value, _ := strings.Cut(setting, "=")
	bare := strings.TrimRight(name, "+-")
	change := api.Change{Name: strings.TrimSpace(bare), Operator: name[len(bare):] + "=", Value: strings.TrimSpace(value)}
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, strings.ToLower(change.Name))
		return matched
	}
	if names := strings.Fields(effective); !slices.ContainsFunc(names, matches) || change.Value == "" {
		return errors.New("write NAME=VALUE, with one of the names " + strings.Join(names, ", "))
	}
	_, err := site.Apply(&api.Directive{Command: api.Set, Kind: api.Server, Changes: []api.Change{change}})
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
