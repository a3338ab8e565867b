package sched

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

const users = 500

// site is a cluster of 32-core nodes with ten waiting jobs for each, from 500 users, under limits and shifting
// fair shares.
type site struct {
	*Scheduler
	b       *testing.B
	random  *rand.Rand
	now     time.Time
	jobs    int
	running []backends.Key
	parsed  map[string]*backends.Spec
}

func newSite(b *testing.B, nodes int) *site {
	s := &site{b: b, random: rand.New(rand.NewPCG(1, 1)), now: dawn, parsed: map[string]*backends.Spec{}}
	policy, list := usualPolicy(), nodesOf(nodes, 32)
	policy.FairShare = func(now time.Time) func(backends.Credentials) float64 {
		return func(who backends.Credentials) float64 {
			return float64((int64(who.User[len(who.User)-1]) * now.Unix()) % 7)
		}
	}
	for i := 0; i < nodes; i += 10 {
		list[i].GPUs = 4
	}
	// Each user's limits are a little above an even share, so some users are at them and the cluster still fills.
	var ledger *quota.Ledger
	s.Scheduler, ledger = newLimited()
	share := int64(nodes * 32 / users)
	rules := rulesOf(limitOf(backends.Default, quota.Hard, quota.CoreSeconds, share*86400),
		limitOf("whole", quota.Hard, quota.CoreSeconds, quota.Unlimited))
	for i := range int64(users) {
		user := fmt.Sprint("u", i)
		rules.List = append(rules.List, limitOf(user, quota.Soft, quota.Cores, share*9/10),
			limitOf(user, quota.Hard, quota.Cores, share+share*(i%5)/8), limitOf(user, quota.Hard, quota.Jobs, share/2))
	}
	ledger.SetRules(rules)
	s.SetPolicy(policy)
	s.SetNodes(list)
	s.fill()
	return s
}

// fill tops up the line. Half of the jobs take one core, and one in a hundred up to 64 whole nodes.
func (s *site) fill() {
	for r := s.random; s.waiting.count < 10*len(s.nodes); s.jobs++ {
		size := "nodes=1"
		switch kind := r.IntN(100); {
		case kind == 0:
			size = fmt.Sprintf("nodes=%d:ppn=32", 2+r.IntN(63))
		case kind < 5:
			size = "nodes=1:ppn=4:gpus=1"
		case kind < 15:
			size = fmt.Sprint("procs=", 2+r.IntN(63))
		case kind < 50:
			size = fmt.Sprint("nodes=1:ppn=", 2<<r.IntN(5))
		}
		list := fmt.Sprintf("%s,pmem=%dmb", size, 512*(1+r.IntN(10)))
		if s.parsed[list] == nil {
			s.parsed[list] = specOf(s.b, 0, dawn, list)
		}
		spec := *s.parsed[list]
		spec.User, spec.Since, spec.Order = fmt.Sprint("u", r.IntN(users)), s.now, int64(s.jobs)
		spec.Request.Walltime = time.Duration(60+r.IntN(86400)) * time.Second
		s.Add(keyOf(s.jobs), &spec)
	}
}

func (s *site) pass() {
	for _, start := range s.Pass(s.now).Starts {
		s.running = append(s.running, start.Key)
	}
}

// saturate fills the cluster and the line. With wide set, a job for the whole cluster then heads the line.
func (s *site) saturate(wide bool) {
	s.pass()
	if wide {
		spec := specOf(s.b, -1, dawn.Add(-time.Hour), fmt.Sprintf("nodes=%d:ppn=32,walltime=3600", len(s.nodes)))
		spec.User = "whole"
		s.Add(keyOf(-1), spec)
	}
	s.fill()
	s.pass()
}

func atBothSizes(b *testing.B, name string, run func(b *testing.B, nodes int)) {
	for _, nodes := range []int{1_000, 10_000} {
		b.Run(fmt.Sprintf("%s/nodes=%d/waiting=%d", name, nodes, 10*nodes), func(b *testing.B) { run(b, nodes) })
	}
}

// A full pass fetches the fair shares, sorts the line, makes every reservation anew and considers every job.
func BenchmarkFullPass(b *testing.B) {
	atBothSizes(b, "empty cluster", func(b *testing.B, nodes int) {
		for range b.N {
			b.StopTimer()
			s := newSite(b, nodes)
			runtime.GC()
			b.StartTimer()
			s.pass()
			b.ReportMetric(float64(len(s.running)), "starts")
		}
	})
	atBothSizes(b, "draining cluster", func(b *testing.B, nodes int) {
		s := newSite(b, nodes)
		s.saturate(true)
		s.drain()
		for b.Loop() {
			s.now, s.sharesDue = s.now.Add(time.Second), 0
			s.unsettle()
			s.pass()
		}
	})
}

// drain leaves half of the cluster idle for the wide job, so that no pass can stop early.
func (s *site) drain() {
	s.now = s.now.Add(23*time.Hour + 59*time.Minute)
	for _, key := range s.running[:len(s.running)/2] {
		s.Remove(key)
	}
	s.running = s.running[len(s.running)/2:]
	s.pass()
	s.fill()
}

func BenchmarkPassAfterOneEnd(b *testing.B) {
	for name, wide := range map[string]bool{"busy cluster": false, "whole-cluster job waits": true} {
		atBothSizes(b, name, func(b *testing.B, nodes int) {
			s := newSite(b, nodes)
			s.saturate(wide)
			var took []time.Duration
			for b.Loop() {
				b.StopTimer()
				s.fill()
				s.pass()
				i := s.random.IntN(len(s.running))
				ended := s.running[i]
				s.now, s.running = s.now.Add(time.Millisecond), slices.Delete(s.running, i, i+1)
				b.StartTimer()
				began := time.Now()
				s.Remove(ended)
				s.pass()
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)*99/100].Nanoseconds()), "p99-ns")
		})
	}
}
