// Package chaos breaks a working cluster again and again, and then checks that nothing was lost, repeated or left
// behind. A seed fixes the choice of jobs and faults, but not how they fall in time.
package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	mostProblemsShown = 40
	// timeToGather is how long before the test's deadline the faults end, if they have not ended by then.
	timeToGather = 5 * time.Minute
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestNothingIsLostUnderFaults(t *testing.T) {
	round(t, plan{seed: 1, servers: 1, kills: 30, faults: briefFaults})
}

func TestNothingIsLostUnderFaultsWithSlurm(t *testing.T) {
	round(t, plan{seed: 1, servers: 1, kills: 60, faults: briefFaults, slurm: true})
}

func TestNothingIsLostAsTheLeaderChangesWithSlurm(t *testing.T) {
	round(t, plan{seed: 1, servers: 3, changes: 5, faults: []family{frozen, partition, lostDisk}, slurm: true})
}

// TestLongRound is make chaos.
func TestLongRound(t *testing.T) { round(t, planFromEnvironment(t)) }

func round(t *testing.T, p plan) {
	s := newSite(t, p)
	t.Log(s.plan)
	began, load := time.Now(), newLoad(s)
	s.strike(load)

	for _, queue := range s.queues {
		t.Logf("%d jobs of the queue %s ended during the faults", load.done(queue), queue)
		// On a slow machine a short round may strike only the jobs' starts.
		if s.long && load.done(queue) == 0 {
			t.Errorf("no job ran in the queue %s, so the round shows nothing", queue)
		}
	}
	e := s.gather(load.submissions)
	problems := e.problems()
	t.Logf("in %v: %v", time.Since(began).Round(time.Second), &s.tally)
	t.Log(e.summary())
	t.Log(s.watch.String() + s.failovers.String())
	for _, problem := range problems[:min(len(problems), mostProblemsShown)] {
		t.Error(problem)
	}
	if len(problems) > 0 {
		t.Errorf("%d problems; try again with make chaos %v", len(problems), s.plan)
		s.keepEvidence(e)
	}
}

// strike runs the load and the faults side by side. All daemons are running when it returns.
func (s *site) strike(load *load) {
	var streams uint64
	newDice := func() dice {
		streams++
		return dice{rand.New(rand.NewPCG(uint64(s.seed), streams))}
	}
	ctx, calm := context.WithCancel(s.T.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer calm()
	repeat := func(step func(dice)) {
		d := newDice()
		busy.Go(func() {
			for ctx.Err() == nil {
				step(d)
			}
		})
	}
	for _, queue := range s.queues {
		repeat(load.submitter(queue))
	}
	repeat(func(d dice) {
		d.pause(time.Second)
		s.watch.ask(s, s.State)
	})
	for _, f := range s.chosenFaults() {
		repeat(func(d dice) {
			select {
			case <-time.After(d.upTo(f.mostRest)):
				f.strike(d)
			case <-ctx.Done():
			}
		})
	}
	if s.server != nil {
		s.killDaemons(newDice())
	} else {
		s.disturbServers(newDice(), load)
	}
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most))) }

func (d dice) pause(most time.Duration) { time.Sleep(d.upTo(most)) }

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

// tally counts the faults of a round by kind.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(kind string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[kind]++
}

func (t *tally) String() string {
	var text strings.Builder
	for _, kind := range sortedKeys(t.counts) {
		fmt.Fprintf(&text, "\n%6d %s", t.counts[kind], kind)
	}
	return text.String()
}
