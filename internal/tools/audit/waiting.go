package audit

import (
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// fails is [Fails] among a server's findings.
	fails translate.Level = "fails"
	// stoppedQueue is a cause that only the audit knows.
	stoppedQueue translate.Cause = "stopped-queue"
	// fortnight covers every period of a weekly timetable.
	fortnight = 15 * 24 * time.Hour
)

// layout has the resources that say how many cores a job gets.
var layout = []string{"nodes", "select", "procs", "ncpus", "size", translate.Tasks}

// reserving has those that can name a reservation.
var reserving = []string{"advres", "flags", "jobflags"}

// measured has the resources that a limit on each measure is about, where they are not the layout.
var measured = map[string][]string{
	"memory": {"mem", "pmem"}, "gpus": {"gpus"}, "seconds": {"walltime"}, "core_seconds": {"walltime"},
}

// markEndlessWaits makes failures of the reasons for which a job that is accepted would never start.
func (s *Site) markEndlessWaits(job *submit.Job, accepted *pbs.Job, l leniency) {
	for i := range accepted.Findings {
		switch f := &accepted.Findings[i]; f.Cause {
		case translate.BeyondLimit:
			f.Level = fails
			if setting, given := resourceOf(job, slices.Concat(measured[f.Subject], layout)...); given {
				f.Position = setting.Position
			}
		case translate.ReservationUnusable:
			setting, _ := resourceOf(job, reserving...)
			f.Level, f.Position = fails, setting.Position
		case translate.NoFit, translate.TooMuchMemory:
			f.Level = fails
		default:
		}
	}
	if f, found := s.outgrownReservation(job, accepted, l); found {
		accepted.Findings = append(accepted.Findings, f)
	}
	if l >= withoutLimits {
		return
	}
	asked, _ := settingOf(&job.Submission, pbs.AttrQueue)
	for _, name := range slices.Compact([]string{string(asked.Value), accepted.Queue}) {
		f := translate.Finding{Level: fails, Position: asked.Position, Subject: "queue " + name, Cause: stoppedQueue}
		switch q := s.options.Site.Config.Queue(name); {
		case q == nil:
			continue
		case !q.Started.Value:
			f.Reason = "the queue is not started, so the job will wait"
		case q.Type == config.Route && name == accepted.Queue:
			f.Reason = "each destination that would take the job is closed, so it will wait"
		default:
			continue
		}
		accepted.Findings = append(accepted.Findings, f)
	}
}

// outgrownReservation finds a job that is too large or too long for the reservations that it must keep to.
func (s *Site) outgrownReservation(job *submit.Job, accepted *pbs.Job, l leniency) (translate.Finding, bool) {
	site := s.variants[l]
	setting, given := resourceOf(job, reserving...)
	if !given || site.Config.BackendOf(site.Config.Queue(accepted.Queue)) != backends.Native {
		return translate.Finding{}, false
	}
	spec, _, err := site.Spec(accepted, admit.TermsOf(site.Config, accepted))
	if err != nil {
		return translate.Finding{}, false
	}
	now := time.Now()
	usable := slices.DeleteFunc(slices.Clone(s.reservations),
		func(r backends.Reservation) bool {
			r.Users = []string{spec.User} // Whom it admits is another finding.
			return sched.BookingProblem([]backends.Reservation{r}, spec, now) != ""
		})
	nodes := slices.DeleteFunc(slices.Clone(s.nodesOf(backends.Native)), func(n backends.Node) bool {
		return !slices.ContainsFunc(usable,
			func(r backends.Reservation) bool { return len(r.Hosts) == 0 || slices.Contains(r.Hosts, n.Name) })
	})
	f := translate.Finding{
		Level: fails, Position: setting.Position, Subject: "advres=" + spec.Request.SiteValue("advres"),
		Cause: translate.ReservationUnusable, Attribute: pbs.ResourcePrefix + "advres",
	}
	if lacks, err := placement.NewCluster(nodes).Check(&spec.Request); err != nil || len(lacks) > 0 {
		f.Reason = "the reservation's nodes cannot hold the job, so it will wait"
	} else if len(usable) == 1 && !lastsFor(&usable[0], spec.Request.Walltime, now) {
		f.Reason = "the reservation is shorter than the job's walltime, so it will wait"
	}
	return f, f.Reason != ""
}

func lastsFor(r *backends.Reservation, walltime time.Duration, now time.Time) bool {
	if r.Repeat == nil {
		return r.End.IsZero() || r.End.Sub(r.Start) >= walltime
	}
	if r.Start.After(now) {
		now = r.Start
	}
	for p := range r.Periods(now, now.Add(fortnight)) {
		if (p.End.IsZero() && p.Start.Before(now.Add(fortnight/2))) || p.End.Sub(p.Start) >= walltime {
			return true
		}
	}
	return false
}
