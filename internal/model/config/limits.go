package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

// Unlimited is the value of a limit that lifts a default.
const Unlimited = "unlimited"

const maxLimit = 1 << 60

// limitRow is an attribute that is written NAME.MEASURE, NAME.MEASURE.KIND or NAME.MEASURE.KIND.PARTY.
func limitRow[T any](name string, field func(*T) *pbs.Resources) row[T] {
	r := resources(name, field)
	r.change = func(o *T, e edit) error {
		if e.operator == "" && e.resource == "" {
			*field(o) = nil
			return nil
		}
		measure, per, err := parseLimitKey(e.resource)
		key := strings.TrimSuffix(measure.String()+"."+string(per.Kind), ".")
		if per.Name != "" && per.Name != backends.Default {
			key += "." + per.Name
		}
		switch {
		case err != nil:
			return err
		case name == AttrOverrideLimit && per.Kind != "":
			return errors.New("an override holds for all kinds of party; write only the measure")
		case e.operator == "":
			*field(o) = field(o).Without(key)
			return nil
		case e.operator != "=":
			return errOnlyAssigned
		}
		value, err := e.spell(func(text string) (string, error) { return spellLimit(measure, text) }, e.value)
		*field(o) = field(o).With(pbs.Resource{Resource: translate.Resource{Name: key, Value: value}})
		return err
	}
	return r
}

func parseLimitKey(key string) (measure quota.Measure, per backends.Party, err error) {
	word, rest, _ := strings.Cut(key, ".")
	kind, name, _ := strings.Cut(rest, ".")
	measure, known := quota.MeasureNamed(strings.ToLower(word))
	if !known {
		return measure, per, errors.New("put one of jobs, cores, nodes, memory, gpus, core_seconds and seconds after a dot")
	}
	if rest == "" {
		return measure, per, nil
	}
	per = backends.Party{Kind: backends.PartyKind(strings.ToLower(kind)), Name: cmp.Or(name, backends.Default)}
	if !slices.Contains(backends.PartyKinds[:], per.Kind) {
		err = fmt.Errorf("%q is not user, group, account, queue or qos", kind)
	}
	return measure, per, err
}

func spellLimit(measure quota.Measure, text string) (string, error) {
	if strings.EqualFold(text, Unlimited) {
		return Unlimited, nil
	}
	switch amount, ok := limitAmount(measure, text); {
	case measure == quota.Memory && ok:
		return size(text)
	case measure == quota.Memory:
		return "", errors.New("give a size such as 512gb, or " + Unlimited)
	case ok:
		return strconv.FormatInt(amount, 10), nil
	}
	return "", errors.New("give a whole number from 0, or " + Unlimited)
}

func limitAmount(measure quota.Measure, text string) (amount int64, ok bool) {
	amount, err := strconv.ParseInt(text, 10, 64)
	ok = err == nil
	switch {
	case text == Unlimited:
		return quota.Unlimited, true
	case measure == quota.Memory:
		amount, ok = translate.Amount("mem", text)
	case strings.Contains(text, ":") && (measure == quota.CoreSeconds || measure == quota.Seconds):
		amount, ok = translate.Amount("walltime", text)
	}
	return amount, ok && amount >= 0 && amount <= maxLimit
}

// Limits returns the table of limits on what runs and on what waits.
func (c *Config) Limits() (rules quota.Rules) {
	add := func(owner backends.Party, tier quota.Tier, attribute string, list pbs.Resources) {
		for _, r := range list {
			// Both were checked when they were set.
			measure, per, _ := parseLimitKey(r.Name)
			amount, _ := limitAmount(measure, r.Value)
			rules.List = append(rules.List, quota.Rule{
				Owner: owner, Per: per, Tier: tier, Measure: measure, Amount: amount, Attribute: attribute + "." + r.Name,
			})
		}
	}
	addAll := func(owner backends.Party, p *privileges) {
		add(owner, quota.Hard, AttrLimit, p.limits)
		add(owner, quota.Soft, AttrSoftLimit, p.softLimits)
		add(owner, quota.Idle, AttrIdleLimit, p.idleLimits)
	}
	addAll(backends.Party{}, &c.Server.privileges)
	rules.List = append(rules.List, c.Server.torqueLimits(backends.Party{})...)
	for _, q := range c.Queues {
		owner := backends.Party{Kind: backends.Queue, Name: q.Name}
		addAll(owner, &q.privileges)
		rules.List = append(rules.List, q.torqueLimits(owner)...)
	}
	for _, p := range slices.Concat(c.parties[:]...) {
		addAll(p.Party, &p.privileges)
		add(p.Party, quota.Override, AttrOverrideLimit, p.overrides)
	}
	rules.Exemptions = c.exemptions()
	return rules
}

// torqueLimits returns those of Torque's three attributes, for which zero is none.
func (p *Policy) torqueLimits(owner backends.Party) (rules []quota.Rule) {
	add := func(attribute string, most Optional[int], per backends.Party) {
		if most.Value > 0 {
			rules = append(rules, quota.Rule{Owner: owner, Per: per, Amount: int64(most.Value), Attribute: attribute})
		}
	}
	add(AttrMaxRunning, p.MaxRunning, backends.Party{})
	add(AttrMaxUserRun, p.MaxUserRun, backends.Party{Kind: backends.User, Name: backends.Default})
	add(AttrMaxGroupRun, p.MaxGroupRun, backends.Party{Kind: backends.Group, Name: backends.Default})
	return rules
}

func (c *Config) exemptions() map[string][]backends.PartyKind {
	all := map[string][]backends.PartyKind{}
	for _, qos := range c.Parties(api.QOS) {
		for _, owner := range qos.exemptions {
			// The server's kind is empty.
			all[qos.Name] = append(all[qos.Name], backends.PartyKind(strings.TrimPrefix(owner, string(api.Server))))
		}
	}
	return all
}
