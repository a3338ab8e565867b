package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

var must = testbed.Check

// patient holds no election unless a test calls for one, however slow the machine is.
var patient = pace{
	silence: time.Hour, look: 10 * time.Millisecond, markEvery: 8, leastKept: 4, keptBytes: 1, hung: time.Hour,
}

// site is some servers with real files, and TCP connections that a test can cut.
type site struct {
	t    *testing.T
	pace pace
	// ended counts the jobs whose ends were acknowledged. They are numbered from 1.
	ended int64

	mu      sync.Mutex
	ports   map[string]string
	cutOff  map[string]bool
	touches map[string][]net.Conn
}

// server has its name for its address, which the site leads to its present port.
type server struct {
	*Group
	site *site
	name string
	dir  home.Dir
	// serving stands in for the leader's own draining of the outboxes.
	serving *chores
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{
		t: t, pace: patient, ports: map[string]string{}, cutOff: map[string]bool{}, touches: map[string][]net.Conn{},
	}
}

func (s *site) newServer(name string) *server {
	return s.serverIn(name, home.Dir(s.t.TempDir()))
}

func (s *site) serverIn(name string, dir home.Dir) *server {
	m := &server{site: s, name: name, dir: dir}
	must(s.t, m.dir.Create())
	s.t.Cleanup(m.stop)
	return m
}

func (m *server) options() Options {
	s := m.site
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ports[m.name] = listener.Addr().String()
	log := zerolog.Nop()
	if testing.Verbose() {
		log = zerolog.New(os.Stderr).With().Timestamp().Str("test", s.t.Name()).Str("at", m.name).Logger()
	}
	return Options{Home: m.dir, Name: m.name, Listener: listener, Dial: m.connect, Log: log, pace: s.pace}
}

func (m *server) connect(ctx context.Context, address string) (net.Conn, error) {
	s := m.site
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cutOff[m.name] || s.cutOff[address] || s.ports[address] == "" {
		return nil, syscall.EHOSTUNREACH
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.ports[address])
	if err == nil {
		s.touches[m.name], s.touches[address] = append(s.touches[m.name], conn), append(s.touches[address], conn)
	}
	return conn, err
}

func (m *server) setCutOff(isCut bool) {
	m.site.mu.Lock()
	defer m.site.mu.Unlock()
	m.site.cutOff[m.name] = isCut
	if isCut {
		for _, conn := range m.site.touches[m.name] {
			_ = conn.Close()
		}
	}
}

func (m *server) tryStart() (err error) {
	m.Group, err = Open(m.options())
	return err
}

func (m *server) start() *server {
	m.site.t.Helper()
	must(m.site.t, m.tryStart())
	return m
}

func (m *server) stop() {
	if m.Group == nil {
		return
	}
	// Another test may be given the port.
	m.site.mu.Lock()
	delete(m.site.ports, m.name)
	m.site.mu.Unlock()
	must(m.site.t, m.Close())
	if m.serving != nil {
		m.serving.retire()
	}
	must(m.site.t, m.db.Close())
	m.Group, m.serving = nil, nil
}

// single returns the open database of a new single server.
func (m *server) single() *store.Store {
	db, err := store.Open(m.dir.Database())
	must(m.site.t, err)
	must(m.site.t, db.Commit(&store.Change{Identity: &store.Identity{Name: "head"}, Config: &config.Config{}}))
	return db
}

func (m *server) found(db *store.Store) *server {
	var err error
	m.Group, err = Found(m.site.t.Context(), m.options(), db, m.name, "instance")
	must(m.site.t, err)
	m.serve()
	return m
}

func (m *server) serve() {
	m.serving = &chores{dir: m.dir, db: m.db, log: m.opts.Log}
	must(m.site.t, m.serving.resume())
}

// three returns a leader and two standbys, which all know that they all vote.
func (s *site) three() (a, b, c *server) {
	a = s.newServer("a")
	a.found(a.single())
	b, c = s.newServer("b").start(), s.newServer("c").start()
	a.admit(b)
	a.admit(c)
	s.awaitVoters("a b c", b, c)
	return a, b, c
}

func (m *server) admit(other *server) {
	m.site.t.Helper()
	must(m.site.t, m.Add(m.site.t.Context(), other.name, other.name))
	m.site.until(other.name+" votes", func() bool {
		listed, _ := other.named(other.name)
		return listed.ID == other.id && listed.Suffrage == raft.Voter
	})
}

func (m *server) voters() string {
	var names []string
	view, _ := m.View()
	for _, member := range view.Members {
		if member.Voter {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (s *site) awaitVoters(want string, servers ...*server) {
	s.t.Helper()
	for _, m := range servers {
		s.until(m.name+" has the voters "+want, func() bool { return m.voters() == want })
	}
}

func (s *site) until(what string, holds func() bool) {
	s.t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			s.t.Fatalf("a minute has passed, and still not: %s", what)
		}
	}
}

func (m *server) awaitLead() error {
	ctx, cancel := context.WithTimeout(m.site.t.Context(), time.Minute)
	defer cancel()
	return m.Lead(ctx)
}

// elect makes the servers stand for election in turn, as if they had waited long enough, until one leads.
func (s *site) elect(candidates ...*server) *server {
	s.t.Helper()
	for round := range 30 {
		m := candidates[round%len(candidates)]
		if m.raft.State() != raft.Leader {
			m.stand()
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Duration(round+1)*250*time.Millisecond)
		err := m.Lead(ctx)
		cancel()
		if err == nil {
			m.serve()
			return m
		}
	}
	s.t.Fatal("no server is elected")
	return nil
}

func (m *server) stand() {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
	tell := func(request any) {
		answer := make(chan raft.RPCResponse, 1)
		m.carrier.enqueue(raft.RPC{Command: request, RespChan: answer})
		<-answer
	}
	// A candidate would wait out its last election. A later term ends that.
	tell(&raft.AppendEntriesRequest{RPCHeader: header, Term: m.raft.CurrentTerm() + 1})
	tell(&raft.TimeoutNowRequest{RPCHeader: header})
}

// ending is the change in which a job ends, and is kept.
func ending(number int64) *store.Change {
	now := time.Now()
	job := &pbs.Job{
		ID: pbs.ID{Seq: number, Index: pbs.Plain}, Owner: "ana", UID: new(uint32(1000)), Queue: "batch",
		Created: now.Unix() - 20, Completed: now.Unix(), Tries: 1, Starts: 1, ExitStatus: new(0),
		Attempt: &pbs.Attempt{Backend: backends.Native, Status: backends.Status{
			Phase: backends.Ended, Started: now.Add(-10 * time.Second), Ended: now,
		}},
	}
	text := fmt.Sprintf("E;%d.head;user=ana queue=batch ctime=%d start=%d end=%d Exit_status=0", number, job.Created,
		job.Attempt.Started.Unix(), job.Completed)
	return &store.Change{
		NextJob: new(number + 1), Jobs: map[pbs.ID]*pbs.Job{job.ID: job}, Endings: []store.Ending{{Job: job}},
		Messages: []store.Message{{Box: store.Accounting, Time: now.Unix(), Text: text}},
	}
}

// end commits the ends of some more jobs.
func (m *server) end(count int) {
	m.site.t.Helper()
	for range count {
		must(m.site.t, m.db.Commit(ending(m.site.ended+1)))
		m.site.ended++
		m.serving.notice(store.Touched{Accounting: true, History: true})
	}
}

// outrun ends jobs until the log no longer has its present end.
func (m *server) outrun() {
	m.site.t.Helper()
	last := m.raft.LastIndex()
	m.site.until("the log is cut", func() bool {
		m.end(1)
		first, err := m.log.FirstIndex()
		return err == nil && first > last+2
	})
}

func storedJobs(t *testing.T, db *store.Store) (numbers []int64) {
	_, _, err := db.Load(func(job *pbs.Job) { numbers = append(numbers, job.ID.Seq) })
	must(t, err)
	return numbers
}

func loggedJobs(t *testing.T, dir home.Dir) (numbers []int64) {
	files, _ := filepath.Glob(filepath.Join(dir.Accounting(), "*"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for line := range strings.Lines(string(text)) {
			id, _, _ := pbs.ParseID(strings.Split(line, ";")[2])
			numbers = append(numbers, id.Seq)
		}
	}
	return numbers
}

// settled runs what the next start would, and returns the jobs of the history.
func settled(t *testing.T, dir home.Dir, db *store.Store) (numbers []int64) {
	logs := accounting.Log(dir.Accounting())
	past := history.New(history.Options{Path: dir.History(), Outbox: db, OwnLogs: logs, Now: time.Now})
	past.SetDays(10)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { past.Run(ctx) })
	defer running.Wait()
	defer cancel()
	for past.State(ctx).Loading {
		time.Sleep(5 * time.Millisecond)
	}
	for query, more := (history.Query{}), true; more; query.Offset = len(numbers) {
		page, err := past.List(ctx, query)
		must(t, err)
		for _, run := range page.Runs {
			numbers = append(numbers, run.ID.Seq)
		}
		more = len(page.Runs) > 0
	}
	slices.Sort(numbers)
	return numbers
}

func (s *site) wanted() (numbers []int64) {
	for number := range s.ended {
		numbers = append(numbers, number+1)
	}
	return numbers
}

// checkWhole wants each job once in the database, the accounting log and the history of each server. The first leads.
func (s *site) checkWhole(servers ...*server) {
	s.t.Helper()
	want, err := servers[0].db.Position()
	must(s.t, err)
	for _, m := range servers {
		s.until(m.name+" has caught up, and written its records", func() bool {
			position, positionErr := m.db.Position()
			return positionErr == nil && position == want && int64(len(loggedJobs(s.t, m.dir))) >= s.ended
		})
	}
	for _, m := range servers {
		m.chores.retire()
		if m.serving != nil {
			m.serving.retire()
		}
		testbed.Equal(s.t, m.name+"'s database", s.wanted(), storedJobs(s.t, m.db))
		testbed.Equal(s.t, m.name+"'s accounting log", s.wanted(), loggedJobs(s.t, m.dir))
		testbed.Equal(s.t, m.name+"'s history", s.wanted(), settled(s.t, m.dir, m.db))
	}
}

func wantError(t *testing.T, what string, want, got error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantWords(t *testing.T, got error, words string) {
	t.Helper()
	if got == nil || !strings.Contains(got.Error(), words) {
		t.Fatalf("got %v, want an error with %q", got, words)
	}
}
