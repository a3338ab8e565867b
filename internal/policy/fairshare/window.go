package fairshare

import (
	"maps"

	"github.com/pbsgate/pbsgate/backends"
)

// window is all use, summed by party and by the intervals that count at some time. Its sums are whole steps of a
// core-millisecond, which floats hold exactly, so they neither drift nor depend on the order of events.
type window struct {
	// start is that of the present interval.
	start, length int64
	weights       []float64
	all           tally
	tallies       []tally
	index         map[backends.Party]int
	// lent is set while a reader may hold index, which must then be copied before it changes.
	lent bool
	// latest is the last beginning of any run.
	latest int64
}

type tally struct {
	// used has an entry for each interval, the present one first. That counts running jobs as of its start, so
	// one that began later makes a debt.
	used []float64
	// earlier is the decayed sum of the other entries, unless stale is set.
	earlier float64
	stale   bool
	// cores is what the running jobs hold.
	cores float64
}

func newWindow(p Policy, now int64) *window {
	length := p.Interval.Milliseconds()
	w := &window{start: now - now%length, length: length, index: map[backends.Party]int{}}
	w.weights = make([]float64, p.Depth)
	w.all.used = make([]float64, p.Depth)
	weight := 1.0
	for age := range w.weights {
		w.weights[age] = weight
		weight *= p.Decay
	}
	return w
}

func (w *window) startOf(age int) int64 { return w.start - int64(age)*w.length }

// ageOf returns the interval of a time, and false if it has none. Use that lies ahead, as after the clock has been
// set back, counts once its interval has come.
func (w *window) ageOf(at int64) (int, bool) {
	ahead := w.startOf(-1) - 1 - at
	return int(ahead / w.length), ahead >= 0 && ahead/w.length < int64(len(w.weights))
}

func (w *window) coversDay(day int64) bool {
	return day*dayLength < w.startOf(-1) && (day+1)*dayLength > w.startOf(len(w.weights)-1)
}

func (w *window) place(party backends.Party) int {
	i, known := w.index[party]
	if !known {
		if w.lent {
			w.index, w.lent = maps.Clone(w.index), false
		}
		i = len(w.tallies)
		w.index[party], w.tallies = i, append(w.tallies, tally{used: make([]float64, len(w.weights))})
	}
	return i
}

func (w *window) talliesOf(who backends.Credentials) (list [len(backends.PartyKinds) + 1]*tally) {
	// Placing a party may move the tallies.
	var places [len(backends.PartyKinds)]int
	for i, party := range who.Parties() {
		places[i] = w.place(party)
	}
	for i, place := range places {
		list[i] = &w.tallies[place]
	}
	list[len(places)] = &w.all
	return list
}

func (w *window) addSheet(sheet Sheet, hours *Hours) {
	if !w.coversDay(sheet.Day) {
		return
	}
	tallies := w.talliesOf(sheet.Credentials)
	for hour, used := range hours {
		if age, counts := w.ageOf(sheet.Day*dayLength + int64(hour)*hourLength); counts && used != 0 {
			for _, t := range tallies {
				t.add(age, float64(used))
			}
		}
	}
}

// addRun counts running cores, or takes them back if they are negative.
func (w *window) addRun(r run, cores float64) {
	w.latest = max(w.latest, r.began)
	for _, t := range w.talliesOf(r.who) {
		t.cores += cores
		t.add(0, -cores*float64(max(r.began-w.start, 0)))
		for age := 1; age < len(w.weights) && r.began < w.startOf(age-1); age++ {
			t.add(age, cores*float64(min(w.startOf(age-1)-r.began, w.length)))
		}
	}
}

func (t *tally) add(age int, used float64) {
	t.used[age] += used
	t.stale = t.stale || age > 0
}

// decayed returns a tally's whole use, given that of the present interval.
func (w *window) decayed(t *tally, present float64) float64 {
	if t.stale {
		t.earlier, t.stale = 0, false
		for age := 1; age < len(w.weights); age++ {
			t.earlier += w.weights[age] * t.used[age]
		}
	}
	return present + t.earlier
}

// present returns the use in the present interval, of each tally and of all.
func (w *window) present(now int64, running map[run]float64) (each []float64, all float64) {
	elapsed := float64(now - w.start)
	each, all = make([]float64, len(w.tallies)), w.all.used[0]+w.all.cores*elapsed
	for i := range w.tallies {
		each[i] = w.tallies[i].used[0] + w.tallies[i].cores*elapsed
	}
	if now >= w.latest {
		return each, all
	}
	// A run that seems to begin in the future has used nothing, not less than nothing.
	w.latest = 0
	for r, cores := range running {
		w.latest = max(w.latest, r.began)
		if r.began > now {
			debt := cores * float64(r.began-now)
			all += debt
			for _, party := range r.who.Parties() {
				each[w.index[party]] += debt
			}
		}
	}
	return each, all
}

func percent(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return 100 * part / whole
}
