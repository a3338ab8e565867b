package chaos

import (
	"syscall"
	"time"
)

// killDaemons leaves all daemons running.
func (s *site) killDaemons(d dice, kills int) {
	for onServer := true; kills > 0; onServer = onServer != d.oneIn(4) {
		// The kills come in runs, so that the server also has lives that are long enough for a round trip to Slurm.
		victim, kind := s.server, "kills of the server"
		if !onServer {
			victim, kind = s.nodes[d.IntN(len(s.nodes))], "kills of a node daemon"
		}
		d.pause(600 * time.Millisecond)
		for again := true; again; again = kills > 0 && d.oneIn(4) {
			victim.stop(syscall.SIGKILL)
			s.tally.add(kind)
			kills--
			d.pause(100 * time.Millisecond)
			victim.start()
			// A kill that follows this pause falls into the start or the recovery.
			d.pause(60 * time.Millisecond)
		}
	}
}

// faults are repeated side by side. Each has been undone when it returns.
func (s *site) faults() (faults []func(dice)) {
	add := func(kind string, mostRest time.Duration, fault func(dice)) {
		faults = append(faults, func(d dice) {
			d.pause(mostRest)
			s.tally.add(kind)
			fault(d)
		})
	}
	for _, name := range sortedKeys(s.links) {
		add("cuts of the link to "+name, 3*time.Second, func(d dice) {
			ways := 1 + d.IntN(3)
			s.links[name].cut(ways&1 != 0, ways&2 != 0, d.upTo(600*time.Millisecond))
		})
	}
	for _, name := range sortedKeys(s.disks) {
		add("full disks under "+name, 5*time.Second, func(d dice) {
			s.disks[name].Fill()
			d.pause(time.Second)
			s.disks[name].Free()
		})
	}
	if s.Slurm != nil {
		add("stalls and restarts of slurmrestd", 5*time.Second, func(d dice) {
			if d.oneIn(2) {
				s.Slurm.StallREST(d.upTo(time.Second))
				return
			}
			s.Slurm.StopREST()
			d.pause(500 * time.Millisecond)
			s.Slurm.StartREST()
		})
	}
	if s.outputFaults {
		faults = append(faults, func(d dice) {
			d.pause(5 * time.Second)
			s.releaseHeld()
		})
	}
	return faults
}

// releaseHeld does what the comment of a job asks for, if a full disk has failed three of its starts in a row.
// The server may be down just now.
func (s *site) releaseHeld() {
	if s.Run(`set -f; held=$(qselect -h u -q `+slurmQueue+`) && test -n "$held" && qrls $held`).Status == 0 {
		s.tally.add("releases of jobs that were held after failed starts on Slurm")
	}
}
