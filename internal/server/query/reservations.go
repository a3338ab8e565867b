package query

import (
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

func describeReservations(c *config.Config, now time.Time) []api.Object {
	inForce := map[string]api.Attributes{}
	for _, r := range c.Policy().Reservations {
		inForce[r.Name] = reservationStatus(&r, now)
	}
	objects := []api.Object{}
	for _, r := range c.Reservations {
		objects = append(objects, api.Object{Name: r.Name, Attributes: append(r.Describe(), inForce[r.Name]...)})
	}
	return objects
}

// reservationStatus gives the present or next period and the nodes that it takes, or nothing if none is to come.
func reservationStatus(r *backends.Reservation, now time.Time) (status api.Attributes) {
	add := func(name, value string, isTime bool) {
		status = append(status, api.Attribute{Name: name, Value: api.Text(value), Time: isTime, ReadOnly: true})
	}
	for period := range r.Periods(now, now) {
		add(api.AttrPeriodStart, strconv.FormatInt(period.Start.Unix(), 10), true)
		if !period.End.IsZero() {
			add(api.AttrPeriodEnd, strconv.FormatInt(period.End.Unix(), 10), true)
		}
		if len(r.Hosts) > 0 {
			add(api.AttrReservedHosts, strings.Join(r.Hosts, ","), false)
		}
		break
	}
	return status
}
