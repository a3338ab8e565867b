package gateway

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
)

// submitAgo submits a job and makes it as old as if that had been a while ago.
func (r *rig) submitAgo(ago time.Duration, assignments string) string {
	id, seconds := r.submit(assignments), int64(ago.Seconds())
	must(r.t, r.do(func(t *tx) error {
		job := *r.job(id)
		job.Created -= seconds
		if job.Eligible != 0 {
			job.Eligible, job.Order.Since = job.Eligible-seconds, job.Order.Since-seconds
		}
		t.put(job)
		return nil
	}))
	return id
}

// onTwoCores is the status of an attempt that began an hour ago, and if it is over, ran for half of that.
func onTwoCores(phase backends.Phase) backends.Status {
	s := backends.Status{
		Phase:   phase,
		Started: time.Now().Add(-time.Hour),
		Slots:   []backends.Slot{{Host: "n1", Cores: []int{0, 1}}},
	}
	if !phase.Open() {
		s.Ended = s.Started.Add(30 * time.Minute)
	}
	return s
}

// coreHours is rounded to a quarter, so that the time which a test takes does not show.
func coreHours(g *Gateway) float64 {
	sum := 0.0
	for _, seconds := range g.FairShare().Table(time.Now()).Totals {
		sum += seconds
	}
	return math.Round(sum/900) / 4
}

func (r *rig) reopened() *Gateway {
	g, err := Open(r.opts)
	must(r.t, err)
	return g
}

func TestEveryAttemptThatRanIsChargedOnce(t *testing.T) {
	running, ended := onTwoCores(backends.Running), onTwoCores(backends.Ended)
	changed := func(s backends.Status, change func(*backends.Status)) backends.Status { change(&s); return s }
	shifted := func(by time.Duration) backends.Status {
		return changed(ended, func(s *backends.Status) { s.Started, s.Ended = s.Started.Add(by), s.Ended.Add(by) })
	}
	lost := backends.Status{Phase: backends.Lost}
	suspended := changed(running, func(s *backends.Status) {
		s.Phase, s.Usage.Walltime = backends.Suspended, 15*time.Minute
	})
	pauseHalf := func(s *backends.Status) { s.Paused = 30 * time.Minute }
	type reports = []backends.Status
	for _, tt := range []struct {
		name, job string
		reports   reports
		want      float64
	}{
		{"while it runs", "", reports{running, running}, 2},
		{"at its end", "", reports{running, ended}, 1},
		{"if only its end is reported", "", reports{ended}, 1},
		{"if its end is reported twice", "", reports{running, ended, ended}, 1},
		{"for each run", "", reports{changed(ended, func(s *backends.Status) { s.Interrupted = true }), ended}, 2},
		{"until now if it is lost", "", reports{running, lost}, 2},
		{"up to its limit if it is lost", "Resource_List.walltime=00:15:00", reports{running, lost}, 0.5},
		{"not if it is lost before it starts", "", reports{lost}, 0},
		{"not if its script never ran", "", reports{running, onTwoCores(backends.Failed)}, 0},
		{"for the whole node if it is exclusive", "Resource_List.naccesspolicy=singlejob", reports{running, ended}, 4},
		{"in full if the node's clock is ahead", "", reports{shifted(1000 * time.Hour)}, 1},
		{"in full if the node's clock is behind", "", reports{shifted(-1000 * time.Hour)}, 1},
		{"for no more than its age", "", reports{changed(ended, func(s *backends.Status) { s.Started = time.Unix(1, 0) })}, 4},
		{"not for the time that it was suspended", "", reports{running, changed(running, pauseHalf)}, 1},
		{"for what it has used while it is suspended", "", reports{running, suspended, suspended}, 0.5},
		{"once if it is resumed", "", reports{running, suspended, changed(running, pauseHalf)}, 1},
		{"up to its suspension if it is lost in it", "", reports{running, suspended, lost}, 0.5},
		{"for its walltime if the clock was set", "", reports{changed(ended, func(s *backends.Status) { s.Usage.Walltime = 15 * time.Minute })}, 0.5},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := newRig(t)
			r.configure(api.Create, api.Node, "n1", "np=8")
			id := r.submitAgo(2*time.Hour, tt.job)
			for _, status := range tt.reports {
				r.report(id, status)
			}
			equal(t, "core-hours, live and after a restart", []float64{tt.want, tt.want},
				[]float64{coreHours(r.Gateway), coreHours(r.reopened())})
		})
	}
}

func TestPurgedJobIsChargedAndStopsCounting(t *testing.T) {
	r := newRig(t)
	id := r.submitAgo(2*time.Hour, "")
	r.report(id, onTwoCores(backends.Running))
	must(t, r.do(func(t *tx) error { t.purge(r.job(id), r.owner); return nil }))
	equal(t, "core-hours", 2, coreHours(r.Gateway))
	equal(t, "use in an interval of next week", 0, r.FairShare().Table(time.Now().AddDate(0, 0, 7)).Totals[0])
}

func TestFailedCommitLeavesTheLedgerAlone(t *testing.T) {
	r := newRig(t)
	first, second := r.submitAgo(2*time.Hour, ""), r.submitAgo(2*time.Hour, "")
	r.report(first, onTwoCores(backends.Running))
	must(t, r.opts.Store.Close())
	for id, phase := range map[string]backends.Phase{first: backends.Ended, second: backends.Running} {
		status := onTwoCores(phase)
		status.Key = r.job(id).Attempt.Key
		equal(t, "the refusal", pbs.SystemError, pbs.AsError(r.do(func(t *tx) error { t.report(status); return nil })).Code)
		equal(t, "core-hours", 2, coreHours(r.Gateway))
	}
}

func pastRun(user string, cores int, beganAgo, endedAgo time.Duration) PastRun {
	now := time.Now()
	return PastRun{
		fairshare.Run{Who: backends.Credentials{User: user}, Cores: cores, Began: now.Add(-beganAgo)},
		now.Add(-endedAgo),
	}
}

func TestImportReplacesItsOwnSource(t *testing.T) {
	r := newRig(t)
	recent := pastRun("ann", 3, 2*time.Hour, time.Hour)
	ancient := pastRun("ann", 3, 2*fairshare.MaxWindow, fairshare.MaxWindow+time.Hour)
	for _, step := range []struct {
		source    string
		runs      []PastRun
		taken     int
		coreHours float64
	}{
		{"torque", []PastRun{recent, ancient}, 1, 3},
		{"torque", []PastRun{recent, recent}, 2, 6},
		{"other", []PastRun{recent}, 1, 9},
		{"torque", nil, 0, 3},
	} {
		taken, err := r.ImportUsage(r.owner, step.source, step.runs)
		must(t, err)
		equal(t, "the runs taken", step.taken, taken)
		equal(t, "core-hours, live and after a restart", []float64{step.coreHours, step.coreHours},
			[]float64{coreHours(r.Gateway), coreHours(r.reopened())})
	}
}

func TestBadImportIsRefusedWhole(t *testing.T) {
	r := newRig(t)
	good, user := pastRun("ann", 1, time.Hour, 0), r.owner
	user.owner = false
	_, err := r.ImportUsage(user, "torque", []PastRun{good})
	equal(t, "a user's import", pbs.Unauthorized, pbs.AsError(err).Code)
	for _, tt := range []struct {
		source string
		run    PastRun
		want   string
	}{
		{"", good, "needs a name"},
		{"torque", pastRun("", 1, time.Hour, 0), "record 2 of past use has no user"},
		{"torque", pastRun("ann", 0, time.Hour, 0), "has 0 cores"},
		{"torque", pastRun("ann", 1, 0, time.Hour), "ends before it starts"},
		{"torque", pastRun("ann", 1, 0, -48*time.Hour), "ends in the future"},
		{"torque", PastRun{fairshare.Run{Who: good.Who, Cores: 1}, good.Ended}, "has no start time"},
	} {
		if _, err := r.ImportUsage(r.owner, tt.source, []PastRun{good, tt.run}); err == nil ||
			!strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want a refusal with %q", err, tt.want)
		}
	}
	equal(t, "core-hours", 0, coreHours(r.Gateway))
}

// hoursWaited is what a backend is told of each job.
func (r *rig) hoursWaited(g *Gateway, ids ...string) (hours []int) {
	s := g.published.Load()
	for _, id := range ids {
		spec, _, err := g.specOf(s, s.job(r.job(id).ID), pbs.Terms{})
		must(r.t, err)
		hours = append(hours, int(time.Since(spec.Since).Hours()))
	}
	return hours
}

func TestQorderSwapsWaitingTimesButNotEtimes(t *testing.T) {
	r := newRig(t)
	r.configure(api.Set, api.Server, "", "scheduling=False")
	job, array := r.submitAgo(3*time.Hour, ""), r.submitAgo(time.Hour, "job_array_request=1-2")
	etimes := func() []int64 { return []int64{r.job(job).Eligible, r.job(array).Eligible} }
	before := etimes()
	equal(t, "qorder", 0, r.act(r.owner, api.Order, api.Action{Jobs: []string{job, array}}))
	equal(t, "hours waited", []int{1, 3}, r.hoursWaited(r.Gateway, job, "1[2]"))
	equal(t, "hours waited after a restart", []int{1, 3}, r.hoursWaited(r.reopened(), job, "1[2]"))
	equal(t, "etimes", before, etimes())
}

func TestWaitingTimeStartsWithEligibilityAndLastsUntilTheEnd(t *testing.T) {
	r := newRig(t)
	r.configure(api.Set, api.Server, "", "scheduling=False")
	id, bornHeld := r.submitAgo(3*time.Hour, ""), r.submitAgo(3*time.Hour, "Hold_Types=u")
	both := api.Action{Jobs: []string{id, bornHeld}}
	equal(t, "qhold", 0, r.act(r.owner, api.Hold, both))
	equal(t, "qrls", 0, r.act(r.owner, api.Release, both))
	equal(t, "qalter", 0, r.act(r.owner, api.Alter, api.Action{Jobs: both.Jobs, Settings: settings("Priority=5")}))
	equal(t, "hours waited", []int{3, 0}, r.hoursWaited(r.Gateway, id, bornHeld))

	r.configure(api.Set, api.Server, "", "scheduling=True")
	interrupted := succeeded
	interrupted.Interrupted = true
	r.report(id, interrupted)
	equal(t, "hours waited after an interruption", []int{3}, r.hoursWaited(r.Gateway, id))
	r.report(id, succeeded)
	equal(t, "qrerun", 0, r.act(r.owner, api.Rerun, api.Action{Jobs: []string{id}}))
	equal(t, "hours waited after a rerun of the finished job", []int{0}, r.hoursWaited(r.Gateway, id))
}

func TestLedgerFollowsQmgr(t *testing.T) {
	r := newRig(t)
	_, err := r.ImportUsage(r.owner, "torque", []PastRun{pastRun("ann", 1, 241*time.Hour, 240*time.Hour)})
	must(t, err)
	equal(t, "core-hours in seven days", 0, coreHours(r.Gateway))
	r.configure(api.Set, api.Server, "", "fairshare_interval=72:00:00")
	equal(t, "core-hours in three weeks", 1, coreHours(r.Gateway))
}
