package shims

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// booking is what setres is asked for.
type booking struct {
	name string
	// end is zero for none.
	start, end time.Time
	features   []string
	expression string
	// admitted sets the reservation's lists.
	admitted []api.Change
}

func setres(c *call) int {
	b, err := parseBooking(c.Args, time.Now())
	if err != nil {
		return c.Usagef("%v", err)
	}
	if err := c.book(b); err != nil {
		return c.FailWith(statusFailed, err)
	}
	return 0
}

func parseBooking(args []string, now time.Time) (*booking, error) {
	given, err := parseGiven("a:c:d:e:Ef:g:n:o:p:q:Q:r:R:s:T:u:x:", args)
	if err := cmp.Or(err, given.needValues("dens"), given.atMostOne("de"), refuseBookingOptions(given)); err != nil {
		return nil, err
	}
	if len(given.operands) == 0 || slices.Contains(given.operands, "") {
		return nil, errors.New("name the nodes: ALL, TASKS==COUNT or a host expression")
	}
	b := &booking{name: given.value('n'), features: given.colonList('f'), expression: strings.Join(given.operands, ",")}
	for _, letter := range []byte(given.among("ugaqQf")) {
		if len(given.colonList(letter)) == 0 {
			return nil, fmt.Errorf("illegal -%c value: it names nothing", letter)
		}
	}
	lists := [...]string{config.AttrUsers, config.AttrGroups, config.AttrAccounts, config.AttrQueues, config.AttrQOS}
	for i, attribute := range lists {
		if names := given.colonList("ugaqQ"[i]); len(names) > 0 {
			b.admitted = append(b.admitted, api.Change{Name: attribute, Operator: "=", Value: strings.Join(names, ",")})
			b.name = cmp.Or(b.name, names[0])
		}
	}
	b.name = cmp.Or(b.name, "SYSTEM")
	return b, b.readTimes(given, now)
}

func refuseBookingOptions(given givenOptions) error {
	for _, refusal := range [...]struct{ letters, reason string }{
		{"c", "unused time is charged to nobody"},
		{"r", "setres takes whole nodes; qmgr has cores_per_node"},
		{"p", "choose the nodes by name or with -f"},
		{"EoRTx", "reservations have no flags, owners, profiles or triggers"},
	} {
		if found := given.among(refusal.letters); found != "" {
			return fmt.Errorf("-%c is not supported: %s", found[0], refusal.reason)
		}
	}
	return nil
}

// readTimes refuses a start in the past, which is most likely meant for tomorrow or next year and would take the nodes
// now.
func (b *booking) readTimes(given givenOptions, now time.Time) (err error) {
	illegal := func(letter byte, cause error) error {
		return fmt.Errorf("illegal -%c value %q: %w", letter, given.value(letter), cause)
	}
	b.start, err = parseMauiTime(cmp.Or(given.value('s'), "now"), now)
	if err != nil {
		return illegal('s', err)
	}
	if now.Sub(b.start) > time.Minute {
		return illegal('s',
			fmt.Errorf("%s has passed; add the date, or leave -s out to start now", b.start.Format(time.ANSIC)))
	}
	found := given.among("de")
	if found == "" || slices.Contains([]string{"INFINITY", "OFF"}, strings.ToUpper(given.value(found[0]))) {
		return nil
	}
	if found == "d" {
		var span time.Duration
		span, err = parseSpan(given.value('d'))
		b.end = b.start.Add(span)
	} else {
		b.end, err = parseMauiTime(given.value('e'), now)
	}
	if err == nil && !b.end.After(b.start) {
		err = errors.New("the reservation must end after it starts")
	}
	if err != nil {
		return illegal(found[0], err)
	}
	return nil
}

func (c *call) book(b *booking) error {
	calendar, err := c.calendar()
	if err != nil {
		return err
	}
	hosts, err := c.chooseHosts(b, calendar)
	if err != nil {
		return err
	}
	d := b.directive(calendar, hosts)
	reply, err := c.Client.Configure(c.Ctx, d)
	if err != nil {
		return err
	}
	view.ReservationMade(c.Stdout, d.Name, hosts)
	for _, finding := range reply.Findings {
		c.Errorf("%s: %s", d.Name, view.Line(finding.Reason))
	}
	return nil
}

func (b *booking) directive(calendar *calendar, hosts []string) *api.Directive {
	d := &api.Directive{
		Command: api.Create, Kind: api.Reservation, Name: calendar.freeID(b.name), Changes: slices.Clone(b.admitted),
	}
	set := func(name, value string) {
		d.Changes = append(d.Changes, api.Change{Name: name, Operator: "=", Value: value})
	}
	set(config.AttrStart, strconv.FormatInt(b.start.Unix(), 10))
	if !b.end.IsZero() {
		set(config.AttrEnd, strconv.FormatInt(b.end.Unix(), 10))
	}
	// ALL takes in the nodes that are added later too.
	if b.expression != allHosts || len(b.features) > 0 {
		set(config.AttrHosts, strings.Join(hosts, ","))
	}
	return d
}

func releaseres(c *call, given givenOptions) (status int) {
	if len(given.operands) == 0 {
		return c.Usagef("name at least one reservation; showres lists them")
	}
	for _, id := range given.operands {
		err := c.configure(&api.Directive{Command: api.Remove, Kind: api.Reservation, Name: id})
		if err == nil {
			c.Printf("released User reservation '%s'\n", id)
			continue
		}
		status = statusFailed
		c.Fail(err)
		if isOutage(err) {
			break
		}
	}
	return status
}
