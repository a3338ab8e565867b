package backends

import (
	"iter"
	"slices"
	"time"
)

// Reservation keeps nodes, for a time, from every job that it does not admit.
type Reservation struct {
	Name string
	// End is zero for a reservation that lasts until it is deleted.
	Start, End time.Time
	// Repeat, unless nil, limits a standing reservation to certain hours between Start and End.
	Repeat *Timetable
	// Hosts is empty for all nodes. Cores, unless zero, is how many of each host's cores it keeps.
	Hosts []string
	Cores int

	Users, Groups, Accounts, Queues, QOS []string
	// MaxWalltime, unless zero, admits anybody's job that asks for no more.
	MaxWalltime time.Duration
	// ByName admits only the jobs that name the reservation.
	ByName bool
}

// Admits reports whether a job is on one of the reservation's lists, or is short enough.
func (r *Reservation) Admits(who Credentials, walltime time.Duration) bool {
	return slices.Contains(r.Users, who.User) || slices.Contains(r.Groups, who.Group) ||
		slices.Contains(r.Accounts, who.Account) || slices.Contains(r.Queues, who.Queue) ||
		slices.Contains(r.QOS, who.QOS) || (walltime > 0 && walltime <= r.MaxWalltime)
}

// Timetable is the hours of a standing reservation. They go by the clock on the wall, also when that is set to summer
// time or back.
type Timetable struct {
	// Days has the days on which it opens, by [time.Weekday].
	Days [7]bool
	// Opens and Closes count from the midnight that begins such a day. Closes is later, by at most a week.
	Opens, Closes time.Duration
	Zone          *time.Location
}

// Period is one stretch of a reservation. An End of zero is none.
type Period struct{ Start, End time.Time }

// Periods yields, in order, the stretches that end after from. Those that touch are joined. It stops with the first
// that begins after until, and takes one that is still going on then to have no end.
func (r *Reservation) Periods(from, until time.Time) iter.Seq[Period] {
	return func(yield func(Period) bool) {
		whole := Period{r.Start, r.End}
		if !r.End.IsZero() && !r.End.After(from) {
			return
		}
		if r.Repeat == nil {
			yield(whole)
			return
		}
		from = latest(from, r.Start)
		for p := range r.Repeat.periods(from, latest(until, from)) {
			p.Start = latest(p.Start, r.Start)
			if !r.End.IsZero() && (p.End.IsZero() || p.End.After(r.End)) {
				p.End = r.End
			}
			if (!p.End.IsZero() && !p.End.After(p.Start)) || !yield(p) {
				return
			}
		}
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (t *Timetable) periods(from, until time.Time) iter.Seq[Period] {
	const week = 7
	return func(yield func(Period) bool) {
		year, month, today := from.In(t.Zone).Date()
		at := func(day int, sinceMidnight time.Duration) time.Time {
			return time.Date(year, month, day, 0, 0, int(sinceMidnight.Seconds()), 0, t.Zone)
		}
		// Two weeks past until, a period that is still open has no gap at all.
		last := until.AddDate(0, 0, 2*week)
		var open Period
		for day := today - 2*week; at(day, 0).Before(last); day++ {
			next := Period{at(day, t.Opens), at(day, t.Closes)}
			switch {
			case !t.Days[at(day, 12*time.Hour).Weekday()] || !next.End.After(next.Start):
			case !next.Start.After(open.End):
				open.End = next.End
			case open.End.After(from) && (!yield(open) || open.Start.After(until)):
				return
			default:
				open = next
			}
		}
		if open.End.After(from) {
			if open.End.After(last) || open.End.Sub(open.Start) > 2*week*24*time.Hour {
				open.End = time.Time{}
			}
			yield(open)
		}
	}
}
