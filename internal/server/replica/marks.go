package replica

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/hashicorp/raft"
	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/codec"
)

// mark is what raft takes for a snapshot: a place in the log up to which the database has everything.
type mark struct {
	Index uint64 `cbor:"1,keyasint"`
	Term  uint64 `cbor:"2,keyasint"`
	// Position is the least that the database has. It is below Index if the last entries were raft's own.
	Position uint64         `cbor:"3,keyasint"`
	Members  []memberRecord `cbor:"4,keyasint"`
	// MembersIndex is the entry that set the members.
	MembersIndex uint64 `cbor:"5,keyasint"`
}

type memberRecord struct {
	_       struct{} `cbor:",toarray"`
	ID      raft.ServerID
	Address raft.ServerAddress
	Voter   bool
}

func recordsOf(c raft.Configuration) (records []memberRecord) {
	for _, s := range c.Servers {
		records = append(records, memberRecord{ID: s.ID, Address: s.Address, Voter: s.Suffrage == raft.Voter})
	}
	return records
}

func (m mark) meta(size int) *raft.SnapshotMeta {
	meta := &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: strconv.FormatUint(m.Index, 10), Index: m.Index, Term: m.Term,
		ConfigurationIndex: m.MembersIndex, Size: int64(size),
	}
	for _, r := range m.Members {
		server := raft.Server{ID: r.ID, Address: r.Address, Suffrage: raft.Nonvoter}
		if r.Voter {
			server.Suffrage = raft.Voter
		}
		meta.Configuration.Servers = append(meta.Configuration.Servers, server)
	}
	return meta
}

// marks is a [raft.SnapshotStore] that has the latest mark. The content of a snapshot is the mark's position.
type marks struct{ g *Group }

// List implements [raft.SnapshotStore].
func (s marks) List() ([]*raft.SnapshotMeta, error) {
	if m := s.g.log.header().Mark; m.Index > 0 {
		return []*raft.SnapshotMeta{m.meta(0)}, nil
	}
	return nil, nil
}

// Open implements [raft.SnapshotStore].
func (s marks) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	m := s.g.log.header().Mark
	content, err := codec.Marshal(m.Position)
	return m.meta(len(content)), io.NopCloser(bytes.NewReader(content)), err
}

// Create implements [raft.SnapshotStore].
func (s marks) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64,
	_ raft.Transport,
) (raft.SnapshotSink, error) {
	m := mark{Index: index, Term: term, Members: recordsOf(members), MembersIndex: membersIndex}
	return &markSink{g: s.g, mark: m}, nil
}

// markSink takes either this server's own mark, or the leader's, which follows a backup.
type markSink struct {
	bytes.Buffer
	g     *Group
	mark  mark
	isOwn bool
}

// ownMark is the [raft.FSMSnapshot] of a database at a position.
type ownMark uint64

// Persist implements [raft.FSMSnapshot].
func (position ownMark) Persist(sink raft.SnapshotSink) error {
	s := sink.(*markSink)
	s.mark.Position, s.isOwn = uint64(position), true
	return nil
}

// Release implements [raft.FSMSnapshot].
func (ownMark) Release() {}

// ID implements [raft.SnapshotSink].
func (s *markSink) ID() string { return s.mark.meta(0).ID }

// Cancel implements [raft.SnapshotSink].
func (*markSink) Cancel() error { return nil }

// Close implements [raft.SnapshotSink].
func (s *markSink) Close() error {
	if s.isOwn {
		return s.g.log.revise(func(head *header, _ *bolt.Bucket) error { return head.advance(s.mark) })
	}
	if err := codec.Unmarshal(s.Bytes(), &s.mark.Position); err != nil {
		return err
	}
	return s.g.applier.skipTo(s.mark, func() error {
		return s.g.log.revise(func(head *header, entries *bolt.Bucket) error {
			// What the log has up to the mark may have been overruled. Raft checks what follows against the mark's term.
			return errors.Join(head.advance(s.mark), deleteEntries(entries, 0, s.mark.Index),
				putSealed(entries, indexKey(s.mark.Index), logRecord{Term: s.mark.Term, Type: raft.LogNoop}))
		})
	})
}

func (h *header) advance(m mark) error {
	if m.Index < h.Mark.Index {
		return fmt.Errorf("the log is marked at entry %d already, which is past %d", h.Mark.Index, m.Index)
	}
	h.Mark = m
	return nil
}
