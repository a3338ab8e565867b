package replica

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/release"
)

// status is a server's answer to the question how it is.
type status struct {
	Term uint64 `cbor:"1,keyasint"`
	// Stored is the last entry of its log, and Agreed the last that it knows most of the servers to have.
	Stored  uint64 `cbor:"2,keyasint"`
	Agreed  uint64 `cbor:"3,keyasint"`
	Release string `cbor:"4,keyasint"`
	Trouble string `cbor:"5,keyasint,omitempty"`
}

// peers asks each of the other servers how it is: now and then, and whenever the lead is to be confirmed. Raft's own
// VerifyLeader would not do, since it counts members without a vote, and answers to questions from before the call.
type peers struct {
	g      *Group
	asking sync.WaitGroup

	// mu guards all below, and the peers.
	mu   sync.Mutex
	byID map[raft.ServerID]*peer
	// round numbers the latest call for answers. A question carries the round at which it was sent.
	round uint64
	// answered is closed at the next answer, or failure to get one.
	answered chan struct{}
}

type peer struct {
	raft.Server
	wanted chan struct{}
	forget context.CancelFunc

	// tried is the round of the last question, and round that of the last one that was answered.
	tried, round uint64
	status
	answeredAt time.Time
	// lag is as of the answer.
	lag     uint64
	failure error
}

func newPeers(g *Group) *peers {
	return &peers{g: g, byID: map[raft.ServerID]*peer{}, answered: make(chan struct{})}
}

// follow makes the peers those of the list.
func (ps *peers) follow(servers []raft.Server) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	former := ps.byID
	ps.byID = map[raft.ServerID]*peer{}
	for _, s := range servers {
		switch p := former[s.ID]; {
		case s.ID == ps.g.id:
		case p != nil && p.Address == s.Address:
			p.Suffrage, ps.byID[s.ID] = s.Suffrage, p
			delete(former, s.ID)
		case ps.g.life.Err() == nil:
			ctx, forget := context.WithCancel(ps.g.life)
			p = &peer{Server: s, wanted: make(chan struct{}, 1), forget: forget}
			ps.byID[s.ID] = p
			ps.asking.Go(func() { ps.keepAsking(ctx, p, s) })
		}
	}
	for _, p := range former {
		p.forget()
	}
}

// wait returns when the questions have ended with the group's life.
func (ps *peers) wait() {
	ps.follow(nil)
	ps.asking.Wait()
}

func (ps *peers) keepAsking(ctx context.Context, p *peer, s raft.Server) {
	tick := time.NewTicker(ps.g.opts.pace.look)
	defer tick.Stop()
	for ctx.Err() == nil {
		conn, _, err := ps.g.dial(ctx, s.Address, hello{Purpose: forStatus, To: s.ID})
		if err == nil {
			err = ps.converse(ctx, p, conn, tick.C)
			_ = conn.Close()
		}
		ps.record(p, func() { p.failure = err })
		daemon.Pause(ctx, ps.g.opts.pace.look/2)
	}
}

// converse asks over one connection, for as long as that works.
func (ps *peers) converse(ctx context.Context, p *peer, conn net.Conn, tick <-chan time.Time) error {
	answers := codec.NewDecoder(conn)
	for {
		ps.mu.Lock()
		round := ps.round
		ps.mu.Unlock()
		agreed := ps.g.raft.CommitIndex()
		_ = conn.SetDeadline(time.Now().Add(2 * ps.g.opts.pace.silence)) // On a closed connection the write fails too.
		var answer status
		if _, err := conn.Write([]byte{0}); err != nil {
			return err
		}
		if err := answers.Decode(&answer); err != nil {
			return err
		}
		ps.record(p, func() {
			p.round, p.status, p.answeredAt, p.failure = round, answer, time.Now(), nil
			p.lag = behind(answer.Stored, agreed)
		})
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.wanted:
		case <-tick:
		}
	}
}

func (ps *peers) record(p *peer, change func()) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	change()
	p.tried = p.round
	if p.failure != nil {
		p.tried = ps.round
	}
	close(ps.answered)
	ps.answered = make(chan struct{})
}

// answerQuestions is the other side of [peers.converse].
func (g *Group) answerQuestions(conn net.Conn, from raft.ServerID) {
	answers, question := codec.NewEncoder(conn), make([]byte, 1)
	answer := status{Release: release.Version()}
	var looked time.Time
	for {
		_ = conn.SetDeadline(time.Now().Add(idleTime)) // On a closed connection the read fails too.
		if _, err := conn.Read(question); err != nil {
			return
		}
		if time.Since(looked) > g.opts.pace.look/2 {
			if g.isRemoved(from) {
				// It is told so when it connects again.
				return
			}
			answer.Trouble, looked = g.disk.trouble(), time.Now()
		}
		answer.Term, answer.Stored, answer.Agreed = g.raft.CurrentTerm(), g.raft.LastIndex(), g.raft.CommitIndex()
		if answers.Encode(answer) != nil {
			return
		}
	}
}

// ask begins a round, and waits until enough, which is called with the lock held, is content with the answers.
func (ps *peers) ask(ctx context.Context, stop <-chan struct{}, enough func(round uint64) bool) error {
	ps.mu.Lock()
	ps.round++
	round := ps.round
	for _, p := range ps.byID {
		select {
		case p.wanted <- struct{}{}:
		default:
		}
	}
	for !enough(round) {
		answered := ps.answered
		ps.mu.Unlock()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-stop:
			return ErrNotLeading
		case <-answered:
		}
		ps.mu.Lock()
	}
	ps.mu.Unlock()
	return nil
}

func (ps *peers) confirm(ctx context.Context, term uint64) error {
	err := ps.ask(ctx, ps.g.Ended(), func(round uint64) bool {
		return isMajority(ps.g.servers(), func(id raft.ServerID) bool {
			p := ps.byID[id]
			return id == ps.g.id || (p != nil && p.round >= round && p.Term <= term)
		})
	})
	if err == nil && !ps.g.leads() {
		return ErrNotLeading
	}
	return err
}

// isMajority reports whether more than half of the voters count.
func isMajority(servers []raft.Server, counts func(raft.ServerID) bool) bool {
	var voters, counted int
	for _, s := range servers {
		if s.Suffrage != raft.Voter {
			continue
		}
		voters++
		if counts(s.ID) {
			counted++
		}
	}
	return 2*counted > voters
}

// askAll brings what is known of the peers up to date. One that does not answer soon counts as unreachable.
func (ps *peers) askAll(ctx context.Context) {
	ps.awaitEach(ctx, func(p *peer, round uint64) bool { return p.tried >= round })
}

// awaitStored gives the voters a moment to store the log up to an entry.
func (ps *peers) awaitStored(ctx context.Context, index uint64) {
	ps.awaitEach(ctx, func(p *peer, _ uint64) bool { return p.Suffrage != raft.Voter || p.Stored >= index })
}

// awaitEach begins a round, and waits a short time for each peer that can be reached to be done.
func (ps *peers) awaitEach(ctx context.Context, isDone func(p *peer, round uint64) bool) {
	ctx, cancel := context.WithTimeout(ctx, ps.g.opts.pace.silence)
	defer cancel()
	_ = ps.ask(ctx, ps.g.life.Done(), func(round uint64) bool {
		for _, p := range ps.byID {
			if !isDone(p, round) && ps.reaches(p) {
				return false
			}
		}
		return true
	})
}

func (ps *peers) reaches(p *peer) bool {
	return p != nil && p.failure == nil && time.Since(p.answeredAt) < ps.g.opts.pace.silence
}

func (ps *peers) health(id raft.ServerID) Health {
	agreed := max(ps.agreed(), ps.g.raft.CommitIndex())
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byID[id]
	switch {
	case p == nil:
		return Health{Lag: agreed}
	case ps.reaches(p):
		return Health{Reachable: true, Lag: p.lag, Version: p.Release, Trouble: p.Trouble}
	}
	h := Health{Lag: behind(p.Stored, agreed), Version: p.Release}
	if refused, found := errors.AsType[*refusal](p.failure); found {
		h.Trouble = refused.Error()
	}
	return h
}

// agreed returns the last entry that any peer has said to be agreed.
func (ps *peers) agreed() (index uint64) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.byID {
		index = max(index, p.Agreed)
	}
	return index
}

// isFit reports whether a peer answers, can write, and is about level with this server.
func (ps *peers) isFit(id raft.ServerID) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.fits(ps.byID[id])
}

func (ps *peers) fits(p *peer) bool {
	return ps.reaches(p) && p.Trouble == "" && p.Agreed > 0 && p.lag <= ps.g.opts.pace.leastKept
}

// successor returns the voter that is best placed to lead, or nil.
func (ps *peers) successor() *raft.Server {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	var best *peer
	for _, p := range ps.byID {
		if p.Suffrage == raft.Voter && ps.fits(p) && (best == nil || p.Stored > best.Stored) {
			best = p
		}
	}
	if best == nil {
		return nil
	}
	return new(best.Server)
}

// hasLost reports whether a peer has not answered for so long that nothing should wait for it.
func (ps *peers) hasLost(id raft.ServerID) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byID[id]
	return p == nil || time.Since(p.answeredAt) > idleTime
}

// failureOf returns why the last question to a peer got no answer, or nil.
func (ps *peers) failureOf(id raft.ServerID) error {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.byID[id]; p != nil {
		return p.failure
	}
	return nil
}
