package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/translate"
)

// sharing holds the server's attributes that [Config.FairShare] reads.
type sharing struct {
	fairShare, targetsOnly, relative Optional[bool]
	windows                          Optional[int]
	interval, charge, memoryPerCore  string
	decay, mostPoints, gpuCores      Optional[float64]
	// weights are in the order of [backends.PartyKinds].
	weights [len(backends.PartyKinds)]Optional[float64]
	targets []string
}

// More of the server's attributes for fair share.
const (
	AttrFairshareTargetsOnly   = "fairshare_targets_only"
	AttrFairshareRelative      = "fairshare_relative"
	AttrFairshareCap           = "fairshare_cap"
	AttrFairshareCharge        = "fairshare_charge"
	AttrFairshareMemoryPerCore = "fairshare_memory_per_core"
	AttrFairshareGPUCores      = "fairshare_gpu_cores"
)

// The values of fairshare_charge.
const (
	ChargeCores       = "cores"
	ChargeEquivalents = "equivalents"
)

// AttrFairshareWeight names the attribute that weighs the use by a kind of party.
func AttrFairshareWeight(kind backends.PartyKind) string {
	return "fairshare_" + string(kind) + "_weight"
}

// MaxFairshareCap bounds fairshare_cap. No job could get more points.
const MaxFairshareCap = float64(100*len(backends.PartyKinds)) * MaxWeight

const maxWindows = int(fairshare.MaxWindow / fairshare.Grain)

func sharingRows() []row[Server] {
	type S = Server
	rows := []row[S]{truth(AttrFairshare, func(s *S) *Optional[bool] { return &s.shares.fairShare })}
	for i, kind := range backends.PartyKinds {
		weight := func(s *S) *Optional[float64] { return &s.shares.weights[i] }
		rows = append(rows, decimal(AttrFairshareWeight(kind), weight, 0, MaxWeight))
	}
	return forManagers(append(rows,
		word(AttrFairshareInterval, func(s *S) *string { return &s.shares.interval }, interval),
		bounded(AttrFairshareDepth, func(s *S) *Optional[int] { return &s.shares.windows }, 1, maxWindows),
		decimal(AttrFairshareDecay, func(s *S) *Optional[float64] { return &s.shares.decay }, 0, 1),
		keyedList(AttrFairshareTargets, func(s *S) *[]string { return &s.shares.targets }, target),
		truth(AttrFairshareTargetsOnly, func(s *S) *Optional[bool] { return &s.shares.targetsOnly }),
		truth(AttrFairshareRelative, func(s *S) *Optional[bool] { return &s.shares.relative }),
		decimal(AttrFairshareCap, func(s *S) *Optional[float64] { return &s.shares.mostPoints }, 0, MaxFairshareCap),
		word(AttrFairshareCharge, func(s *S) *string { return &s.shares.charge }, choice(ChargeCores, ChargeEquivalents)),
		word(AttrFairshareMemoryPerCore, func(s *S) *string { return &s.shares.memoryPerCore }, memoryPerCore),
		decimal(AttrFairshareGPUCores, func(s *S) *Optional[float64] { return &s.shares.gpuCores }, 0, fairshare.MaxCharge),
	)...)
}

// FairShare returns how past use is counted and weighed.
func (c *Config) FairShare() fairshare.Policy {
	s := &c.Server.shares
	p := fairshare.Policy{
		Enabled: s.fairShare.Or(true), TargetsOnly: s.targetsOnly.Value, Relative: s.relative.Value,
		Interval: cmp.Or(durationOf(s.interval), 24*time.Hour), Depth: s.windows.Or(7), Decay: s.decay.Or(0.8),
		Weights: map[backends.PartyKind]float64{backends.User: 10, backends.Group: 2, backends.Account: 2},
	}
	for i, kind := range backends.PartyKinds {
		if s.weights[i].IsSet {
			p.Weights[kind] = s.weights[i].Value
		}
	}
	if s.mostPoints.IsSet {
		p.Cap = new(s.mostPoints.Value)
	}
	if len(s.targets) > 0 {
		p.Targets = map[backends.Party]fairshare.Target{}
	}
	for _, entry := range s.targets {
		party, target, _ := parseTarget(entry)
		p.Targets[party] = target
	}
	return p
}

// Tariff returns what a job that starts now is charged for.
func (c *Config) Tariff() fairshare.Tariff {
	s := &c.Server.shares
	t := fairshare.Tariff{GPUCores: s.gpuCores.Value, Equivalents: s.charge == ChargeEquivalents}
	if s.memoryPerCore != "" {
		t.MemoryPerCore, _ = translate.Amount("mem", s.memoryPerCore)
	}
	return t
}

// GrantedQOS is [Config.QOSOf] for a job that is known from a log. Its credentials have the QOS that it asked for.
func (c *Config) GrantedQOS(who backends.Credentials) string {
	job := &pbs.Job{Owner: who.User, Group: who.Group, Queue: who.Queue}
	job.Account, job.Resources = who.Account, pbs.Resources{{Resource: translate.Resource{Name: "qos", Value: who.QOS}}}
	return c.QOSOf(job)
}

// memoryPerCore catches a forgotten unit, which would charge a job as millions of cores.
func memoryPerCore(value string) (string, error) {
	if bytes, ok := translate.Amount("mem", value); !ok || bytes < 1<<20 {
		return "", errors.New("give a size of at least 1mb, such as 4gb")
	}
	return size(value)
}

func interval(value string) (string, error) {
	seconds, ok := translate.Amount("walltime", value)
	span := time.Duration(seconds) * time.Second
	if !ok || (fairshare.Policy{Interval: span, Depth: 1}).Check() != nil {
		return "", fmt.Errorf("give whole hours, from 01:00:00 to %s", translate.FormatTime(fairshare.MaxWindow))
	}
	return translate.FormatTime(span), nil
}

func parseTarget(entry string) (party backends.Party, target fairshare.Target, ok bool) {
	key, amount := splitEntry(entry)
	kind, name, _ := strings.Cut(key, ":")
	party = backends.Party{Kind: backends.PartyKind(strings.ToLower(kind)), Name: name}
	for _, bound := range [...]fairshare.Bound{fairshare.Floor, fairshare.Ceiling} {
		if number, found := strings.CutSuffix(amount, bound.Sign()); found {
			amount, target.Bound = number, bound
			break
		}
	}
	percent, err := strconv.ParseFloat(strings.TrimSuffix(amount, "%"), 64)
	target.Percent = percent
	isParty := name != "" && slices.Contains(backends.PartyKinds[:], party.Kind)
	return party, target, isParty && err == nil && percent >= 0 && percent <= 100
}

func target(value string) (string, error) {
	party, t, ok := parseTarget(value)
	if !ok {
		return "", fmt.Errorf("%q is not KIND:NAME:PERCENT, with user, group, account, queue or qos, and 0 to 100 percent "+
			"that may end in + or -", value)
	}
	return noControls(string(party.Kind) + ":" + party.Name + ":" + FormatDecimal(t.Percent) + t.Bound.Sign())
}

func (a *application) noteSharing(c *Config) {
	if err := c.FairShare().Check(); err != nil && (a.sets(AttrFairshareDepth) || a.sets(AttrFairshareInterval)) {
		a.note(translate.Approximated, AttrFairshareDepth, err.Error()+"; older use does not count")
	}
}
