package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// member is one of several servers.
type member struct {
	*daemon
	bed *testbed.Server
	// disk is nil unless the round fills disks or cuts their power.
	disk disk
}

// blow is a fault of one member, or of all.
type blow struct {
	name   string
	family family
	strike func(*member) (undo func())
	// The leader may keep its place through a mild blow.
	mild bool
}

const blackouts = "power cuts of all servers at once"

func (s *site) chosenBlows() []blow {
	all := []blow{
		{name: "kills", family: always, strike: stopWith(syscall.SIGKILL)},
		{name: "orderly stops", family: always, strike: stopWith(syscall.SIGTERM)},
		{name: "freezes", family: frozen, strike: (*member).freeze},
		{name: "partitions", family: partition, strike: (*member).isolate},
		{name: "lost disks", family: lostDisk, strike: (*member).loseDisk},
		{name: "power cuts", family: serverPower, strike: (*member).cutPower},
		{name: blackouts, family: serverPower, strike: s.cutAllPower, mild: true},
		{name: "full disks", family: fullDisks, strike: (*member).fill, mild: true},
	}
	return slices.DeleteFunc(all, func(b blow) bool { return !s.has(b.family) })
}

func stopWith(signal syscall.Signal) func(*member) func() {
	return func(m *member) func() {
		m.stop(signal)
		return m.start
	}
}

func (m *member) freeze() func() {
	m.site.halt(m.process.Process.Pid)
	return func() { m.site.Check(m.process.Process.Signal(syscall.SIGCONT)) }
}

func (m *member) isolate() func() {
	m.bed.Isolate()
	return m.bed.Heal
}

// loseDisk is undone as the manual says: by a new invitation.
func (m *member) loseDisk() func() {
	m.stop(syscall.SIGKILL)
	for _, path := range m.site.glob(string(m.home), "*") {
		m.site.Check(os.RemoveAll(path))
	}
	return func() {
		const join = `token=$(pbsgate hosts invite --server %s) && %s pbsgate join --listen %s:0 "$token"`
		m.site.untilManaged(fmt.Sprintf(join, m.name, m.bed.Env(), m.bed.Host()))
		m.start()
		// Until then the leader may still count the server that had the old disk.
		testbed.Eventually(m.site.T, m.name+" to get the accounting log",
			func() bool { return len(m.site.glob(m.home.Accounting(), "[0-9]*")) > 0 })
	}
}

func (m *member) cutPower() func() {
	m.site.cutPowerOfServers(m.daemon)
	return m.start
}

func (s *site) cutAllPower(*member) func() {
	s.cutPowerOfServers(s.serverDaemons()...)
	return func() {
		for _, m := range s.members {
			m.start()
		}
	}
}

func (m *member) fill() func() {
	end := m.site.harms.begin(databaseFull, anywhere)
	m.disk.Fill()
	return func() {
		m.disk.Free()
		end()
	}
}

func (s *site) leader() (leader *member) {
	testbed.Eventually(s.T, "a leader", func() bool {
		i := slices.IndexFunc(s.members, func(m *member) bool { return m.home.HasFront() })
		if i >= 0 {
			leader = s.members[i]
		}
		return i >= 0
	})
	return leader
}

// awaitVotes waits until the group could outlive another blow. Under load a standby is seldom without lag.
func (s *site) awaitVotes() {
	leader := client.New(s.State)
	defer leader.Close()
	testbed.Eventually(s.T, "all servers to vote", func() bool {
		status, err := leader.Servers(s.T.Context())
		isAway := func(server api.ServerStatus) bool {
			return server.State != api.Leading && server.State != api.StandingBy
		}
		return err == nil && len(status.Servers) == s.servers && !slices.ContainsFunc(status.Servers, isAway)
	})
}

// disturbServers deals one blow at a time, each kind in its turn. It leaves all servers running.
func (s *site) disturbServers(d dice, l *load) {
	var deck []blow
	for changes := 0; changes < s.changes && s.goesOn(); deck = deck[1:] {
		if len(deck) == 0 {
			deck = s.chosenBlows()
			d.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		d.pause(time.Second)
		before := s.leader()
		victim := before
		if s.long && d.oneIn(5) {
			victim = pick(d, s.members)
		}
		s.deal(d, l, deck[0], victim)
		s.awaitVotes()
		if s.leader() != before {
			changes++
			s.tally.add("changes of leader")
		}
	}
}

func (s *site) deal(d dice, l *load, b blow, victim *member) {
	leads := victim == s.leader()
	switch {
	case b.name == blackouts:
		s.tally.add(b.name)
	case leads:
		s.tally.add(b.name + " of the leader")
	default:
		s.tally.add(b.name + " of a standby")
	}
	s.watch.noteBlow(b.name)
	undo, struck := b.strike(victim), time.Now()
	if b.mild || (s.long && d.oneIn(6)) {
		// The blow may end before the others have noticed it, or in the midst of their election.
		d.pause(3 * time.Second)
		undo()
		return
	}
	l.submitNext(d, nativeQueue)
	if leads {
		testbed.Eventually(s.T, "another leader than "+victim.name, func() bool { return s.leader() != victim })
		s.failovers.add(b.name, time.Since(struck))
	}
	// The victim comes back to find a question about a job that it has not heard of.
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { s.watch.ask(s, victim.home) })
	d.pause(500 * time.Millisecond)
	undo()
}

// failovers are the times from a blow to the leader until another leads and a qsub has its answer, by the blow's name.
type failovers map[string][]time.Duration

func (f failovers) add(blow string, took time.Duration) {
	f[blow] = append(f[blow], took.Round(10*time.Millisecond))
}

func (f failovers) String() string {
	var text strings.Builder
	for _, blow := range sortedKeys(f) {
		times := slices.Sorted(slices.Values(f[blow]))
		soon, _ := slices.BinarySearch(times, slowAnswer)
		fmt.Fprintf(&text, "\nafter %d %s: median %v, longest %v, %d times over %v", len(times), blow,
			times[len(times)/2], times[len(times)-1], len(times)-soon, slowAnswer)
	}
	return text.String()
}
