package sched

import (
	"testing"
	"time"
)

func TestASuspensionPutsAJobsEndOff(t *testing.T) {
	for name, resume := range map[string]bool{"while it lasts": false, "after it": true} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, nil)
			s.submit("nodes=1:ppn=4,walltime=1:00:00")
			s.submit("nodes=2:ppn=4,walltime=1:00:00")
			s.starts("1@n1")
			s.Suspend(keyOf(1), 0)
			s.now = s.now.Add(50 * time.Minute)
			if resume {
				s.Resume(keyOf(1), s.now)
			}
			s.submit("nodes=1,walltime=1:10:00")
			s.submit("nodes=1,walltime=0:50:00")
			s.starts("4@n2")
		})
	}
}
