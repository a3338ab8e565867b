package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/translate"
)

// sharing holds the server's attributes that [Config.FairShare] reads.
type sharing struct {
	fairShare                                     Optional[bool]
	windows                                       Optional[int]
	interval                                      string
	userWeight, groupWeight, accountWeight, decay Optional[float64]
	targets                                       []string
}

const maxWindows = int(fairshare.MaxWindow / fairshare.Grain)

func sharingRows() []row[Server] {
	type S = Server
	return forManagers(
		truth(AttrFairshare, func(s *S) *Optional[bool] { return &s.shares.fairShare }),
		decimal("fairshare_user_weight", func(s *S) *Optional[float64] { return &s.shares.userWeight }, 0, MaxWeight),
		decimal("fairshare_group_weight", func(s *S) *Optional[float64] { return &s.shares.groupWeight }, 0, MaxWeight),
		decimal("fairshare_account_weight", func(s *S) *Optional[float64] { return &s.shares.accountWeight }, 0, MaxWeight),
		word(AttrFairshareInterval, func(s *S) *string { return &s.shares.interval }, interval),
		bounded(AttrFairshareDepth, func(s *S) *Optional[int] { return &s.shares.windows }, 1, maxWindows),
		decimal(AttrFairshareDecay, func(s *S) *Optional[float64] { return &s.shares.decay }, 0, 1),
		keyedList(AttrFairshareTargets, func(s *S) *[]string { return &s.shares.targets }, target),
	)
}

// FairShare returns how past use is counted and weighed.
func (c *Config) FairShare() fairshare.Policy {
	s := &c.Server.shares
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

func interval(value string) (string, error) {
	seconds, ok := translate.Amount("walltime", value)
	span := time.Duration(seconds) * time.Second
	if !ok || (fairshare.Policy{Interval: span, Depth: 1}).Check() != nil {
		return "", fmt.Errorf("give whole hours, from 01:00:00 to %s", translate.FormatTime(fairshare.MaxWindow))
	}
	return translate.FormatTime(span), nil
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

func (a *application) noteSharing(c *Config) {
	if err := c.FairShare().Check(); err != nil && (a.sets(AttrFairshareDepth) || a.sets(AttrFairshareInterval)) {
		a.note(translate.Approximated, AttrFairshareDepth, err.Error()+"; older use does not count")
	}
}
