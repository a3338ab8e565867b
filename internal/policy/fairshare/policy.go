// Package fairshare keeps account of the core time that users, groups and accounts have had, and turns it into points
// of priority. Start with [NewLedger]. The package does no I/O and reads no clock.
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

// Kind is one of the three ways in which use is summed.
type Kind string

// The kinds.
const (
	User    Kind = "user"
	Group   Kind = "group"
	Account Kind = "account"
)

// Party is a user, a group or an account. All jobs without an account share the one with an empty name.
type Party struct {
	Kind Kind
	Name string
}

func partiesOf(who backends.Credentials) [3]Party {
	return [...]Party{{User, who.User}, {Group, who.Group}, {Account, who.Account}}
}

// Policy says how use becomes priority. For each of its three parties, a job gets the kind's weight times the
// party's target less its percentage of all decayed use.
type Policy struct {
	// Enabled is unset to give no points. Use is counted all the same.
	Enabled                                bool
	UserWeight, GroupWeight, AccountWeight float64
	// Intervals begin at multiples of Interval since the epoch. Depth of them count, the present one in full and
	// each earlier one Decay times as much as the one after it.
	Interval time.Duration
	Depth    int
	Decay    float64
	// Targets are in percent. A party without one has the target zero.
	Targets map[Party]float64
}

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

func (p Policy) points(party Party, percent float64) float64 {
	if !p.Enabled {
		return 0
	}
	weight := p.AccountWeight
	switch party.Kind {
	case User:
		weight = p.UserWeight
	case Group:
		weight = p.GroupWeight
	case Account:
	}
	return weight * (p.Targets[party] - percent)
}
