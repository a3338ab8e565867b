package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// longOutage outlasts the silence after which a node is down, and the wait after which output is kept.
const longOutage = 25 * time.Second

// fault is repeated beside the others, with a rest before each time. It has been undone when strike returns.
type fault struct {
	family   family
	mostRest time.Duration
	strike   func(dice)
}

func (s *site) chosenFaults() (chosen []fault) {
	all := []fault{
		{frozen, 4 * time.Second, func(d dice) { s.freeze(d, pick(d, s.nodes)) }},
		{frozen, 3 * time.Second, s.freezeSupervisors},
		{sickNodes, 20 * time.Second, s.sickenNode},
		{hungOutput, 10 * time.Second, s.hangOutput},
		{nodePower, 30 * time.Second, s.cutNodePower},
	}
	if s.server != nil {
		all = append(all, fault{serverPower, 10 * time.Second, s.cutServerPower},
			fault{frozen, 8 * time.Second, func(d dice) { s.freeze(d, s.server) }})
	} else {
		killNode := func(d dice) { s.killAgainAndAgain(d, pick(d, s.nodes), 3) }
		all = append(all, fault{always, 10 * time.Second, killNode})
	}
	for _, name := range sortedKeys(s.links) {
		all = append(all, fault{cutLinks, 3 * time.Second, func(d dice) { s.cutLink(d, name) }})
	}
	for _, f := range s.fillable {
		all = append(all, fault{fullDisks, s.pace(5 * time.Second), func(d dice) { s.fill(d, f) }})
	}
	if s.Slurm != nil {
		all = append(all, s.slurmFaults()...)
	}
	for _, f := range all {
		if s.has(f.family) {
			chosen = append(chosen, f)
		}
	}
	return chosen
}

// pace stretches a pause in a long round.
func (p plan) pace(d time.Duration) time.Duration {
	if p.long {
		return 6 * d
	}
	return d
}

// outage returns how long a fault is to last.
func (p plan) outage(d dice, usualMost time.Duration) time.Duration {
	if p.long && d.oneIn(50) {
		return longOutage
	}
	return d.upTo(usualMost)
}

// goesOn reports whether there is time and cause for more faults.
func (s *site) goesOn() bool {
	return !s.T.Failed() && (s.lastFault.IsZero() || time.Now().Before(s.lastFault))
}

// killDaemons leaves all daemons running.
func (s *site) killDaemons(d dice) {
	for kills, onServer := s.kills, true; kills > 0 && s.goesOn(); onServer = onServer != d.oneIn(4) {
		// The kills come in runs, so that the server also has lives that are long enough for a round trip to Slurm.
		victim := s.server
		if !onServer {
			victim = pick(d, s.nodes)
		}
		s.awaitAnswer()
		d.pause(400 * time.Millisecond)
		kills -= s.killAgainAndAgain(d, victim, kills)
	}
}

// awaitAnswer keeps the kills on a slow machine from all falling into the server's start, where they would show little.
func (s *site) awaitAnswer() {
	server := client.New(s.State)
	defer server.Close()
	testbed.Eventually(s.T, "the server to answer", func() bool {
		_, err := server.ServerAttributes(s.T.Context())
		return err == nil
	})
}

// killAgainAndAgain returns how often it has killed. It spares a daemon that another fault has.
func (s *site) killAgainAndAgain(d dice, victim *daemon, most int) (kills int) {
	if !victim.turn.TryLock() {
		return 0
	}
	defer victim.turn.Unlock()
	for kills == 0 || (kills < most && d.oneIn(4)) {
		victim.stop(syscall.SIGKILL)
		s.tally.add("kills of " + victim.role)
		kills++
		d.pause(100 * time.Millisecond)
		victim.start()
		// A kill that follows this pause falls into the start or the recovery.
		d.pause(60 * time.Millisecond)
	}
	return kills
}

func (s *site) freeze(d dice, victim *daemon) {
	victim.turn.Lock()
	defer victim.turn.Unlock()
	s.tally.add("freezes of " + victim.role)
	s.Check(victim.process.Process.Signal(syscall.SIGSTOP))
	time.Sleep(s.outage(d, time.Second))
	s.Check(victim.process.Process.Signal(syscall.SIGCONT))
}

func (s *site) freezeSupervisors(d dice) {
	node := pick(d, s.nodes)
	supervisors := s.processes(node.supervises)
	if len(supervisors) == 0 {
		return
	}
	s.tally.add("freezes of a node's supervisors")
	signalAll(supervisors, syscall.SIGSTOP)
	time.Sleep(s.outage(d, time.Second))
	signalAll(supervisors, syscall.SIGCONT)
}

func (s *site) cutLink(d dice, name string) {
	s.tally.add("cuts of the link to " + name)
	ways := 1 + d.IntN(3)
	s.links[name].cut(ways&1 != 0, ways&2 != 0, d.upTo(600*time.Millisecond))
}

func (s *site) fill(d dice, f fillable) {
	s.tally.add("full disks under " + f.name)
	defer s.harms.begin(f.harm, f.place)()
	f.Fill()
	d.pause(time.Second)
	f.Free()
}

// sickenNode always takes the same node, since a job that fails on every node is rightly held.
func (s *site) sickenNode(d dice) {
	scripts := filepath.Join(string(s.sickly().home), "mom_priv")
	script, text, kind := "prologue", "exit 2", "failing prologues"
	if d.oneIn(2) {
		script, text, kind = "health", "echo ERROR sick", "failing health checks"
	}
	s.tally.add(kind)
	s.installScript(filepath.Join(scripts, script), text)
	d.pause(5 * time.Second)
	s.installScript(filepath.Join(scripts, script), "")
	s.clearSickly()
}

func (s *site) sickly() *daemon { return s.nodes[len(s.nodes)-1] }

// clearSickly does what an administrator does for a node that was taken out of service.
func (s *site) clearSickly() { s.untilManaged("pbsnodes -c " + s.sickly().name) }

func (s *site) installHealthCheck(dir home.Dir) {
	scripts := filepath.Join(string(dir), "mom_priv")
	s.Check(os.MkdirAll(scripts, 0o755))
	s.installScript(filepath.Join(scripts, "health"), "")
	settings := fmt.Sprintf("$node_check_script %s/health\n$node_check_interval 1,jobstart\n$status_update_time 2\n",
		scripts)
	s.Check(os.WriteFile(filepath.Join(scripts, "config"), []byte(settings), 0o644))
}

func (s *site) installScript(path, text string) {
	s.Manage(fmt.Sprintf(`printf '#!/bin/sh\n%s\n' | install -m 755 /dev/stdin %s.new && mv %[2]s.new %[2]s`, text, path))
}

// hangOutput makes every open in the folders of the jobs' streams wait, also on Slurm's nodes. Unlike a frozen file
// system, this reaches no other folder, and ends with the test's process, however that ends.
func (s *site) hangOutput(d dice) {
	gate, err := unix.FanotifyInit(unix.FAN_CLASS_CONTENT|unix.FAN_CLOEXEC, unix.O_RDONLY)
	s.Check(err)
	defer func() { s.Check(unix.Close(gate)) }()
	for _, stream := range streams {
		s.Check(unix.FanotifyMark(gate, unix.FAN_MARK_ADD, unix.FAN_OPEN_PERM|unix.FAN_ONDIR|unix.FAN_EVENT_ON_CHILD,
			unix.AT_FDCWD, filepath.Join(s.destination, stream.folder)))
	}
	s.tally.add("hung output folders")
	time.Sleep(s.outage(d, 2*time.Second))
}
