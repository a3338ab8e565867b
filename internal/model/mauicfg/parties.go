package mauicfg

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// Parties has the settings of each party that the configuration names. The zero party is the server.
type Parties map[backends.Party]Settings

// PartiesOf gathers limits and fair-share targets under the party that they are about, wherever qmgr has them.
func PartiesOf(c *config.Config) Parties {
	all, treatments := Parties{}, c.Policy().Treatments
	for party, attributes := range objectsOf(c) {
		all[party] = settingsOf(party.Kind, attributes, treatments[party])
	}
	for party, target := range c.FairShare().Targets {
		all[party] = append(all[party], Setting{"FSTARGET", config.FormatDecimal(target.Percent) + target.Bound.Sign()})
	}
	all.addLimits(c.Limits().List)
	return all
}

// Names returns those of one kind, sorted.
func (all Parties) Names(kind backends.PartyKind) (names []string) {
	for party := range all {
		if party.Kind == kind {
			names = append(names, party.Name)
		}
	}
	slices.Sort(names)
	return names
}

// InForce returns a party's settings, with those of its kind's default where it has none.
func (all Parties) InForce(party backends.Party) Settings {
	settings := slices.Clone(all[party])
	for _, fallback := range all[backends.Party{Kind: party.Kind, Name: backends.Default}] {
		if settings.Get(fallback.Name) == "" {
			settings = append(settings, fallback)
		}
	}
	return settings
}

// Limits returns the settings that bound what jobs hold or ask for.
func (list Settings) Limits() Settings {
	return slices.DeleteFunc(slices.Clone(list),
		func(s Setting) bool { return !strings.HasPrefix(strings.TrimPrefix(s.Name, "O"), "MAX") })
}

func objectsOf(c *config.Config) map[backends.Party]api.Attributes {
	objects := map[backends.Party]api.Attributes{{}: c.Server.Describe(nil)}
	for _, q := range c.Queues {
		objects[backends.Party{Kind: backends.Queue, Name: q.Name}] = q.Describe(nil)
	}
	for _, kind := range api.PartyKinds {
		for _, p := range c.Parties(kind) {
			objects[p.Party] = p.Describe()
		}
	}
	return objects
}

func settingsOf(kind backends.PartyKind, a api.Attributes, t backends.Treatment) (s Settings) {
	s.add("PRIORITY", a.Get(config.AttrPriority))
	s.add("QDEF", a.Get(config.AttrDefaultQOS))
	s.add("QLIST", strings.Join(a.Members(config.AttrAllowedQOS), ":"))
	s.add("PDEF", a.Get(config.AttrDefaultPartition))
	s.add("PLIST", strings.Join(a.Members(config.AttrAllowedPartitions), ":"))
	s.add(choose(kind == backends.QOS, "QFLAGS", "JOBFLAGS"), flagsOf(a, t))
	if kind == backends.QOS {
		s.add("QTWEIGHT", a.Get(config.AttrWaitWeight))
		s.add("XFWEIGHT", a.Get(config.AttrExpansionWeight))
	}
	s.add("HOSTLIST", strings.Join(slices.Sorted(maps.Keys(t.Hosts)), ","))
	s.add("DEFAULT.FEATURES", strings.Join(t.Features, ":"))
	s.add("DEFAULT.WCLIMIT", a.Get(config.AttrResourcesDefault+".walltime"))
	maximum := func(resource string) string { return a.Get(config.AttrResourcesMax + "." + resource) }
	s.add("MAX.WCLIMIT", maximum("walltime"))
	s.add("MAX.NODE", maximum("nodect"))
	s.add("MAX.PROC", cmp.Or(maximum("procct"), maximum("procs"), maximum("ncpus")))
	return s
}

func flagsOf(a api.Attributes, t backends.Treatment) string {
	exempt := a.Members(config.AttrExemptFrom)
	fromAll := len(exempt) == len(backends.PartyKinds)
	var flags []string
	for flag, applies := range map[string]bool{
		"PREEMPTOR": t.Preempts, "PREEMPTEE": t.Preemptible, "NOBF": t.NoBackfill, "NORESERVATION": t.NoReservation,
		"IGNUSER":   !fromAll && slices.Contains(exempt, string(api.User)),
		"IGNSYSTEM": !fromAll && slices.Contains(exempt, string(api.Server)),
		"IGNALL":    fromAll,
	} {
		if applies {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return strings.Join(flags, ":")
}

// limit is one of Maui's limits on a party, such as MAXPROC[USER].
type limit struct {
	party backends.Party
	name  string
}

func limitOf(r quota.Rule) limit {
	prefix := map[quota.Tier]string{quota.Idle: "MAXI", quota.Override: "OMAX"}[r.Tier]
	l := limit{r.Owner, cmp.Or(prefix, "MAX") + r.Measure.MauiName()}
	switch {
	case r.Per.Kind == "":
	case r.Owner.Kind == "":
		l.party = r.Per
	default:
		l.name += "[" + strings.TrimSuffix(Word(r.Per.Kind)+":"+r.Per.Name, ":"+backends.Default) + "]"
	}
	return l
}

// addLimits writes a soft limit and its hard one as SOFT,HARD. Of two names for one limit, the lower holds.
func (all Parties) addLimits(rules []quota.Rule) {
	var order []limit
	hard, soft := map[limit]*quota.Rule{}, map[limit]*quota.Rule{}
	for _, r := range rules {
		l, tier := limitOf(r), hard
		if hard[l] == nil && soft[l] == nil {
			order = append(order, l)
		}
		if r.Tier == quota.Soft {
			tier = soft
		}
		if tier[l] == nil || r.Amount < tier[l].Amount {
			tier[l] = &r
		}
	}
	for _, l := range order {
		fallback := limit{backends.Party{Kind: l.party.Kind, Name: backends.Default}, l.name}
		value := amountOf(cmp.Or(hard[l], hard[fallback]))
		if soft[l] != nil {
			value = amountOf(soft[l]) + "," + value
		}
		all[l.party] = append(all[l.party], Setting{l.name, value})
	}
}

// amountOf gives -1 for no limit, and memory in megabytes.
func amountOf(r *quota.Rule) string {
	switch {
	case r == nil || r.Amount == quota.Unlimited:
		return "-1"
	case r.Measure == quota.Memory:
		return strconv.FormatInt(r.Amount>>20, 10)
	}
	return strconv.FormatInt(r.Amount, 10)
}

func (f file) parties(c *config.Config) {
	all, objects := PartiesOf(c), objectsOf(c)
	f.parameter("SYSCFG", all[backends.Party{}].String())
	f.remark("server", objects[backends.Party{}], config.AttrPreemptGrace)
	for _, kind := range backends.PartyKinds {
		for _, name := range all.Names(kind) {
			party := backends.Party{Kind: kind, Name: name}
			f.parameter(Word(kind)+"CFG["+name+"]", cmp.Or(all[party].String(), "PRIORITY=0"))
			f.remark(party.String(), objects[party], config.AttrPreemptPolicy, config.AttrPreemptGrace, config.AttrExemptFrom)
		}
	}
}
