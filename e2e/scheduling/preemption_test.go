package scheduling

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

const whyPreempted = "Preempted to make room for a job of QOS high"

// startRivals starts one node of two cores, on which the QOS high preempts the default, low.
func startRivals(t *testing.T, settings string) *testbed.Cluster {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=2", Qmgr: `
		create qos low preemptible = True
		create qos high preemptor = True
		set server default_qos = low, allowed_qos = high, ` + settings})
	c.Must("touch mail && chmod 666 mail")
	c.Write("sendmail", "#!/bin/sh\ncat >>"+shellword.Join(c.Path("mail"))+"\n")
	c.Qmgr("set server sendmail_path = " + c.Path("sendmail"))
	return c
}

func TestARequeuedVictimHasItsGraceAndRunsAgain(t *testing.T) {
	c := startRivals(t, "preempt_policy = requeue, preempt_grace = 600")
	const saves = "trap 'touch told; until [ -e saved ]; do sleep 0.05; done; exit 0' TERM\n"
	victim, kept := c.Submit(saves+testbed.Gated("victim", 0)), c.Submit(testbed.Gated("kept", 0), "-r", "n")
	c.AwaitFile("victim.pid")
	c.Await("R", kept)
	urgent := c.Submit(testbed.Gated("urgent", 0), "-l", "qos=high")
	c.AwaitFile("told")
	c.Until("grep -q " + shellword.Quote(whyPreempted+"; it is queued again") + " mail")

	c.KillServer()
	c.Up()
	c.Equal("the urgent job's state during the grace", "Q", c.Attr(urgent, "job_state"))
	c.Must("touch saved")
	c.Await("R", urgent)
	c.Await("Q", victim)
	c.Contains(c.Attr(victim, "comment"), whyPreempted)
	c.Must("touch victim.go urgent.go kept.go")
	c.AwaitExit(victim, "0")
	c.AwaitExit(kept, "0")
	c.Equal("the runs", "run\nrun\nrun\n", c.Read("victim.runs")+c.Read("kept.runs"))
}

func TestASuspendedVictimLendsItsCoresAndGoesOn(t *testing.T) {
	c := startRivals(t, "preempt_policy = suspend")
	victim := c.Submit(testbed.Gated("victim", 0), "-l", "nodes=1:ppn=2", "-r", "n")
	c.AwaitFile("victim.pid")
	urgent, later := c.Submit(testbed.Gated("urgent", 0), "-W", "x=QOS:high"), c.Submit("true")
	c.Await("R", urgent)
	c.Equal("the victim", "S "+whyPreempted, c.Attr(victim, "job_state")+" "+c.Attr(victim, "comment"))
	c.Equal("the urgent job's core", "n1/0", c.Attr(urgent, "exec_host"))
	c.Refused(c.RunManager("qsig -s resume "+victim), "preempted")

	c.KillServer()
	c.Up()
	c.Must("touch urgent.go")
	c.Await("R", victim)
	c.Equal("the later job's state", "Q", c.Attr(later, "job_state"))
	c.Must("touch victim.go")
	c.AwaitExit(victim, "0")
	c.Equal("the runs", "run\n", c.Read("victim.runs"))
}

func TestACancelledVictimSaysWhy(t *testing.T) {
	c := startRivals(t, "preempt_policy = cancel")
	victim := c.Submit(testbed.Gated("victim", 0), "-l", "nodes=1:ppn=2")
	c.AwaitFile("victim.pid")
	c.AwaitExit(c.Submit("true", "-l", "qos=high"), "0")
	c.AwaitExit(victim, "271")
	c.Equal("the comment", whyPreempted, c.Attr(victim, "comment"))
	c.Contains(c.Must("tracejob "+victim), whyPreempted+"; it is cancelled")
}
