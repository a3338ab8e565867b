package fairshare

import (
	"cmp"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

// Table is the state of a ledger at a time. Use is in core-seconds, and lists of intervals start with the present one.
type Table struct {
	Policy Policy
	// Start is when the present interval began.
	Start time.Time
	// Weights says how much each interval counts, and Totals is all use in it.
	Weights, Totals []float64
	// Rows has each party with use or a target of its own, in the order of [backends.PartyKinds] and by name.
	Rows []Row
}

// Row is one party's part of a [Table].
type Row struct {
	backends.Party
	// Intervals is the party's use before decay.
	Intervals []float64
	// Percent is the party's part of all decayed use. Points is what the party adds to a job's priority, before
	// the cap.
	Percent, Points float64
	Target          Target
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
		_, isNamed := l.policy.Targets[party]
		row := Row{Party: party, Intervals: w.tallies[i].seconds(present[i])}
		row.Percent = percent(w.decayed(&w.tallies[i], present[i]), all)
		row.Target, _ = l.policy.targetOf(party)
		row.Points = l.policy.points(party, row.Percent)
		// Many sites have no QOS, and old use has no queue.
		isVoid := party.Name == "" && row.Points == 0 && (party.Kind == backends.Queue || party.Kind == backends.QOS)
		if isNamed || (slices.Max(row.Intervals) > 0 && !isVoid) {
			table.Rows = append(table.Rows, row)
		}
	}
	rank := func(r Row) int { return slices.Index(backends.PartyKinds[:], r.Kind) }
	slices.SortFunc(table.Rows, func(a, b Row) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	return table
}

func (t *tally) seconds(present float64) []float64 {
	list := append([]float64{present}, t.used[1:]...)
	for i := range list {
		list[i] /= 1000
	}
	return list
}
