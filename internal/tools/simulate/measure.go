package simulate

import (
	"cmp"
	"slices"
	"sort"

	"github.com/pbsgate/pbsgate/backends"
)

// slowdownBound, in seconds, keeps the shortest jobs from ruling the mean slowdown. Ten is the literature's usual
// value.
const slowdownBound = 10

// widthBounds are the most cores of each class of jobs but the last.
var widthBounds = [...]int{1, 4, 16, 64, 256, 1024}

// Result is how the jobs fared under one scheduler.
type Result struct {
	Waits Waits `json:"waits"`
	// Slowdown is the mean of (wait + run time) / max(run time, 10 s), each taken as at least 1.
	Slowdown float64 `json:"mean_bounded_slowdown"`
	// Use is nil for the waits that the trace recorded, which may be those of another cluster.
	Use    *Use    `json:"use,omitempty"`
	Widths []Width `json:"widths"`
	// Users is in the order of their use, greatest first.
	Users        []User  `json:"users"`
	NeverStarted Listing `json:"never_started"`
	// Preemptions is nil for the waits that the trace recorded.
	Preemptions *Preemptions `json:"preemptions,omitempty"`
}

// Preemptions counts the times that a job had to make room.
type Preemptions struct {
	Count     int `json:"count"`
	Requeued  int `json:"requeued"`
	Suspended int `json:"suspended"`
	Cancelled int `json:"cancelled"`
	// LostCoreHours is the work that was thrown away. It is in no other figure.
	LostCoreHours float64 `json:"lost_core_hours"`
}

func (p *Preemptions) add(s stint) {
	switch s.cut {
	case backends.ByRequeue:
		p.Requeued++
	case backends.BySuspension:
		p.Suspended++
	case backends.ByCancelling:
		p.Cancelled++
	}
	p.Count = p.Requeued + p.Suspended + p.Cancelled
	if s.isLost {
		p.LostCoreHours += ratio(int64(s.cores)*(s.to-s.from), 60*60)
	}
}

// Waits sums up the waits of the jobs that started, in seconds. The percentiles are by nearest rank. A wait includes
// the time that preemption has cost.
type Waits struct {
	Jobs    int     `json:"jobs"`
	Mean    float64 `json:"mean_seconds"`
	Median  int64   `json:"median_seconds"`
	P95     int64   `json:"p95_seconds"`
	Longest int64   `json:"longest_seconds"`
}

// Use says how full the cluster was, as a part of one.
type Use struct {
	// Span is from the first arrival to the last arrival or end, and Waiting the part of it in which any job waited.
	Span    int64   `json:"span_seconds"`
	Waiting int64   `json:"waiting_seconds"`
	Overall float64 `json:"utilisation"`
	// WhileWaiting is zero if no job ever waited.
	WhileWaiting float64 `json:"utilisation_while_waiting"`
}

// Width is the jobs with From to To cores. The last class has a To of zero.
type Width struct {
	From  int   `json:"from_cores"`
	To    int   `json:"to_cores,omitempty"`
	Waits Waits `json:"waits"`
}

// User is one user's jobs.
type User struct {
	Name        string `json:"name"`
	CoreSeconds int64  `json:"core_seconds"`
	// Share is the user's part of all core time, which no policy changes while all jobs run. ShareWhileWaiting is
	// that of the core time used while any job waited.
	Share             float64 `json:"share"`
	ShareWhileWaiting float64 `json:"share_while_waiting"`
	Waits             Waits   `json:"waits"`
}

func summarize(waits []int64) Waits {
	if len(waits) == 0 {
		return Waits{}
	}
	slices.Sort(waits)
	var sum int64
	for _, wait := range waits {
		sum += wait
	}
	rank := func(percent int) int64 { return waits[(len(waits)*percent+99)/100-1] }
	return Waits{
		Jobs: len(waits), Mean: ratio(sum, int64(len(waits))), Median: rank(50), P95: rank(95), Longest: rank(100),
	}
}

func ratio(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// backlog is the periods in which any job waited, in order and apart.
type backlog []period

// period also has the length of all periods before it.
type period struct{ from, to, before int64 }

// add takes periods in the order of their beginnings.
func (b *backlog) add(from, to int64) {
	if n := len(*b); n > 0 && from <= (*b)[n-1].to {
		(*b)[n-1].to = max((*b)[n-1].to, to)
	} else if to > from {
		*b = append(*b, period{from, to, b.until(from)})
	}
}

// until returns how much of the time before a moment is in the backlog.
func (b backlog) until(at int64) int64 {
	i := sort.Search(len(b), func(i int) bool { return b[i].from >= at })
	if i == 0 {
		return 0
	}
	return b[i-1].before + min(at, b[i-1].to) - b[i-1].from
}

// usage sums the jobs of one user or of all. Core time is in core-seconds.
type usage struct {
	waits             []int64
	used, whileQueued int64
}

func (u *usage) add(wait, used, whileQueued int64) {
	u.waits, u.used, u.whileQueued = append(u.waits, wait), u.used+used, u.whileQueued+whileQueued
}

// measure takes at least one task, in the order of arrival.
func measure(tasks []task, outcomes []outcome, cores int) Result {
	result := Result{Preemptions: &Preemptions{}}
	var all usage
	var widths [len(widthBounds) + 1][]int64
	users := map[string]*usage{}
	waiting, end := backlogOf(tasks, outcomes)
	for i, t := range tasks {
		o := outcomes[i]
		var used, whileQueued int64
		for _, s := range o.stints() {
			result.Preemptions.add(s)
			if !s.isLost {
				used += int64(s.cores) * (s.to - s.from)
				whileQueued += int64(s.cores) * (waiting.until(s.to) - waiting.until(s.from))
			}
		}
		if o.from == never {
			result.NeverStarted.add(t.problem(o.whyUnfinished()))
			continue
		}
		wait := o.from - t.submit - o.kept()
		if users[t.who.User] == nil {
			users[t.who.User] = &usage{}
		}
		users[t.who.User].add(wait, used, whileQueued)
		all.add(wait, used, whileQueued)
		class, _ := slices.BinarySearch(widthBounds[:], t.cores)
		widths[class] = append(widths[class], wait)
		result.Slowdown += max(1, ratio(wait+t.runs, max(t.runs, slowdownBound)))
	}
	result.Slowdown /= float64(max(len(all.waits), 1))
	result.Waits, result.Widths, result.Users = summarize(all.waits), widthsOf(widths[:]), usersOf(users, &all)
	use := &Use{Span: end - tasks[0].submit, Waiting: waiting.until(end)}
	use.Overall = ratio(all.used, use.Span*int64(cores))
	use.WhileWaiting = ratio(all.whileQueued, use.Waiting*int64(cores))
	result.Use = use
	return result
}

func (o *outcome) whyUnfinished() string {
	if len(o.earlier) > 0 {
		return "it was preempted each time that it ran"
	}
	return "it still waited when nothing was left to run"
}

// backlogOf takes a job that never starts to wait until the end.
func backlogOf(tasks []task, outcomes []outcome) (waiting backlog, end int64) {
	end = tasks[len(tasks)-1].submit
	for _, o := range outcomes {
		if o.from != never {
			end = max(end, o.to)
		}
	}
	waits := make([]period, 0, len(tasks))
	for i, o := range outcomes {
		since := tasks[i].submit
		for _, s := range o.earlier {
			waits, since = append(waits, period{from: since, to: s.from}), s.to
		}
		waits = append(waits, period{from: since, to: o.from})
	}
	slices.SortFunc(waits, func(a, b period) int { return cmp.Compare(a.from, b.from) })
	for _, wait := range waits {
		waiting.add(wait.from, min(wait.to, end))
	}
	return waiting, end
}

func widthsOf(classes [][]int64) []Width {
	widths, from := []Width{}, 1
	for class, to := range append(widthBounds[:], 0) {
		if len(classes[class]) > 0 {
			widths = append(widths, Width{From: from, To: to, Waits: summarize(classes[class])})
		}
		from = to + 1
	}
	return widths
}

func usersOf(usages map[string]*usage, all *usage) []User {
	users := make([]User, 0, len(usages))
	for name, u := range usages {
		users = append(users, User{
			Name: name, CoreSeconds: u.used, Share: ratio(u.used, all.used),
			ShareWhileWaiting: ratio(u.whileQueued, all.whileQueued), Waits: summarize(u.waits),
		})
	}
	slices.SortFunc(users, func(a, b User) int {
		return cmp.Or(cmp.Compare(b.CoreSeconds, a.CoreSeconds), compareNames(a.Name, b.Name))
	})
	return users
}

// recorded measures the same jobs as the trace has them, or returns nil if it has no waits.
func recorded(all []task) *Result {
	var tasks []task
	var outcomes []outcome
	for _, t := range all {
		if t.waited != unknown {
			t.runs = t.ran
			ran := stint{from: t.submit + t.waited, to: t.submit + t.waited + t.ran, cores: cmp.Or(t.demand.held, t.cores)}
			tasks, outcomes = append(tasks, t), append(outcomes, outcome{stint: ran})
		}
	}
	if len(tasks) == 0 {
		return nil
	}
	result := measure(tasks, outcomes, 0)
	result.Use, result.Preemptions = nil, nil
	return &result
}
