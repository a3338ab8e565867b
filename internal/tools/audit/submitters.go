package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

// naming has the attribute by which a job names each kind of party that depends on who submits it.
var naming = map[backends.PartyKind]string{
	backends.User: pbs.AttrUserList, backends.Group: pbs.AttrGroupList, backends.Account: translate.AccountAttribute,
}

// favoured returns some users, groups and accounts who between them may do all that anybody may: one for each QOS,
// partition and reservation, and the one with the most of each limit.
func favoured(c *config.Config) []backends.Party {
	type right struct {
		kind         backends.PartyKind
		what, within string
	}
	best, most := map[right]backends.Party{}, map[right]int64{}
	offer := func(p backends.Party, what, within string, amount int64) {
		r := right{p.Kind, what, within}
		if had, known := most[r]; naming[p.Kind] != "" && p.Name != backends.Default && (!known || amount > had) {
			best[r], most[r] = p, amount
		}
	}
	grants := []string{
		config.AttrAllowedQOS, config.AttrDefaultQOS, config.AttrAllowedPartitions, config.AttrDefaultPartition,
	}
	for _, p := range slices.Concat(c.Parties(api.User), c.Parties(api.Group), c.Parties(api.Account)) {
		for _, r := range p.Maxima {
			amount, _ := translate.Amount(r.Name, r.Value)
			offer(p.Party, config.AttrResourcesMax, r.Name, amount)
		}
		attributes := p.Describe()
		for _, grant := range grants {
			for name := range strings.FieldsFuncSeq(attributes.Get(grant), func(r rune) bool { return r == ',' }) {
				offer(p.Party, grant, name, 0)
			}
		}
	}
	for _, r := range c.Limits().List {
		if r.Tier == quota.Hard {
			offer(r.Owner, r.Measure.String(), string(r.Per.Kind), r.Amount)
			offer(r.Per, r.Measure.String(), r.Owner.String(), r.Amount)
		}
	}
	for _, r := range c.Reservations {
		for kind, names := range map[backends.PartyKind][]string{
			backends.User: r.Users, backends.Group: r.Groups, backends.Account: r.Accounts,
		} {
			if len(names) > 0 {
				offer(backends.Party{Kind: kind, Name: names[0]}, "reservation", r.Name, 0)
			}
		}
	}
	byName := func(a, b backends.Party) int { return strings.Compare(b.String(), a.String()) }
	return slices.Compact(slices.SortedFunc(maps.Values(best), byName))
}

// admit takes a job for that of whoever gets furthest with it, since nobody knows who would submit it.
func (s *Site) admit(job *submit.Job, l leniency) admission {
	best := s.admitAs(job, nil, l)
	if len(s.favoured) == 0 {
		return best
	}
	left := best.obstacles()
	var passed []Finding
	var identity []api.Setting
	var chosen []string
	// One obstacle may hide another that an earlier party gets past, so all have a second turn if any has helped.
	for i := range 2 * len(s.favoured) {
		party := s.favoured[i%len(s.favoured)]
		if (i == len(s.favoured) && chosen == nil) || !slices.ContainsFunc(left, s.isPersonal) {
			break
		}
		if _, named := settingOf(&job.Submission, naming[party.Kind]); named {
			continue
		}
		tried := slices.DeleteFunc(slices.Clone(identity), func(s api.Setting) bool { return s.Name == naming[party.Kind] })
		tried = append(tried, api.Setting{Name: naming[party.Kind], Value: api.Text(party.Name)})
		if a := s.admitAs(job, tried, l); a.isBetterThan(best) {
			passed, chosen = append(passed, left...), append(chosen, party.String())
			best, left, identity = a, a.obstacles(), tried
		}
	}
	for _, f := range passed {
		isLimit := f.problem.Cause == translate.BeyondLimit || f.problem.Cause == translate.AboveMaximum
		if isLimit && len(left) == 0 && best.provisos == nil {
			f.Level = Approximated
			best.provisos = append(best.provisos, f.because(translate.Problem{
				Why: "it is over the default limit, so it starts only for some, such as " + strings.Join(chosen, " with "),
				Fix: "none, if only they submit it",
			}))
		}
	}
	return best
}

// isPersonal reports whether an obstacle may be none for another submitter.
func (s *Site) isPersonal(f Finding) bool {
	switch f.problem.Cause {
	case translate.BeyondLimit, translate.ReservationUnusable, closedQOS:
		return true
	case translate.AboveMaximum:
		return s.hasPartyMaxima
	case translate.NoFit, translate.TooMuchMemory:
		return s.hasPartitions
	default:
		// Each destination of a routing queue may have refused its QOS.
		return f.attribute == pbs.AttrQueue && len(s.config.Parties(api.QOS)) > 0
	}
}

func (a admission) isBetterThan(other admission) bool {
	if (a.accepted == nil) != (other.accepted == nil) {
		return a.accepted != nil
	}
	if len(a.refusals) != len(other.refusals) {
		return len(a.refusals) < len(other.refusals)
	}
	return len(a.obstacles()) < len(other.obstacles())
}
