package shims

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// calendar is the native backend's nodes and what administrators have reserved of them.
type calendar struct {
	now   int64
	nodes []api.Object
	// reservations leaves out those that are not in force and will not be. stored has them all.
	reservations []view.Reservation
	stored       []api.Object
}

func (c *call) calendar() (*calendar, error) {
	nodes, err := c.Client.Objects(c.Ctx, api.Node)
	if err != nil {
		return nil, err
	}
	stored, err := c.Client.Objects(c.Ctx, api.Reservation)
	if err != nil {
		return nil, err
	}
	cal := &calendar{now: time.Now().Unix(), stored: stored.Objects}
	cal.nodes = slices.DeleteFunc(nodes.Objects,
		func(node api.Object) bool { return node.Attributes.Get(config.AttrBackend) != "" })
	for _, object := range stored.Objects {
		if r := view.AdminReservation(object, cal.nodes); r.Start != 0 {
			cal.reservations = append(cal.reservations, r)
		}
	}
	return cal, nil
}

// freeID returns NAME.N with the lowest N that is not taken.
func (cal *calendar) freeID(name string) string {
	for n := 0; ; n++ {
		id := name + "." + strconv.Itoa(n)
		if !slices.ContainsFunc(cal.stored, func(object api.Object) bool { return object.Name == id }) {
			return id
		}
	}
}

// runningJobs returns what running jobs hold, as far as the caller may see them.
func (c *call) runningJobs() ([]view.Reservation, error) {
	attributes := []string{pbs.AttrExecHost, pbs.AttrStartTime, pbs.AttrResourceList, pbs.AttrRemaining}
	list, err := c.Client.Jobs(c.Ctx, api.JobQuery{Elements: true, Running: true, Attributes: attributes})
	if err != nil {
		return nil, err
	}
	return view.JobReservations(list.Jobs, time.Now().Unix()), nil
}

// promisedJobs returns the reservations of the jobs at the head of the line.
func (c *call) promisedJobs(withHosts bool) ([]view.Reservation, error) {
	line, err := c.Client.Line(c.Ctx, api.LineQuery{Sections: []api.Section{api.Idle}})
	if err != nil {
		return nil, err
	}
	var all []view.Reservation
	for _, job := range line.Jobs {
		if job.Forecast == nil || job.Forecast.Certainty != api.Reserved {
			continue
		}
		if withHosts {
			outlook, err := c.Client.Outlook(c.Ctx, job.ID)
			if err != nil && pbs.AsError(err).Code != pbs.UnknownJob {
				return nil, err
			}
			if err != nil || outlook.Job.Forecast == nil {
				continue // The job has left the line meanwhile.
			}
			job = outlook.Job
		}
		all = append(all, view.PromisedReservation(job))
	}
	return all, nil
}

func showres(c *call) int {
	given, err := parseGiven("gnv", c.Args)
	if err == nil {
		err = given.needs("g", "n")
	}
	if err != nil {
		return c.Usagef("%v", err)
	}
	if len(given.operands) > 1 {
		return c.Usagef("name at most one reservation")
	}
	if err := c.showReservations(given); err != nil {
		return c.FailWith(statusFailed, err)
	}
	return 0
}

// allReservations returns those of jobs and of administrators, and the time at which they were read.
func (c *call) allReservations(withHosts bool) (now int64, all []view.Reservation, err error) {
	cal, err := c.calendar()
	if err != nil {
		return 0, nil, err
	}
	running, err := c.runningJobs()
	if err != nil {
		return 0, nil, err
	}
	promised, err := c.promisedJobs(withHosts)
	return cal.now, slices.Concat(running, promised, cal.reservations), err
}

// reservationsNamed returns all of them for no id.
func reservationsNamed(all []view.Reservation, ids []string) ([]view.Reservation, error) {
	for _, id := range ids {
		all = slices.DeleteFunc(all, func(r view.Reservation) bool { return !r.AnswersTo(id) })
		if len(all) == 0 {
			return nil, fmt.Errorf("cannot locate reservation '%s'", view.Line(strings.TrimSpace(id)))
		}
	}
	return all, nil
}

func (c *call) showReservations(given givenOptions) error {
	now, all, err := c.allReservations(given.has("n"))
	if err == nil {
		all, err = reservationsNamed(all, given.operands)
	}
	if err != nil {
		return err
	}
	table := view.ReservationTable{Now: now, WithYear: given.has("v"), EveryName: given.has("g")}
	if given.has("n") {
		table.ByNode(c.Stdout, all)
	} else {
		table.Write(c.Stdout, all)
	}
	return nil
}
