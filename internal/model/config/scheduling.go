package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// scheduling holds the server's attributes that [Config.Policy] reads.
type scheduling struct {
	backfill, nodePack, looseNodeSets                          Optional[bool]
	depth                                                      Optional[int]
	allocation, expansionFloor                                 string
	waitWeight, queueWeight, jobWeight, sizeWeight             Optional[float64]
	nodeWeight, memoryWeight, walltimeWeight, coreSecondWeight Optional[float64]
	expansionWeight, expansionCap, waitCap, sizeCap            Optional[float64]
	partyWeights                                               [len(api.PartyKinds)]Optional[float64]
	floating, nodeSets                                         []string
}

// The bounds of the policy. Those of the weights keep a minute of waiting from being lost in a sum of points.
const (
	maxDepth      = 1000
	MinWaitWeight = 0.001
	MaxWeight     = 1e6
	maxCap        = 1e9
)

func schedulingRows() []row[Server] {
	type S = Server
	rows := []row[S]{
		truth(AttrBackfill, func(s *S) *Optional[bool] { return &s.policy.backfill }),
		bounded(AttrReservationDepth, func(s *S) *Optional[int] { return &s.policy.depth }, 1, maxDepth),
		word(AttrNodeAllocation, func(s *S) *string { return &s.policy.allocation },
			choice(string(backends.FirstFit), string(backends.Pack), string(backends.Spread))),
		decimal(AttrWaitWeight, func(s *S) *Optional[float64] { return &s.policy.waitWeight }, MinWaitWeight, MaxWeight),
		decimal(AttrQueuePriorityWeight, func(s *S) *Optional[float64] { return &s.policy.queueWeight }, 0, MaxWeight),
		decimal(AttrJobPriorityWeight, func(s *S) *Optional[float64] { return &s.policy.jobWeight }, 0, MaxWeight),
		decimal(AttrSizeWeight, func(s *S) *Optional[float64] { return &s.policy.sizeWeight }, -MaxWeight, MaxWeight),
		signedWeight(AttrNodeWeight, func(s *S) *Optional[float64] { return &s.policy.nodeWeight }),
		signedWeight(AttrMemoryWeight, func(s *S) *Optional[float64] { return &s.policy.memoryWeight }),
		signedWeight(AttrWalltimeWeight, func(s *S) *Optional[float64] { return &s.policy.walltimeWeight }),
		signedWeight(AttrCoreSecondWeight, func(s *S) *Optional[float64] { return &s.policy.coreSecondWeight }),
		decimal(AttrSizeCap, func(s *S) *Optional[float64] { return &s.policy.sizeCap }, 0, maxCap),
		decimal(AttrWaitCap, func(s *S) *Optional[float64] { return &s.policy.waitCap }, 0, maxCap),
		decimal(AttrExpansionWeight, func(s *S) *Optional[float64] { return &s.policy.expansionWeight }, 0, MaxWeight),
		decimal(AttrExpansionCap, func(s *S) *Optional[float64] { return &s.policy.expansionCap }, 0, maxCap),
		word(AttrExpansionMinWalltime, func(s *S) *string { return &s.policy.expansionFloor }, walltime),
		list(AttrNodeSets, func(s *S) *[]string { return &s.policy.nodeSets }, plainName),
		truth(AttrNodeSetsOptional, func(s *S) *Optional[bool] { return &s.policy.looseNodeSets }),
		keyedList(AttrFloatingGres, func(s *S) *[]string { return &s.policy.floating }, generic),
	}
	for i, kind := range api.PartyKinds {
		weight := func(s *S) *Optional[float64] { return &s.policy.partyWeights[i] }
		rows = append(rows, decimal(PriorityWeightAttr(kind), weight, 0, MaxWeight))
	}
	return forManagers(rows...)
}

func signedWeight(name string, field func(*Server) *Optional[float64]) row[Server] {
	return decimal(name, field, -MaxWeight, MaxWeight)
}

// Policy returns the native backend's policy, but for FairShare, which needs the record of past use.
func (c *Config) Policy() backends.Policy {
	s := &c.Server.policy
	p := backends.Policy{
		WaitWeight:  s.waitWeight.Or(1),
		QueueWeight: s.queueWeight.Or(100),
		JobWeight:   s.jobWeight.Or(1),
		SizeWeight:  s.sizeWeight.Value,
		Allocation:  backends.Allocation(s.allocation),
		Floating:    genericCounts(s.floating),
		NodeWeight:  s.nodeWeight.Value, MemoryWeight: s.memoryWeight.Value, WalltimeWeight: s.walltimeWeight.Value,
		CoreSecondWeight: s.coreSecondWeight.Value, WaitCap: s.waitCap.Value, ExpansionWeight: s.expansionWeight.Value,
		ExpansionCap: s.expansionCap.Value, ExpansionFloor: durationOf(s.expansionFloor), Treatments: c.treatments(),
		Partitions: c.partitions(), NodeSets: s.nodeSets, LooseNodeSets: s.looseNodeSets.Value, SizeCap: s.sizeCap.Value,
	}
	if s.backfill.Or(true) {
		p.Depth = s.depth.Or(4)
	}
	switch {
	case s.allocation != "":
	case !s.nodePack.IsSet:
		p.Allocation = backends.FirstFit
	case s.nodePack.Value:
		p.Allocation = backends.Pack
	default:
		p.Allocation = backends.Spread
	}
	taken := c.keptNodes()
	for _, r := range c.Reservations {
		if scheduled, ok := c.scheduled(r, taken); ok {
			p.Reservations = append(p.Reservations, scheduled)
		}
	}
	return p
}

// partitions lists those of the nodes, unless no node has one.
func (c *Config) partitions() (names []string) {
	for _, n := range c.Nodes {
		if name := cmp.Or(n.Partition, backends.Default); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if slices.Equal(names, []string{backends.Default}) {
		return nil
	}
	return names
}

func (a *application) sets(name string) bool {
	return slices.ContainsFunc(a.Changes, func(change api.Change) bool { return strings.EqualFold(change.Name, name) })
}

// NativeNodes returns the nodes of the native backend. GPUs is -1 for a node that is to use as many as it finds.
func (c *Config) NativeNodes() []backends.Node {
	nodes := make([]backends.Node, len(c.Nodes))
	for i, n := range c.Nodes {
		var memory int64
		if n.Memory != "" {
			memory, _ = translate.Amount("mem", n.Memory)
		}
		nodes[i] = backends.Node{
			Name: n.Name, Cores: n.Cores.Value, GPUs: n.GPUs.Or(-1), Memory: memory, Features: n.Properties,
			Generic: genericCounts(n.Generic), Offline: n.Offline, Note: n.Note,
			Partition: n.Partition,
		}
	}
	return nodes
}

// notePolicy reports settings that others undo. They are not refused, since a script sets them one at a time.
func (a *application) notePolicy(c *Config) {
	s := &c.Server.policy
	if s.nodePack.IsSet && s.allocation != "" && a.sets(AttrNodePack) {
		a.note(translate.Ignored, AttrNodePack, "node_allocation is set, and decides")
	}
	if s.depth.IsSet && !s.backfill.Or(true) && a.sets(AttrReservationDepth) {
		a.note(translate.Ignored, AttrReservationDepth, "backfill is off, so jobs start strictly in order")
	}
}

// generic checks one NAME:COUNT.
func generic(value string) (string, error) {
	name, digits := splitEntry(value)
	count, err := strconv.ParseUint(digits, 10, 31)
	switch {
	case strings.EqualFold(name, "gpu") || strings.EqualFold(name, "gpus"):
		return "", errors.New("GPUs are counted by a node's attribute gpus")
	case err != nil || checkName("resource", name, unicode.IsLetter) != nil:
		return "", fmt.Errorf("%q is not NAME:COUNT, such as matlab:4; commas go between resources", value)
	}
	return name + ":" + strconv.FormatUint(count, 10), nil
}

func genericCounts(entries []string) map[string]int64 {
	if len(entries) == 0 {
		return nil
	}
	counts := make(map[string]int64, len(entries))
	for _, entry := range entries {
		name, digits := splitEntry(entry)
		counts[name], _ = strconv.ParseInt(digits, 10, 64) // Checked by generic.
	}
	return counts
}

// checkGenerics keeps a name from standing for two things, since a job cannot say which it means.
func (c *Config) checkGenerics() error {
	floating := genericCounts(c.Server.policy.floating)
	if floating == nil {
		return nil
	}
	for _, n := range c.Nodes {
		for _, entry := range n.Generic {
			name, _ := splitEntry(entry)
			if _, floats := floating[name]; floats {
				return pbs.Refusef(pbs.InvalidRequest, "%s cannot be in both floating_gres and the gres of node %s", name, n.Name)
			}
		}
	}
	return nil
}
