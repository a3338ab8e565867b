package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// privileges are the attributes that the server, a queue and a [Party] all have.
type privileges struct {
	limits, softLimits, idleLimits pbs.Resources
	defaultQOS, defaultPartition   string
	allowedQOS, allowedPartitions  []string
	preemptor, preemptible         Optional[bool]
	noBackfill, noReservation      Optional[bool]
	preemptPolicy                  string
	preemptGrace                   Optional[int]
}

// maxGrace is a day, in seconds.
const maxGrace = 86_400

func privilegeRows[T any](of func(*T) *privileges) []row[T] {
	return forManagers(
		limitRow(AttrLimit, func(o *T) *pbs.Resources { return &of(o).limits }),
		limitRow(AttrSoftLimit, func(o *T) *pbs.Resources { return &of(o).softLimits }),
		limitRow(AttrIdleLimit, func(o *T) *pbs.Resources { return &of(o).idleLimits }),
		word(AttrDefaultQOS, func(o *T) *string { return &of(o).defaultQOS }, plainName),
		list(AttrAllowedQOS, func(o *T) *[]string { return &of(o).allowedQOS }, plainName),
		word(AttrDefaultPartition, func(o *T) *string { return &of(o).defaultPartition }, plainName),
		list(AttrAllowedPartitions, func(o *T) *[]string { return &of(o).allowedPartitions }, plainName),
		truth(AttrPreemptor, func(o *T) *Optional[bool] { return &of(o).preemptor }),
		truth(AttrPreemptible, func(o *T) *Optional[bool] { return &of(o).preemptible }),
		word(AttrPreemptPolicy, func(o *T) *string { return &of(o).preemptPolicy },
			choice(string(backends.ByRequeue), string(backends.BySuspension), string(backends.ByCancelling))),
		bounded(AttrPreemptGrace, func(o *T) *Optional[int] { return &of(o).preemptGrace }, 0, maxGrace),
		truth(AttrNoBackfill, func(o *T) *Optional[bool] { return &of(o).noBackfill }),
		truth(AttrNoReservation, func(o *T) *Optional[bool] { return &of(o).noReservation }),
	)
}

func forManagers[T any](rows ...row[T]) []row[T] {
	for i := range rows {
		rows[i].role = Manager
	}
	return rows
}

// fillFrom takes from another what is unset, but for the limits.
func (p *privileges) fillFrom(other *privileges) {
	p.defaultQOS = cmp.Or(p.defaultQOS, other.defaultQOS)
	p.defaultPartition = cmp.Or(p.defaultPartition, other.defaultPartition)
	if p.allowedQOS == nil {
		p.allowedQOS = other.allowedQOS
	}
	if p.allowedPartitions == nil {
		p.allowedPartitions = other.allowedPartitions
	}
	p.preemptor, p.preemptible = p.preemptor.orElse(other.preemptor), p.preemptible.orElse(other.preemptible)
	p.noBackfill, p.noReservation = p.noBackfill.orElse(other.noBackfill), p.noReservation.orElse(other.noReservation)
	p.preemptPolicy = cmp.Or(p.preemptPolicy, other.preemptPolicy)
	p.preemptGrace = p.preemptGrace.orElse(other.preemptGrace)
}

func (p *privileges) treatment() backends.Treatment {
	return backends.Treatment{
		NoBackfill: p.noBackfill.Value, NoReservation: p.noReservation.Value,
		Preempts: p.preemptor.Value, Preemptible: p.preemptible.Value,
		Preemption: backends.PreemptionMode(p.preemptPolicy), Grace: time.Duration(p.preemptGrace.Value) * time.Second,
		Partitions: p.allowedPartitions, Partition: p.defaultPartition,
	}
}

// treatments leaves out the queues and the server where they have nothing to say.
func (c *Config) treatments() map[backends.Party]backends.Treatment {
	all := map[backends.Party]backends.Treatment{{}: c.Server.treatment()}
	for _, q := range c.Queues {
		t := q.treatment()
		t.Hosts, t.Features = c.ownNodes(q), q.requiredFeatures()
		all[backends.Party{Kind: backends.Queue, Name: q.Name}] = t
	}
	maps.DeleteFunc(all, func(_ backends.Party, t backends.Treatment) bool { return reflect.ValueOf(t).IsZero() })
	for i, parties := range c.parties {
		for _, party := range parties {
			p := c.withDefaults(party.Party)
			t := p.treatment()
			t.Points = c.Server.policy.partyWeights[i].Or(1) * float64(p.Priority.Value)
			t.WaitWeight, t.ExpansionWeight = p.waitWeight.Value, p.expansionWeight.Value
			all[party.Party] = t
		}
	}
	return all
}

// ownNodes returns the only native nodes that a queue's jobs may use, or nil for all. As Maui did, it takes acl_hosts
// for such a list while that is not in use as an access list.
func (c *Config) ownNodes(q *Queue) map[string]bool {
	named := q.Hosts
	if len(named) == 0 && !q.HostACLEnabled.Value {
		named = q.HostACL
	}
	if len(named) == 0 {
		return nil
	}
	// Either side may have a host's short name.
	own, whole := map[string]bool{}, map[string]bool{}
	for _, entry := range named {
		for host := range strings.SplitSeq(entry, "+") {
			own[host], whole[host] = true, true
			own[shortHost(host)] = true
		}
	}
	nodes := map[string]bool{}
	for _, n := range c.Nodes {
		if own[n.Name] || whole[shortHost(n.Name)] {
			nodes[n.Name] = true
		}
	}
	if len(nodes) == 0 && len(q.Hosts) == 0 {
		return nil
	}
	return nodes
}

func shortHost(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}

// requiredFeatures also takes the properties in the queue's default for neednodes, as Maui did.
func (q *Queue) requiredFeatures() []string {
	features := slices.Clone(q.Features)
	isSeparator := func(r rune) bool { return r == ':' || r == ',' }
	for word := range strings.FieldsFuncSeq(q.Defaults.Get("neednodes"), isSeparator) {
		if !strings.ContainsAny(word, "=+") && strings.Trim(word, "0123456789") != "" {
			features = append(features, word)
		}
	}
	return features
}

// HasQOS reports whether the site has defined a QOS.
func (c *Config) HasQOS(name string) bool {
	return c.Party(backends.Party{Kind: backends.QOS, Name: name}) != nil
}

// QOSAccess returns the QOS that a job has if it asks for none, and all that it may ask for. The default is the user's,
// or else the group's, the account's, the queue's, the server's, or the QOS named [backends.Default].
func (c *Config) QOSAccess(who backends.Credentials) (fallback string, allowed []string) {
	take := func(p *privileges) {
		if c.HasQOS(p.defaultQOS) {
			fallback, allowed = cmp.Or(fallback, p.defaultQOS), append(allowed, p.defaultQOS)
		}
		allowed = append(allowed, p.allowedQOS...)
	}
	parties := who.Parties()
	for _, party := range parties[:3] {
		take(new(c.withDefaults(party).privileges))
	}
	if q := c.Queue(who.Queue); q != nil {
		take(&q.privileges)
	}
	take(&c.Server.privileges)
	take(&privileges{defaultQOS: backends.Default})
	return fallback, allowed
}

// QOSOf returns the QOS that a job has under this configuration, or nothing. One that it may no longer ask for gives
// way to its default.
func (c *Config) QOSOf(job *pbs.Job) string {
	if len(c.Parties(api.QOS)) == 0 {
		return ""
	}
	fallback, allowed := c.QOSAccess(job.Credentials())
	if asked := job.AskedQOS(); c.HasQOS(asked) && slices.Contains(allowed, asked) {
		return asked
	}
	return fallback
}

// notePrivileges reports names that lead nowhere. They are not refused, since a script makes objects one at a time.
func (a *application) notePrivileges(c *Config) {
	for _, change := range a.Changes {
		for _, name := range members(change.Value) {
			switch attribute := strings.ToLower(change.Name); {
			case change.Operator == "-=":
			case (attribute == AttrDefaultQOS || attribute == AttrAllowedQOS) && !c.HasQOS(name):
				a.note(translate.Exact, attribute, "there is no qos "+name+" yet")
			case attribute == AttrHostlist && a.Kind == api.Queue && c.Node(name) == nil && c.Node(shortHost(name)) == nil:
				a.note(translate.Exact, attribute, "there is no native node "+name+" yet")
			}
		}
	}
}
