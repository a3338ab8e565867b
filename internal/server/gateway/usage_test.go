package gateway

import (
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
)

// onTwoCores is the status of an attempt that began an hour ago, and if it is over, ran for half of that.
func onTwoCores(phase backends.Phase) backends.Status {
	s := backends.Status{
		Phase: phase, Started: noon.Add(-time.Hour), Slots: []backends.Slot{{Host: "n1", Cores: []int{0, 1}}},
	}
	if !phase.Open() {
		s.Ended = s.Started.Add(30 * time.Minute)
	}
	return s
}

// coreHours returns the use that fair share goes by.
func (r *rig) coreHours() (sum float64) {
	for _, seconds := range r.ledger.Table(r.opts.Now()).Totals {
		sum += seconds
	}
	return sum / 3600
}

// submitEarly submits a job, and lets the clock run on to noon.
func (r *rig) submitEarly(assignments string) string {
	r.clock.Store(new(noon.Add(-2 * time.Hour)))
	defer r.clock.Store(&noon)
	return r.submit(assignments)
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
	shorten := func(s *backends.Status) { s.Usage.Walltime = 15 * time.Minute }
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
		{"for no more than its age", "",
			reports{changed(ended, func(s *backends.Status) { s.Started = time.Unix(1, 0) })}, 4},
		{"not for the time that it was suspended", "", reports{running, changed(running, pauseHalf)}, 1},
		{"for what it has used while it is suspended", "", reports{running, suspended, suspended}, 0.5},
		{"once if it is resumed", "", reports{running, suspended, changed(running, pauseHalf)}, 1},
		{"up to its suspension if it is lost in it", "", reports{running, suspended, lost}, 0.5},
		{"for its walltime if the clock was set", "", reports{changed(ended, shorten)}, 0.5},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := newRig(t)
			r.configure("create node n1 np=8")
			id := r.submitEarly(tt.job)
			for _, status := range tt.reports {
				r.report(id, status)
			}
			equal(t, "core-hours, live and after a restart", []float64{tt.want, tt.want},
				[]float64{r.coreHours(), r.restarted().coreHours()})
		})
	}
}

func TestPurgedJobIsChargedAndStopsCounting(t *testing.T) {
	r := newRig(t)
	id := r.submitEarly("")
	r.report(id, onTwoCores(backends.Running))
	must(t, r.do(func(t *tx) error { t.purge(r.job(id), r.owner); return nil }))
	equal(t, "core-hours", 2, r.coreHours())
	equal(t, "use in an interval of next week", 0, r.ledger.Table(noon.AddDate(0, 0, 7)).Totals[0])
}

func TestChargeIsFixedAtTheStart(t *testing.T) {
	for _, tt := range []struct {
		settings, job string
		cores         float64
	}{
		{"fairshare_charge=cores", "", 2},
		{"fairshare_gpu_cores=1.5", "", 3.5},
		{"fairshare_gpu_cores=1.5", "Resource_List.naccesspolicy=singlejob", 11},
		{"fairshare_memory_per_core=4gb", "", 2.5},
		{"fairshare_memory_per_core=8gb", "", 2},
		{"fairshare_charge=equivalents", "", 5},
		{"fairshare_charge=equivalents fairshare_memory_per_core=1gb fairshare_gpu_cores=4", "", 14},
	} {
		t.Run(tt.settings, func(t *testing.T) {
			r := newRig(t)
			r.configure("create node n1 np=8,gpus=2,memory=16gb")
			for setting := range strings.FieldsSeq(tt.settings) {
				r.configure("set server " + setting)
			}
			id, status := r.submitEarly(tt.job), onTwoCores(backends.Running)
			status.Slots[0].GPUs, status.Slots[0].Memory = []int{0}, 10<<30
			r.report(id, status)
			r.configure("set server fairshare_gpu_cores=100")
			running, again := r.coreHours(), r.restarted()
			status.Phase, status.Ended = backends.Ended, noon
			again.report(id, status)
			equal(t, "core-hours, running and ended", []float64{tt.cores, tt.cores}, []float64{running, again.coreHours()})
		})
	}
}

func pastRun(user string, cores int, beganAgo, endedAgo time.Duration) api.PastRun {
	return api.PastRun{User: user, Cores: cores, Start: noon.Add(-beganAgo).Unix(), End: noon.Add(-endedAgo).Unix()}
}

func TestImportedUseIsChargedAsTheServersOwn(t *testing.T) {
	r := newRig(t)
	r.configure("create node n1 np=8,memory=16gb")
	r.configure("create qos usual")
	r.configure("set server default_qos=usual,fairshare_charge=equivalents,fairshare_gpu_cores=3")
	run := pastRun("ann", 1, time.Hour, 0)
	run.Queue, run.QOS, run.GPUs, run.Memory = "old", "gone", 1, 8<<30
	_, err := r.ImportUsage("torque", []api.PastRun{run})
	must(t, err)
	r = r.restarted()
	var parties []string
	for _, row := range r.ledger.Table(noon).Rows {
		parties = append(parties, row.String())
	}
	equal(t, "the parties", []string{"user ann", "group ", "account ", "queue old", "qos usual"}, parties)
	equal(t, "core-hours", 7, r.coreHours())
}

func TestImportReplacesItsOwnSource(t *testing.T) {
	r := newRig(t)
	recent := pastRun("ann", 3, 2*time.Hour, time.Hour)
	ancient := pastRun("ann", 3, 2*fairshare.MaxWindow, fairshare.MaxWindow+time.Hour)
	for _, step := range []struct {
		source    string
		runs      []api.PastRun
		taken     int
		coreHours float64
	}{
		{"torque", []api.PastRun{recent, ancient}, 1, 3},
		{"torque", []api.PastRun{recent, recent}, 2, 6},
		{"other", []api.PastRun{recent}, 1, 9},
		{"torque", nil, 0, 3},
	} {
		taken, err := r.ImportUsage(step.source, step.runs)
		must(t, err)
		equal(t, "the runs taken", step.taken, taken)
		equal(t, "core-hours, live and after a restart", []float64{step.coreHours, step.coreHours},
			[]float64{r.coreHours(), r.restarted().coreHours()})
	}
}

func TestBadImportIsRefusedWhole(t *testing.T) {
	r := newRig(t)
	good := pastRun("ann", 1, time.Hour, 0)
	for _, tt := range []struct {
		source string
		run    api.PastRun
		want   string
	}{
		{"", good, "needs a name"},
		{"torque", pastRun("", 1, time.Hour, 0), "record 2 of past use has no user"},
		{"torque", pastRun("ann", 0, time.Hour, 0), "has 0 cores"},
		{"torque", pastRun("ann", 1, 0, time.Hour), "ends before it starts"},
		{"torque", pastRun("ann", 1, 0, -48*time.Hour), "ends in the future"},
		{"torque", api.PastRun{User: "ann", Cores: 1, End: good.End}, "has no start time"},
	} {
		if _, err := r.ImportUsage(tt.source, []api.PastRun{good, tt.run}); err == nil ||
			!strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want a refusal with %q", err, tt.want)
		}
	}
	equal(t, "core-hours", 0, r.coreHours())
}

func TestLedgerFollowsQmgr(t *testing.T) {
	r := newRig(t)
	_, err := r.ImportUsage("torque", []api.PastRun{pastRun("ann", 1, 241*time.Hour, 240*time.Hour)})
	must(t, err)
	equal(t, "core-hours in seven days", 0, r.coreHours())
	r.configure("set server fairshare_interval=72:00:00")
	equal(t, "core-hours in three weeks", 1, r.coreHours())
}
