package slurm

import (
	"cmp"
	"context"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/translate"
)

// verdictWait is how long a result waits for Slurm to say that the job has ended, and whether it ran out of memory.
const verdictWait = 10 * time.Second

// observe brings an attempt up to date with its job.
func (s *session) observe(ctx context.Context, a *attempt, job rest.Job, parts []rest.Job) error {
	s.locked(func() { s.noteJob(a, job) })
	if job.State.Waiting() {
		return nil
	}
	_, words, _ := a.cutLabel(job.Comment)
	r, ending := parseResult(words), job.State != rest.Running && job.State != rest.Suspended
	if ending && r == nil {
		// If the folder hangs, Slurm's exit code has to do.
		r, _ = s.readResult(ctx, a)
	}
	if !job.State.Active() && r == nil {
		host, err := s.failedProlog(ctx, job)
		if err != nil {
			return err
		}
		if host != "" {
			s.locked(func() { s.close(a, backends.Failed, "node "+host+": Slurm's Prolog failed") })
			return nil
		}
	}
	if len(job.Hosts) > 0 {
		s.locked(func() { s.markStarted(a, job, parts) })
	}
	if r != nil && a.resultSeen.IsZero() {
		a.resultSeen = time.Now()
		s.locked(func() { s.stir(a) })
	}
	// A result stands by itself, unless it was Slurm that ended the job: then only Slurm knows why.
	stands := r != nil && !r.signalledBySlurm && (ending || time.Since(a.resultSeen) > verdictWait)
	if job.State.Active() && !stands {
		s.tellServers(ctx, a)
		return s.followUsage(ctx, a, job, words)
	}
	return s.finish(ctx, a, job, r)
}

// noteJob takes in what any record tells. It needs the lock.
func (s *session) noteJob(a *attempt, job rest.Job) {
	if job.State != a.state {
		s.stir(a)
	}
	a.state = job.State
	if !a.remote.Submitted.Equal(job.Submitted) {
		// The job has been requeued in Slurm, or was stored without this time.
		a.remote.Submitted = job.Submitted
		a.remote.Minutes = job.Minutes
		s.note(a)
	}
	if job.State.Waiting() || job.State == rest.Running || job.State == rest.Suspended {
		s.noteLimit(a, job)
	}
	if job.State.Waiting() {
		s.noteWait(a, job)
	} else if a.remote.Hold != "" || a.remote.Parked {
		a.remote.Hold = ""
		s.markReleased(a)
	}
}

// noteWait needs the lock.
func (b *Backend) noteWait(a *attempt, job rest.Job) {
	if !job.Held && !a.park && (!a.remote.Released || a.remote.Parked) {
		// The reply to its release was lost.
		a.mayRun = true
		b.markReleased(a)
	}
	// The hold that a job is submitted or parked with looks like its owner's.
	hold, isOurs := holderOf(job), a.remote.Parked || (!a.remote.Released && !a.Inherited)
	if hold == backends.ByOwner && isOurs && a.remote.Hold != hold {
		hold = ""
	}
	if hold != a.remote.Hold {
		a.remote.Hold = hold
		b.tell(a)
	}
	if !job.Held || hold != "" {
		a.waiting = describeWait(job)
		a.pending = pending{job.Reason, job.Started}
	}
	// Slurm does not check a held submission. This is its word for one that sbatch would have refused.
	if job.Reason == badConstraints && !a.withdraw {
		a.withdraw = true
		a.refusal = "Not run: Slurm has no nodes with the memory, cores and features asked for (BadConstraints)"
	}
}

const badConstraints = "BadConstraints"

// holderOf takes any hold that the owner could not lift for an administrator's.
func holderOf(job rest.Job) backends.RemoteHold {
	switch {
	case !job.Held || job.Reason == badConstraints:
		return ""
	case job.Reason == "JobHeldAdmin" || job.Reason == "JobHoldMaxRequeue":
		return backends.ByAdministrator
	}
	return backends.ByOwner
}

func describeWait(job rest.Job) string {
	text := "pending in Slurm"
	switch {
	case job.State == rest.Configuring:
		text = "Slurm is preparing its nodes"
	case job.Reason != "":
		text += ", for the reason " + job.Reason
	}
	if job.State == rest.Pending && job.Started.After(time.Now()) {
		text += ", and expected to start at " + job.Started.Local().Format(time.DateTime)
	}
	return text
}

// markStarted needs the lock.
func (s *session) markStarted(a *attempt, job rest.Job, parts []rest.Job) {
	status, phase := &a.status, backends.Running
	if job.State == rest.Suspended {
		phase = backends.Suspended
	}
	if (status.Phase == phase && status.Paused == job.Paused) || !s.isOpen(a) {
		return
	}
	if status.Phase == backends.Waiting {
		s.stirSuccessors(a)
	}
	status.Phase = phase
	// Slurm does not tell the script's process id, so its own id stands in.
	status.Session = int(a.id)
	status.Started = cmp.Or(status.Started, job.Started, time.Now())
	status.Paused = job.Paused
	status.Usage.Walltime = max(time.Since(status.Started)-job.Paused, 0)
	if phase == backends.Suspended {
		status.Usage.Walltime = job.RanBefore
	}
	status.Slots = s.cluster.slots(a.parts[0], job.Hosts)
	for i := 1; i < len(a.parts); i++ {
		// A part that is missing has no hosts.
		record, _ := rest.Find(parts, a.id+int64(i))
		status.Slots = append(status.Slots, s.cluster.slots(a.parts[i], record.Hosts)...)
	}
	s.count(a, a.counted)
	s.tell(a)
}

// slots counts what a part has asked for. Slurm gives out whole cores, and so may give more threads than that.
func (c *cluster) slots(part translate.SlurmPart, hosts []rest.Allocation) []backends.Slot {
	counts, surplus := make([]int, len(hosts)), -part.Tasks*part.CPUsPerTask
	for i, host := range hosts {
		counts[i] = part.TasksPerNode * part.CPUsPerTask
		if counts[i] == 0 || part.WholeHost {
			counts[i] = cmp.Or(c.cpusOf(host), max(part.Tasks*part.CPUsPerTask/len(hosts), 1))
		}
		surplus += counts[i]
	}
	for taken := !part.WholeHost; taken && surplus > 0; {
		taken = false
		for i := len(counts) - 1; i >= 0 && surplus > 0; i-- {
			// A host keeps whole tasks, and at least one.
			over := cmp.Or(counts[i]%part.CPUsPerTask, part.CPUsPerTask)
			if counts[i] > over && over <= surplus {
				counts[i] -= over
				surplus -= over
				taken = true
			}
		}
	}
	slots := make([]backends.Slot, len(hosts))
	for i, host := range hosts {
		slots[i] = backends.Slot{Host: host.Host, Cores: firstNumbers(counts[i]), GPUs: firstNumbers(part.GPUs)}
	}
	return slots
}

// cpusOf returns zero if the reply does not tell.
func (c *cluster) cpusOf(share rest.Allocation) int {
	return cmp.Or(share.CPUs, share.Cores*max(c.cpusPerCore[share.Host], 1))
}

func firstNumbers(count int) []int {
	var numbers []int
	for n := range count {
		numbers = append(numbers, n)
	}
	return numbers
}
