// Package fairshare keeps account of the core time that each party has had, and turns it into points of priority.
// Start with [NewLedger]. The package does no I/O and reads no clock.
//
// Use is kept by the hour in a [Book], whatever the policy, so a change of policy loses none of it.
package fairshare

import (
	"fmt"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

const (
	// Grain is the unit in which use is kept. An interval is a whole number of these.
	Grain = time.Hour
	// MaxWindow is the most that a policy's intervals may span together. Older use is dropped.
	MaxWindow = maxDays * 24 * time.Hour

	maxDays = 180
)

// Policy says how use becomes priority. For each of its parties, a job gets the kind's weight times the party's target
// less its percentage of all decayed use. All jobs without an account share the one with an empty name, and likewise
// for a QOS.
type Policy struct {
	// Enabled is unset to give no points. Use is counted all the same.
	Enabled bool
	// Weights has none for a kind that does not count.
	Weights map[backends.PartyKind]float64
	// Intervals begin at multiples of Interval since the epoch. Depth of them count, the present one in full and
	// each earlier one Decay times as much as the one after it.
	Interval time.Duration
	Depth    int
	Decay    float64
	// Targets may have a [backends.Default] for each kind. A party without a target has the target zero, or with
	// TargetsOnly gets no points.
	Targets     map[backends.Party]Target
	TargetsOnly bool
	// Relative weighs 1 - use / target in place of their difference. A target of zero then gives no points.
	Relative bool
	// Cap, unless nil, is the most points that a job gets.
	Cap *float64
}

// Target is the percentage of all use that a party should have.
type Target struct {
	Percent float64
	Bound   Bound
}

// Bound makes a target work one way only. With the zero value it works both ways.
type Bound string

// A floor only raises priority, and a ceiling only lowers it.
const (
	Floor   Bound = "floor"
	Ceiling Bound = "ceiling"
)

// Sign returns what follows the percentage when a target is written.
func (b Bound) Sign() string { return map[Bound]string{Floor: "+", Ceiling: "-"}[b] }

// Check says why a ledger could not follow the policy's intervals exactly.
func (p Policy) Check() error {
	switch {
	case p.Interval < Grain || p.Interval%Grain != 0:
		return fmt.Errorf("the fair share interval must be a whole number of hours, not %v", p.Interval)
	case p.Depth < 1 || p.Depth > int(MaxWindow/p.Interval):
		return fmt.Errorf("the fair share depth must be at least 1, and depth times interval at most %d days", maxDays)
	}
	return nil
}

// feasible returns the nearest policy that passes Check.
func (p Policy) feasible() Policy {
	p.Interval = min(max(p.Interval.Round(Grain), Grain), MaxWindow)
	p.Depth = min(max(p.Depth, 1), int(MaxWindow/p.Interval))
	return p
}

func (p Policy) targetOf(party backends.Party) (target Target, found bool) {
	target, found = p.Targets[party]
	if !found && party.Name != "" {
		target, found = p.Targets[backends.Party{Kind: party.Kind, Name: backends.Default}]
	}
	return target, found
}

func (p Policy) points(party backends.Party, percent float64) float64 {
	target, hasTarget := p.targetOf(party)
	if !p.Enabled || (p.TargetsOnly && !hasTarget) || (p.Relative && target.Percent == 0) {
		return 0
	}
	owed := target.Percent - percent
	if p.Relative {
		owed /= target.Percent
	}
	switch target.Bound {
	case Floor:
		owed = max(owed, 0)
	case Ceiling:
		owed = min(owed, 0)
	}
	return p.Weights[party.Kind] * owed
}
