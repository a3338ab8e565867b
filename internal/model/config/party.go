package config

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Party is the policy for one user, group, account or QOS. The one named [backends.Default] gives what the others of
// its kind leave unset.
type Party struct {
	backends.Party
	Priority Optional[int]
	Maxima   pbs.Resources
	privileges
	// The rest is only for a QOS.
	overrides                   pbs.Resources
	exemptions                  []string
	waitWeight, expansionWeight Optional[float64]
}

func (p *Party) name() string { return p.Name }

// Describe lists the party's attributes.
func (p *Party) Describe() api.Attributes { return describe(partyTable(p.Kind), p, nil) }

// Party returns the object for a user, group, account or QOS, or nil.
func (c *Config) Party(p backends.Party) *Party { return c.partyIndex[p] }

// Parties returns the objects of one of [api.PartyKinds].
func (c *Config) Parties(kind api.Kind) []*Party {
	return c.parties[slices.Index(api.PartyKinds[:], kind)]
}

var commonPartyTable = sync.OnceValue(func() []row[Party] {
	return slices.Concat([]row[Party]{
		integer(AttrPriority, func(p *Party) *Optional[int] { return &p.Priority }, math.MinInt32).by(Manager),
		resources(AttrResourcesMax, func(p *Party) *pbs.Resources { return &p.Maxima }).by(Manager),
	}, privilegeRows(func(p *Party) *privileges { return &p.privileges }))
})

var qosTable = sync.OnceValue(func() []row[Party] {
	type P = Party
	givesQOS := func(r row[P]) bool { return r.name == AttrDefaultQOS || r.name == AttrAllowedQOS }
	return slices.Concat(slices.DeleteFunc(slices.Clone(commonPartyTable()), givesQOS), forManagers(
		limitRow(AttrOverrideLimit, func(p *P) *pbs.Resources { return &p.overrides }),
		list(AttrExemptFrom, func(p *P) *[]string { return &p.exemptions },
			choice(string(api.User), string(api.Group), string(api.Account), string(api.Queue), string(api.Server))),
		decimal(AttrWaitWeight, func(p *P) *Optional[float64] { return &p.waitWeight }, 0, MaxWeight),
		decimal(AttrExpansionWeight, func(p *P) *Optional[float64] { return &p.expansionWeight }, 0, MaxWeight),
	))
})

func partyTable(kind backends.PartyKind) []row[Party] {
	if kind == backends.QOS {
		return qosTable()
	}
	return commonPartyTable()
}

func (a *application) applyToParties(c *Config) error {
	party, i := backends.Party{Kind: backends.PartyKind(a.Kind), Name: a.Name}, slices.Index(api.PartyKinds[:], a.Kind)
	objects, err := applyToList(a, c.parties[i], objectKind[Party]{
		table: partyTable(party.Kind), fresh: Party{Party: party}, check: (*Party).check,
		unknown: pbs.Refusef(pbs.InvalidRequest, "there is no %s; create it first", party),
		exists:  pbs.Refusef(pbs.InvalidRequest, "%s already exists", party),
	})
	if err != nil {
		return err
	}
	index := map[backends.Party]*Party{}
	if c.partyIndex != nil {
		index = maps.Clone(c.partyIndex)
	}
	index[party] = find(objects, a.Name)
	if index[party] == nil {
		delete(index, party)
	}
	c.parties[i], c.partyIndex = objects, index
	return nil
}

func (p *Party) check() error {
	isOdd := func(r rune) bool {
		return !unicode.IsGraphic(r) || unicode.IsSpace(r) || strings.ContainsRune(`,;=@#"'\`, r)
	}
	if p.Name == "" || len(p.Name) > maxNameBytes || strings.ContainsFunc(p.Name, isOdd) {
		const form = "%q cannot name a %s: use no blanks, quotes or any of , ; = @ #"
		return pbs.Refusef(pbs.InvalidRequest, form, p.Name, p.Kind)
	}
	return nil
}

// withDefaults returns a party's settings, with those of its kind's default where it has none. Limits are left out.
func (c *Config) withDefaults(party backends.Party) (p Party) {
	own, fallback := c.Party(party), c.Party(backends.Party{Kind: party.Kind, Name: backends.Default})
	for _, from := range [...]*Party{own, fallback} {
		if from != nil && party.Name != "" {
			p.Priority = p.Priority.orElse(from.Priority)
			p.waitWeight = p.waitWeight.orElse(from.waitWeight)
			p.expansionWeight = p.expansionWeight.orElse(from.expansionWeight)
			p.fillFrom(&from.privileges)
		}
	}
	return p
}

// MaximaOf returns the most that one job of a party may ask for.
func (c *Config) MaximaOf(party backends.Party) (maxima pbs.Resources) {
	for _, name := range [...]string{backends.Default, party.Name} {
		if p := c.Party(backends.Party{Kind: party.Kind, Name: name}); p != nil && party.Name != "" {
			for _, r := range p.Maxima {
				maxima = maxima.With(r)
			}
		}
	}
	return maxima
}
