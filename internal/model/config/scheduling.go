package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/translate"
)

// scheduling holds the server's attributes that [Config.Policy] and [Config.FairShare] read.
type scheduling struct {
	backfill, nodePack, fairShare                  Optional[bool]
	depth, windows                                 Optional[int]
	allocation, interval                           string
	waitWeight, queueWeight, jobWeight, sizeWeight Optional[float64]
	userWeight, groupWeight, accountWeight, decay  Optional[float64]
	targets, floating                              []string
}

// The bounds of the policy. Those of the weights keep a minute of waiting from being lost in a sum of points.
const (
	maxDepth      = 1000
	maxWindows    = int(fairshare.MaxWindow / fairshare.Grain)
	MinWaitWeight = 0.001
	MaxWeight     = 1e6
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
		truth(AttrFairshare, func(s *S) *Optional[bool] { return &s.policy.fairShare }),
		decimal("fairshare_user_weight", func(s *S) *Optional[float64] { return &s.policy.userWeight }, 0, MaxWeight),
		decimal("fairshare_group_weight", func(s *S) *Optional[float64] { return &s.policy.groupWeight }, 0, MaxWeight),
		decimal("fairshare_account_weight", func(s *S) *Optional[float64] { return &s.policy.accountWeight }, 0, MaxWeight),
		word(AttrFairshareInterval, func(s *S) *string { return &s.policy.interval }, interval),
		bounded(AttrFairshareDepth, func(s *S) *Optional[int] { return &s.policy.windows }, 1, maxWindows),
		decimal(AttrFairshareDecay, func(s *S) *Optional[float64] { return &s.policy.decay }, 0, 1),
		keyedList(AttrFairshareTargets, func(s *S) *[]string { return &s.policy.targets }, target),
		keyedList(AttrFloatingGres, func(s *S) *[]string { return &s.policy.floating }, generic),
	}
	for i := range rows {
		rows[i].role = Manager
	}
	return rows
}

// Policy returns the native backend's policy, but for FairShare, which needs the record of past use.
func (c *Config) Policy() backends.Policy {
	s := &c.Server.policy
	p := backends.Policy{
		WaitWeight: s.waitWeight.Or(1), QueueWeight: s.queueWeight.Or(100), JobWeight: s.jobWeight.Or(1),
		SizeWeight: s.sizeWeight.Value, Allocation: backends.Allocation(s.allocation),
		Floating: genericCounts(s.floating),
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
	for _, r := range c.Reservations {
		if r.Start != 0 {
			p.Reservations = append(p.Reservations, r.scheduled())
		}
	}
	return p
}

// FairShare returns how past use is counted and weighed.
func (c *Config) FairShare() fairshare.Policy {
	s := &c.Server.policy
	seconds, _ := translate.Amount("walltime", s.interval)
	p := fairshare.Policy{
		Enabled: s.fairShare.Or(true), UserWeight: s.userWeight.Or(10), GroupWeight: s.groupWeight.Or(2),
		AccountWeight: s.accountWeight.Or(2), Interval: cmp.Or(time.Duration(seconds)*time.Second, 24*time.Hour),
		Depth: s.windows.Or(7), Decay: s.decay.Or(0.8),
	}
	if len(s.targets) > 0 {
		p.Targets = map[fairshare.Party]float64{}
	}
	for _, entry := range s.targets {
		party, percent := splitEntry(entry)
		kind, name, _ := strings.Cut(party, ":")
		// Checked by target.
		p.Targets[fairshare.Party{Kind: fairshare.Kind(kind), Name: name}], _ = strconv.ParseFloat(percent, 64)
	}
	return p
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
		}
	}
	return nodes
}

func interval(value string) (string, error) {
	seconds, ok := translate.Amount("walltime", value)
	span := time.Duration(seconds) * time.Second
	if !ok || (fairshare.Policy{Interval: span, Depth: 1}).Check() != nil {
		return "", fmt.Errorf("give whole hours, from 01:00:00 to %s", translate.FormatTime(fairshare.MaxWindow))
	}
	return translate.FormatTime(span), nil
}

// notePolicy reports settings that others undo. They are not refused, since a script sets them one at a time.
func (a *application) notePolicy(c *Config) {
	s := &c.Server.policy
	sets := func(name string) bool {
		return slices.ContainsFunc(a.Changes, func(change api.Change) bool { return strings.EqualFold(change.Name, name) })
	}
	if err := c.FairShare().Check(); err != nil && (sets(AttrFairshareDepth) || sets(AttrFairshareInterval)) {
		a.note(translate.Approximated, AttrFairshareDepth, err.Error()+"; older use does not count")
	}
	if s.nodePack.IsSet && s.allocation != "" && sets(AttrNodePack) {
		a.note(translate.Ignored, AttrNodePack, "node_allocation is set, and decides")
	}
	if s.depth.IsSet && !s.backfill.Or(true) && sets(AttrReservationDepth) {
		a.note(translate.Ignored, AttrReservationDepth, "backfill is off, so jobs start strictly in order")
	}
}

func target(value string) (string, error) {
	party, percent := splitEntry(value)
	kind, name, _ := strings.Cut(party, ":")
	kind = strings.ToLower(kind)
	share, err := strconv.ParseFloat(strings.TrimSuffix(percent, "%"), 64)
	isKind := slices.Contains([]fairshare.Kind{fairshare.User, fairshare.Group, fairshare.Account}, fairshare.Kind(kind))
	if isShare := err == nil && share >= 0 && share <= 100; !isKind || name == "" || !isShare {
		return "", fmt.Errorf(
			"%q is not user:NAME:PERCENT, group:NAME:PERCENT or account:NAME:PERCENT, with 0 to 100 percent", value)
	}
	return noControls(kind + ":" + name + ":" + FormatDecimal(share))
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
