package chaos

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// victimInLog finds the jobs that slurmctld says it has preempted.
var victimInLog = regexp.MustCompile(`preempted JobId=(\d+)`)

// slurmSite lets jobs of the partition "short" preempt ours.
func (p plan) slurmSite() (site testbed.SlurmSite) {
	site.Accounting = p.has(slurmLimits)
	if p.has(preemption) {
		site.Conf = "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE"
		site.Edit = "s/^PartitionName=long .*/& PriorityTier=1/; s/^PartitionName=short .*/& PriorityTier=2/"
	}
	return site
}

func (s *site) slurmFaults() []fault {
	// Each needs Slurm's daemons to itself.
	alone := func(strike func(dice)) func(dice) {
		return func(d dice) {
			s.slurmTurn.Lock()
			defer s.slurmTurn.Unlock()
			strike(d)
		}
	}
	return []fault{
		{cutLinks, 5 * time.Second, alone(s.disturbREST)},
		{slurmLimits, 30 * time.Second, alone(s.limitSlurm)},
		{preemption, 20 * time.Second, alone(s.preempt)},
		{slurmAmnesia, 2 * time.Minute, alone(s.loseSlurmState)},
		{fullDisks, 5 * time.Second, func(dice) { s.releaseHeld() }},
	}
}

func (s *site) disturbREST(d dice) {
	s.tally.add("stalls and restarts of slurmrestd")
	if d.oneIn(2) {
		s.Slurm.StallREST(d.upTo(time.Second))
		return
	}
	s.Slurm.StopREST()
	d.pause(500 * time.Millisecond)
	s.Slurm.StartREST()
}

func (s *site) limitSlurm(d dice) {
	user := "sacctmgr -i modify user " + s.User.Name + " set "
	limit := pick(d, []struct{ command, strict, loose string }{
		{user + "MaxSubmitJobs=", "2", "-1"},
		{user + "MaxJobs=", "1", "-1"},
		{"scontrol update PartitionName=long State=", "DRAIN", "UP"},
		{"scontrol update NodeName=n2 State=", "DRAIN Reason=sick", "UNDRAIN"},
	})
	s.tally.add("limits and drains in Slurm")
	s.Slurm.Must(limit.command + limit.strict)
	d.pause(5 * time.Second)
	// A controller that has just started refuses this until it has heard from the node.
	lift := limit.command + limit.loose
	testbed.Eventually(s.T, lift, func() bool { return s.Slurm.Run(lift).Status == 0 })
}

// preempt excuses only the jobs that Slurm's own log names.
func (s *site) preempt(d dice) {
	logged, began := s.Slurm.Must("wc -c <slurmctld.log"), time.Now()
	id := s.Slurm.Sbatch(s.Other, "true", "-p", "short", "--exclusive", "-w", pick(d, []string{"n1", "n2"}))
	testbed.Eventually(s.T, "the end of Slurm's job "+id, func() bool {
		return s.Slurm.Must("squeue -h -u "+s.Other.Name) == ""
	})
	for _, match := range victimInLog.FindAllStringSubmatch(s.Slurm.Must("tail -c +"+logged+" slurmctld.log"), -1) {
		s.tally.add("preemptions in Slurm")
		s.harms.add(harm{preempted, slurmJob(match[1]), began, time.Now()})
	}
}

func slurmJob(id string) string { return "Slurm's job " + id }

// loseSlurmState has slurmctld forget all its jobs. It then gives out higher ids, since a node that still has a job
// drains itself or cancels the next one of that id.
func (s *site) loseSlurmState(dice) {
	s.tally.add("losses of Slurm's state")
	defer s.harms.begin(stateLost, slurmQueue)()
	s.Slurm.StopController()
	s.firstSlurmID += 100_000
	s.Slurm.Must(fmt.Sprintf("rm -rf state/job_state* state/hash.* && echo FirstJobId=%d >>slurm.conf", s.firstSlurmID))
	s.Slurm.StartController()
}

// releaseHeld does what the comment of a job asks for, if a full disk has failed three of its starts in a row.
// The server may be down just now.
func (s *site) releaseHeld() {
	const script = `set -f; held=$(qselect -h u -q %s) && test -n "$held" && qstat -f -1 -t $held && qrls $held`
	for line := range strings.Lines(s.Run(fmt.Sprintf(script, slurmQueue)).Stdout) {
		if _, comment, _ := strings.Cut(line, "comment = "); strings.HasPrefix(comment, "Held") {
			s.tally.add("releases of jobs that were held after failed starts on Slurm")
			s.holds = append(s.holds, strings.TrimSpace(comment))
		}
	}
}
