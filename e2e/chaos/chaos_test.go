// Package chaos breaks a working cluster again and again, and then checks that nothing was lost, repeated or left
// behind. A seed fixes the choice of jobs and faults, but not how they fall in time.
package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const mostProblemsShown = 40

func TestMain(m *testing.M) { testbed.Main(m) }

func TestNothingIsLostUnderFaults(t *testing.T) { round(t, false, 30) }

func TestNothingIsLostUnderFaultsWithSlurm(t *testing.T) { round(t, true, 60) }

func setting(t *testing.T, variable string, fallback int) int {
	text := os.Getenv(variable)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		t.Fatalf("%s is %q, and must be a whole number", variable, text)
	}
	return n
}

func round(t *testing.T, withSlurm bool, kills int) {
	seed, kills := setting(t, "PBSGATE_CHAOS_SEED", 1), setting(t, "PBSGATE_CHAOS_KILLS", kills)
	s := newSite(t, withSlurm)
	t.Logf("SEED=%d KILLS=%d", seed, kills)
	var streams uint64
	newDice := func() dice {
		streams++
		return dice{rand.New(rand.NewPCG(uint64(seed), streams))}
	}

	ctx, calm := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	repeat := func(step func(dice)) {
		d := newDice()
		busy.Go(func() {
			for ctx.Err() == nil {
				step(d)
			}
		})
	}
	began, load := time.Now(), newLoad(s)
	for _, queue := range s.queues {
		repeat(load.submitter(queue))
	}
	for _, fault := range s.faults() {
		repeat(fault)
	}
	func() {
		defer busy.Wait()
		defer calm()
		s.killDaemons(newDice(), kills)
	}()
	if s.Slurm != nil {
		// slurmrestd 22.05 can die by itself while its connections are being cut. A site's init would start it again.
		s.Slurm.StopREST()
		s.Slurm.StartREST()
	}

	for _, queue := range s.queues {
		t.Logf("%d jobs of the queue %s ended during the faults", load.done(queue), queue)
	}
	e := s.gather(load.submissions)
	problems := e.problems()
	t.Logf("in %v: %v", time.Since(began).Round(time.Second), &s.tally)
	t.Log(e.summary())
	for _, problem := range problems[:min(len(problems), mostProblemsShown)] {
		t.Error(problem)
	}
	if len(problems) > 0 {
		t.Errorf("%d problems; try again with make chaos SEED=%d KILLS=%d", len(problems), seed, kills)
	}
	for _, queue := range s.queues {
		if load.done(queue) == 0 {
			t.Errorf("no job ran in the queue %s, so the round shows nothing", queue)
		}
	}
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most))) }

func (d dice) pause(most time.Duration) { time.Sleep(d.upTo(most)) }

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

func (t *tally) String() (text string) {
	for _, kind := range sortedKeys(t.counts) {
		text += fmt.Sprintf("\n%6d %s", t.counts[kind], kind)
	}
	return text
}
