package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Reservation is a [backends.Reservation] as qmgr builds it up. It has no effect until it has a start or a
// timetable.
type Reservation struct {
	Name string
	// Start and End are seconds since the epoch, or zero if unset.
	Start, End int64
	Hosts      []string
	// Of those hosts, or of all, it takes nodeCount that have the properties.
	properties                           []string
	nodeCount, cores                     Optional[int]
	Users, Groups, Accounts, Queues, QOS []string
	maxWalltime                          string
	byName                               Optional[bool]
	timetable
	Comment string
}

func (r *Reservation) name() string { return r.Name }

// Reservation returns the named reservation, or nil.
func (c *Config) Reservation(name string) *Reservation { return find(c.Reservations, name) }

// Describe lists the reservation's attributes.
func (r *Reservation) Describe() api.Attributes { return describe(reservationTable(), r, nil) }

// Scheduled returns the reservation as the scheduler has it, unless it has no effect.
func (c *Config) Scheduled(name string) (backends.Reservation, bool) {
	all := c.Policy().Reservations
	if i := slices.IndexFunc(all, func(r backends.Reservation) bool { return r.Name == name }); i >= 0 {
		return all[i], true
	}
	return backends.Reservation{}, false
}

// scheduled fails for a reservation that has no time or no node. taken has the nodes that earlier ones have chosen.
func (c *Config) scheduled(r *Reservation, taken map[string]bool) (backends.Reservation, bool) {
	s := backends.Reservation{
		Name: r.Name, Start: time.Unix(r.Start, 0), Repeat: r.repeat(), Hosts: r.Hosts, Cores: r.cores.Value,
		Users: r.Users, Groups: r.Groups, Accounts: r.Accounts, Queues: r.Queues, QOS: r.QOS,
		MaxWalltime: durationOf(r.maxWalltime), ByName: r.byName.Value,
	}
	if r.End != 0 {
		s.End = time.Unix(r.End, 0)
	}
	if r.Start == 0 && s.Repeat == nil {
		return s, false
	}
	if r.properties == nil && !r.nodeCount.IsSet {
		return s, true
	}
	s.Hosts = c.chooseNodes(r, taken)
	return s, len(s.Hosts) > 0
}

// keptNodes returns the nodes that reservations name for good, which one with a count had better leave alone.
func (c *Config) keptNodes() map[string]bool {
	kept := map[string]bool{}
	for _, r := range c.Reservations {
		if r.End == 0 && !r.nodeCount.IsSet {
			for _, host := range r.Hosts {
				kept[host] = true
			}
		}
	}
	return kept
}

// chooseNodes takes the last nodes that suit, since jobs fill the first, and if it can, ones that are not taken.
func (c *Config) chooseNodes(r *Reservation, taken map[string]bool) []string {
	var used, unused []string
	for _, n := range c.Nodes {
		lacks := func(property string) bool { return !slices.Contains(n.Properties, property) }
		switch {
		case !r.covers(n.Name) || slices.ContainsFunc(r.properties, lacks):
		case taken[n.Name] && r.nodeCount.IsSet:
			used = append(used, n.Name)
		default:
			unused = append(unused, n.Name)
		}
	}
	hosts := slices.Concat(used, unused)
	hosts = hosts[max(len(hosts)-r.nodeCount.Or(len(hosts)), 0):]
	for _, host := range hosts {
		taken[host] = true
	}
	return hosts
}

func (r *Reservation) covers(host string) bool {
	return len(r.Hosts) == 0 || slices.Contains(r.Hosts, host)
}

// EndedBy reports whether the reservation is over at a time.
func (r *Reservation) EndedBy(at int64) bool { return r.End != 0 && r.End <= at }

var reservationTable = sync.OnceValue(func() []row[Reservation] {
	type R = Reservation
	return []row[R]{
		moment(AttrStart, func(r *R) *int64 { return &r.Start }),
		moment(AttrEnd, func(r *R) *int64 { return &r.End }),
		reservedHosts(),
		list(AttrProperties, func(r *R) *[]string { return &r.properties }, plainName),
		integer(AttrNodeCount, func(r *R) *Optional[int] { return &r.nodeCount }, 1),
		integer(AttrCoresPerNode, func(r *R) *Optional[int] { return &r.cores }, 1),
		list(AttrUsers, func(r *R) *[]string { return &r.Users }, plainName),
		list(AttrGroups, func(r *R) *[]string { return &r.Groups }, plainName),
		list(AttrAccounts, func(r *R) *[]string { return &r.Accounts }, noControls),
		list(AttrQueues, func(r *R) *[]string { return &r.Queues }, plainName),
		list(AttrQOS, func(r *R) *[]string { return &r.QOS }, plainName),
		word(AttrMaxWalltime, func(r *R) *string { return &r.maxWalltime }, walltime),
		truth(AttrByName, func(r *R) *Optional[bool] { return &r.byName }),
		prose(AttrComment, func(r *R) *string { return &r.Comment }, noControls),
		word(AttrTimeZone, func(r *R) *string { return &r.zone }, zoneName),
		word(AttrOpens, func(r *R) *string { return &r.opens }, timeOfDay(day-time.Second)),
		word(AttrCloses, func(r *R) *string { return &r.closes }, timeOfDay(8*day)),
		list(AttrDays, func(r *R) *[]string { return &r.days }, weekday),
	}
})

// plainName refuses the patterns of other access lists, which would match nobody here.
func plainName(value string) (string, error) {
	if strings.ContainsAny(value[:1], "+-!&^~") || strings.ContainsAny(value, "*:") {
		return "", fmt.Errorf("%q is not a plain name; commas go between names, and there are no patterns", value)
	}
	return noControls(value)
}

func reservedHosts() row[Reservation] {
	hosts := list(AttrHosts, func(r *Reservation) *[]string { return &r.Hosts }, oneWord).withRanges()
	change := hosts.change
	hosts.change = func(r *Reservation, e edit) error {
		err := change(r, e)
		if err == nil && e.operator != "" && len(r.Hosts) == 0 {
			return errors.New("that leaves no host; delete the reservation, or unset hosts to reserve all nodes")
		}
		return err
	}
	return hosts
}

// lastMoment is the end of the year 9999.
const lastMoment = 253402300799

func moment[T any](name string, field func(*T) *int64) row[T] {
	return row[T]{
		name: name, role: Operator,
		show: func(o *T) api.Attributes {
			if *field(o) == 0 {
				return nil
			}
			return api.Attributes{{Name: name, Value: api.Text(strconv.FormatInt(*field(o), 10)), Time: true}}
		},
		change: func(o *T, e edit) (err error) {
			switch e.operator {
			case "":
				*field(o) = 0
			case "=":
				*field(o), err = parseMoment(e.value)
			default:
				err = errOnlyAssigned
			}
			return err
		},
	}
}

// parseMoment takes a time without a zone as the server's local time.
func parseMoment(text string) (int64, error) {
	seconds, _ := strconv.ParseInt(text, 10, 64)
	text = strings.ToUpper(strings.Replace(text, " ", "T", 1))
	layouts := []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	for _, layout := range layouts {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			seconds = at.Unix()
		}
	}
	if seconds <= 0 || seconds > lastMoment {
		return 0, errors.New("give seconds since 1970, or a time such as 2031-03-14T08:00 or 2031-03-14T08:00:00+01:00")
	}
	return seconds, nil
}

func (a *application) applyToReservations(c *Config, now int64) (err error) {
	c.Reservations, err = applyToList(a, c.Reservations, objectKind[Reservation]{
		table: reservationTable(), fresh: Reservation{Name: a.Name}, check: c.checkReservation,
		unknown: pbs.Refusef(pbs.InvalidRequest, "there is no reservation %s", a.Name),
		exists:  pbs.Refusef(pbs.InvalidRequest, "reservation %s already exists", a.Name),
	})
	if r := c.Reservation(a.Name); r != nil {
		a.noteReservation(c, r, now)
	}
	return err
}

func (c *Config) checkReservation(r *Reservation) error {
	if r.EndedBy(r.Start) {
		return pbs.Refusef(pbs.InvalidRequest, "reservation %s must end after it starts", r.Name)
	}
	if t := r.repeat(); t != nil && t.Closes-t.Opens > week {
		return pbs.Refusef(pbs.InvalidRequest, "reservation %s must close within a week of opening", r.Name)
	}
	known := make(map[string]bool, len(c.Nodes))
	for _, n := range c.Nodes {
		known[n.Name] = true
	}
	for _, host := range r.Hosts {
		if !known[host] {
			return pbs.Refusef(pbs.UnknownNode, "%s is not a node of the native backend", host)
		}
	}
	return checkName("reservation", r.Name, alphanumeric)
}

func (a *application) noteReservation(c *Config, r *Reservation, now int64) {
	if r.EndedBy(now) {
		a.note(translate.Ignored, r.Name, "its end has passed")
		return
	}
	if r.Start == 0 && r.repeat() == nil {
		if a.Command != api.Set {
			a.note(translate.Exact, r.Name, "it has no effect until start or days is set")
		}
		return
	}
	if len(r.Hosts) == 0 && len(c.Backends) > 0 {
		a.note(translate.Approximated, r.Name,
			"it covers only the native backend's nodes; reserve those of Slurm with scontrol")
	}
	for _, queue := range r.Queues {
		if c.Queue(queue) == nil {
			a.note(translate.Exact, r.Name, "there is no queue "+queue+" yet")
		}
	}
	for _, other := range c.Reservations {
		sameTime := other != r && other.Start != 0 && !other.EndedBy(r.Start) && !r.EndedBy(other.Start) &&
			r.isPlain() && other.isPlain()
		if sameTime && (len(r.Hosts) == 0 || slices.ContainsFunc(r.Hosts, other.covers)) {
			a.note(translate.Approximated, r.Name,
				"it overlaps reservation "+other.Name+"; there a job must be admitted by both")
		}
	}
}

// isPlain reports whether the reservation takes all of its hosts, and for all of its time.
func (r *Reservation) isPlain() bool {
	return r.days == nil && r.properties == nil && !r.nodeCount.IsSet && !r.cores.IsSet
}

// dropEnded spares the directive's own reservation, so that a script that builds up an old one still loads.
func (a *application) dropEnded(c *Config, now int64) {
	c.Reservations = slices.DeleteFunc(slices.Clone(c.Reservations), func(r *Reservation) bool {
		return r.EndedBy(now) && (a.Kind != api.Reservation || a.Name != r.Name)
	})
}

// checkUnreserved keeps a node that a reservation names: without its last host, that would take in all nodes.
func (c *Config) checkUnreserved(node string) error {
	for _, r := range c.Reservations {
		if slices.Contains(r.Hosts, node) {
			return pbs.Refusef(pbs.InvalidRequest,
				"node %s is in the hosts of reservation %s; take it out, or delete that, first", node, r.Name)
		}
	}
	return nil
}
