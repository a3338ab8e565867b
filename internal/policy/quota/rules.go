package quota

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// Tier is the kind of a rule.
type Tier int

const (
	// Hard is never passed.
	Hard Tier = iota
	// Soft is passed only with nodes that no job within its soft limits can use.
	Soft
	// Idle bounds the waiting jobs that gain priority.
	Idle
	// Override belongs to a QOS. For its jobs, it takes the place of the other parties' hard and soft limits.
	Override
	tiers
)

// Rule is one row of the table of limits. It counts the jobs of Owner, and among those each party of the kind Per
// apart. The name [backends.Default] in either stands for each party that no other rule names.
type Rule struct {
	Owner, Per backends.Party
	Tier       Tier
	Measure    Measure
	Amount     int64
	// Attribute is the rule's name in qmgr.
	Attribute string
}

// Rules is a site's whole table.
type Rules struct {
	List []Rule
	// Exemptions lists, for a QOS, the owners whose limits its jobs may pass. The empty kind is the server.
	Exemptions map[string][]backends.PartyKind
}

// scope has a name for each of the kinds by which jobs are counted together, in the order of [backends.PartyKinds].
type scope [len(backends.PartyKinds)]string

func (r *Rule) scope() (s scope) {
	for i, kind := range backends.PartyKinds {
		switch kind {
		case r.Owner.Kind:
			s[i] = r.Owner.Name
		case r.Per.Kind:
			s[i] = r.Per.Name
		default:
		}
	}
	return s
}

func (s scope) String() string {
	var parties []string
	for i, name := range s {
		if name != "" {
			parties = append(parties, backends.Party{Kind: backends.PartyKinds[i], Name: name}.String())
		}
	}
	return cmp.Or(strings.Join(parties, " in "), "the server")
}

// table is the rules by their scope.
type table struct {
	Rules
	byScope map[scope]*[tiers][measures]*Rule
	// forms are the rules' scopes with Default for each name.
	forms    []scope
	hasTimed bool
}

func newTable(rules Rules) table {
	t := table{Rules: rules, byScope: map[scope]*[tiers][measures]*Rule{}}
	for i := range rules.List {
		r := &rules.List[i]
		s := r.scope()
		if t.byScope[s] == nil {
			t.byScope[s] = new([tiers][measures]*Rule)
		}
		// Torque's attributes are second names for some limits.
		if place := &t.byScope[s][r.Tier][r.Measure]; *place == nil || r.Amount < (*place).Amount {
			*place = r
		}
		for i := range s {
			if s[i] != "" {
				s[i] = backends.Default
			}
		}
		if !slices.Contains(t.forms, s) {
			t.forms = append(t.forms, s)
		}
		t.hasTimed = t.hasTimed || r.Measure.isTimed()
	}
	return t
}

// scopeOf fills in a form with a job's names. It fails if the job lacks one of them.
func scopeOf(form scope, who backends.Credentials) (s scope, ok bool) {
	for i, party := range who.Parties() {
		if form[i] != "" && party.Name == "" {
			return s, false
		} else if form[i] != "" {
			s[i] = party.Name
		}
	}
	return s, true
}

// fallbacks returns a scope, and then the ever less particular ones whose rules hold for it too.
func (s scope) fallbacks() []scope {
	all := []scope{s}
	for i, name := range slices.Backward(s[:]) {
		for k := len(all) - 1; k >= 0 && name != ""; k-- {
			wider := all[k]
			wider[i] = backends.Default
			all = append(all, wider)
		}
	}
	defaults := func(s scope) int {
		return len(slices.DeleteFunc(s[:], func(name string) bool { return name != backends.Default }))
	}
	slices.SortStableFunc(all, func(a, b scope) int { return defaults(a) - defaults(b) })
	return all
}

// rulesFor picks the rule of each tier that holds in a scope. A hard limit also sets aside the wider soft ones.
func (t *table) rulesFor(s scope, m Measure, qos string) (chosen [Override]*Rule) {
	for _, wider := range s.fallbacks() {
		if given := t.byScope[wider]; given != nil {
			if chosen[Hard] == nil {
				chosen[Hard], chosen[Soft] = given[Hard][m], cmp.Or(chosen[Soft], given[Soft][m])
			}
			chosen[Idle] = cmp.Or(chosen[Idle], given[Idle][m])
		}
	}
	var override *Rule
	if given := t.byScope[scope{len(s) - 1: qos}]; given != nil && qos != "" && s[len(s)-1] == "" {
		override = given[Override][m]
	}
	for tier, r := range chosen {
		switch {
		case r == nil:
		case slices.Contains(t.Exemptions[qos], r.Owner.Kind):
			chosen[tier] = nil
		case override != nil && Tier(tier) != Idle:
			chosen[tier] = override
		}
	}
	return chosen
}

// Excess is a limit that a job would pass.
type Excess struct {
	Rule
	// Whose names the parties whose jobs are counted together.
	Whose string
	// Alone is set if the job would pass it with nothing else running.
	Alone bool
}

// String names the limit, and the object on which it is set.
func (e *Excess) String() string {
	if !strings.Contains(e.Attribute, ".") {
		return fmt.Sprintf("%s has reached its %s of %d", e.Owner, e.Attribute, e.Amount)
	}
	maui := [tiers]string{"MAX", "MAX", "MAXI", "OMAX"}[e.Tier] + measureNames[e.Measure].maui
	limit := fmt.Sprintf("%s (%s), set on %s", e.Attribute, maui, e.Owner)
	if e.Alone {
		return fmt.Sprintf("the job alone has more than the %s allowed by %s", e.Measure.format(e.Amount), limit)
	}
	return fmt.Sprintf("%s would have more than the %s allowed by %s", e.Whose, e.Measure.format(e.Amount), limit)
}

// Findings warns of a job that no end of other jobs would bring within its limits.
func (l *Ledger) Findings(spec *backends.Spec) []translate.Finding {
	excess := l.Excess(spec.Credentials(), DemandOf(&spec.Request), Hard)
	if excess == nil || !excess.Alone {
		return nil
	}
	return []translate.Finding{{
		Level: translate.Approximated, Subject: excess.Measure.String(), Cause: translate.BeyondLimit,
		Reason: excess.String() + ", so it will wait until that is raised",
	}}
}
