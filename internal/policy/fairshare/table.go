package fairshare

import (
	"cmp"
	"slices"
	"time"
)

// Table is the state of a ledger at a time. Use is in core-seconds, and lists of intervals start with the present one.
type Table struct {
	Policy Policy
	// Start is when the present interval began.
	Start time.Time
	// Weights says how much each interval counts, and Totals is all use in it.
	Weights, Totals []float64
	// Rows has each party with use or a target: users, then groups, then accounts, each by name.
	Rows []Row
}

// Row is one party's part of a [Table].
type Row struct {
	Party
	// Intervals is the party's use before decay.
	Intervals []float64
	// Percent is the party's part of all decayed use. Points is what the party adds to a job's priority.
	Percent, Target, Points float64
}

// Table returns every party's use and points.
func (l *Ledger) Table(now time.Time) Table {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.windowAt(millis(now))
	for party := range l.policy.Targets {
		w.place(party)
	}
	present, presentTotal := w.present(millis(now), l.running)
	all := w.decayed(&w.all, presentTotal)
	table := Table{
		Policy: l.policy, Start: time.UnixMilli(w.start), Weights: slices.Clone(w.weights),
		Totals: w.all.seconds(presentTotal),
	}
	for party, i := range w.index {
		target, hasTarget := l.policy.Targets[party]
		intervals := w.tallies[i].seconds(present[i])
		if hasTarget || slices.Max(intervals) > 0 {
			share := percent(w.decayed(&w.tallies[i], present[i]), all)
			table.Rows = append(table.Rows, Row{party, intervals, share, target, l.policy.points(party, share)})
		}
	}
	// The kinds happen to be in reverse alphabetical order.
	slices.SortFunc(table.Rows,
		func(a, b Row) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name)) })
	return table
}

func (t *tally) seconds(present float64) []float64 {
	list := append([]float64{present}, t.used[1:]...)
	for i := range list {
		list[i] /= 1000
	}
	return list
}
