// Package mauicfg spells a configuration in the words of maui.cfg. [Write] gives the whole policy, and [Parties] the
// settings of users, groups, accounts, queues and QOS. What Maui has no word for becomes a comment. The package
// does no I/O of its own.
package mauicfg

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// Setting is one NAME=VALUE of a line such as USERCFG.
type Setting struct{ Name, Value string }

// Settings are those of one object.
type Settings []Setting

// Get returns the named value, or nothing.
func (list Settings) Get(name string) string {
	if i := slices.IndexFunc(list, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return list[i].Value
	}
	return ""
}

func (list Settings) String() string {
	words := make([]string, len(list))
	for i, s := range list {
		words[i] = s.Name + "=" + s.Value
	}
	return strings.Join(words, " ")
}

// add leaves out an empty value.
func (list *Settings) add(name, value string) {
	if value != "" {
		*list = append(*list, Setting{name, value})
	}
}

// Word returns Maui's word for a kind of party, as in USERCFG.
func Word(kind backends.PartyKind) string {
	switch kind {
	case "":
		return "SYS"
	case backends.Queue:
		return "CLASS"
	default:
		return strings.ToUpper(string(kind))
	}
}

// file writes the lines of a maui.cfg.
type file struct{ io.Writer }

// parameter writes nothing for an empty value.
func (f file) parameter(name, value string) {
	if value != "" {
		fmt.Fprintln(f, text.OneLine(fmt.Sprintf("%-30s  %s", name, value)))
	}
}

func (f file) number(name string, value float64) { f.parameter(name, config.FormatDecimal(value)) }

// remark writes those of an object's attributes that are set, as qmgr does.
func (f file) remark(object string, attributes api.Attributes, names ...string) {
	for _, name := range names {
		if value := attributes.Get(name); value != "" {
			fmt.Fprintln(f, text.OneLine(fmt.Sprintf("# set %s %s = %s", object, name, value)))
		}
	}
}

// Write writes the policy that is in force, with the defaults of what the site has left unset.
func Write(w io.Writer, c *config.Config) {
	f, policy, server := file{w}, c.Policy(), c.Server.Describe(nil)
	f.parameter("ADMIN1", userNames(c.Server.Managers))
	f.parameter("ADMIN2", userNames(c.Server.Operators))
	f.placement(c, &policy)
	fmt.Fprint(f, "\n# Priority Weights\n\n")
	f.weights(&policy, server)
	fmt.Fprint(f, "\n# Fair Share\n\n")
	f.fairShare(c, server)
	fmt.Fprint(f, "\n# Credentials\n\n")
	f.parties(c)
	fmt.Fprint(f, "\n# Nodes and Reservations\n\n")
	f.parameter("NODECFG[GLOBAL]", generics(policy.Floating).String())
	for _, n := range c.Nodes {
		var settings Settings
		settings.add("PARTITION", n.Partition)
		settings.add("GRES", strings.Join(n.Generic, ","))
		f.parameter("NODECFG["+n.Name+"]", settings.String())
	}
	for _, r := range policy.Reservations {
		f.reservation(&r, c.Reservation(r.Name).Describe(), len(c.Nodes))
	}
}

func userNames(entries []string) string {
	var names []string
	for _, entry := range entries {
		if name, _, _ := strings.Cut(entry, "@"); !strings.HasPrefix(name, "-") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func generics(counts map[string]int64) (settings Settings) {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		entries = append(entries, name+":"+strconv.FormatInt(counts[name], 10))
	}
	settings.add("GRES", strings.Join(entries, ","))
	return settings
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (f file) placement(c *config.Config, p *backends.Policy) {
	// Maui keeps these for each partition, and prints those for all of them with the index 0.
	f.parameter("BACKFILLPOLICY[0]", choose(p.Depth > 0, "FIRSTFIT", "NONE"))
	f.parameter("RESERVATIONDEPTH[0]", choose(p.Depth > 0, strconv.Itoa(p.Depth), ""))
	f.parameter("NODEALLOCATIONPOLICY[0]", map[backends.Allocation]string{
		backends.FirstFit: "FIRSTAVAILABLE", backends.Pack: "MINRESOURCE", backends.Spread: "CPULOAD",
	}[p.Allocation])
	f.parameter("JOBNODEMATCHPOLICY[0]", choose(c.Server.NodePacking.Value, "", "EXACTNODE"))
	f.parameter("NODEACCESSPOLICY", strings.ToUpper(cmp.Or(c.Server.Defaults.Get("naccesspolicy"), "shared")))
	if len(p.NodeSets) > 0 {
		f.parameter("NODESETPOLICY[0]", "ONEOF")
		f.parameter("NODESETATTRIBUTE[0]", "FEATURE")
		f.parameter("NODESETLIST[0]", strings.Join(p.NodeSets, " "))
		f.parameter("NODESETISOPTIONAL[0]", choose(p.LooseNodeSets, "TRUE", "FALSE"))
	}
	f.parameter("PREEMPTPOLICY", strings.ToUpper(string(cmp.Or(p.Treatments[backends.Party{}].Preemption,
		backends.ByRequeue))))
}

// weights gives each component the weight 1, so that its parts have their points as they are.
func (f file) weights(p *backends.Policy, server api.Attributes) {
	for _, component := range []string{"SERV", "CRED", "FS", "RES"} {
		f.number(component+"WEIGHT[0]", 1)
	}
	f.number("QUEUETIMEWEIGHT[0]", p.WaitWeight)
	f.number("QUEUETIMECAP[0]", p.WaitCap)
	f.number("XFACTORWEIGHT[0]", p.ExpansionWeight)
	f.number("XFACTORCAP[0]", p.ExpansionCap)
	f.parameter("XFMINWCLIMIT[0]", translate.FormatTime(p.ExpansionFloor))
	f.number("USERPRIOWEIGHT[0]", p.JobWeight)
	for _, kind := range api.PartyKinds {
		f.parameter(Word(backends.PartyKind(kind))+"WEIGHT[0]", cmp.Or(server.Get(config.PriorityWeightAttr(kind)), "1"))
	}
	f.number("CLASSWEIGHT[0]", p.QueueWeight)
	f.number("PROCWEIGHT[0]", p.SizeWeight)
	f.number("NODEWEIGHT[0]", p.NodeWeight)
	f.number("MEMWEIGHT[0]", p.MemoryWeight)
	f.number("WALLTIMEWEIGHT[0]", p.WalltimeWeight)
	f.number("PSWEIGHT[0]", p.CoreSecondWeight)
	f.number("RESCAP[0]", p.SizeCap)
}

func (f file) fairShare(c *config.Config, server api.Attributes) {
	p := c.FairShare()
	policy := choose(c.Tariff().Equivalents, "DEDICATEDPES", "DEDICATEDPS") + choose(p.Relative, "%", "")
	f.parameter("FSPOLICY", choose(p.Enabled, policy, "[NONE]"))
	f.parameter("FSINTERVAL", translate.FormatTime(p.Interval))
	f.parameter("FSDEPTH", strconv.Itoa(p.Depth))
	f.number("FSDECAY", p.Decay)
	for _, kind := range backends.PartyKinds {
		f.number("FS"+Word(kind)+"WEIGHT[0]", p.Weights[kind])
	}
	if p.Cap != nil {
		f.number("FSCAP[0]", *p.Cap)
	}
	f.remark("server", server, config.AttrFairshareTargetsOnly, config.AttrFairshareMemoryPerCore,
		config.AttrFairshareGPUCores)
}
