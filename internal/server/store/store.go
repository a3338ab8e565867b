// Package store keeps the server's state in one bbolt file. When [Store.Commit] returns, the change is on disk: with
// several servers, on the disks of most of them.
// The formats are the record types of this package; [Version] names them.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Version is the format that this build writes. It reads the older ones, and refuses a newer one.
const Version = 2

// ErrNewer is the error of a database or a backup in a format that this build does not know.
var ErrNewer = errors.New("run the newer pbsgate that wrote it")

const (
	metaBucket     = "meta"
	configBucket   = "config"
	jobsBucket     = "jobs"
	payloadsBucket = "payloads"
	outcomesBucket = "outcomes"
	partsBucket    = "parts"
	partUsesBucket = "part_uses"

	versionKey  = "version"
	identityKey = "identity"
	nextJobKey  = "next_job"
)

// mapSize is address space, not memory. A map that need not grow never makes the writer wait for readers.
const mapSize = 1 << 30

// Store is an open database.
type Store struct {
	path string
	// A compaction holds both locks to replace file. Use it only through view and update.
	file      *bolt.DB
	replacing sync.RWMutex

	// committing is held for the whole of a commit, and guards propose, which is nil for a single server.
	committing sync.Mutex
	propose    Propose

	// writing guards all below.
	writing sync.Mutex
	// journal is nil unless a compaction is under way. renamedTo is set until its rename is known to be on disk.
	journal   *journal
	renamedTo string
	// recentRows counts the rows written since pages were last dropped.
	recentRows   int
	digests      digests
	dictionaries dictionaries
}

// Open opens a single server's database at path, or creates it. It writes nothing to one that is damaged or newer.
func Open(path string) (*Store, error) {
	s, err := open(path)
	if err != nil {
		return nil, err
	}
	if err := s.refuseShared(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func open(path string) (_ *Store, err error) {
	s := &Store{path: path}
	defer s.guard(&err)()
	info, err := os.Stat(path)
	if err == nil {
		err = s.inspect(info.Size())
	} else if errors.Is(err, fs.ErrNotExist) {
		err = createFile(path)
	}
	if err != nil {
		return nil, err
	}
	s.file, err = s.openFile(writingOptions())
	if err != nil {
		return nil, err
	}
	s.removeCopy()
	return s, nil
}

func writingOptions() *bolt.Options {
	return &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType, InitialMmapSize: mapSize}
}

func (s *Store) openFile(options *bolt.Options) (*bolt.DB, error) {
	db, err := bolt.Open(s.path, 0o600, options)
	_, refusedBySystem := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s is in use by another server", s.path)
	case refusedBySystem:
		return nil, fmt.Errorf("cannot open %s: %w", s.path, err)
	case err != nil:
		return nil, s.damaged(err)
	}
	return db, nil
}

// guard turns the panics with which bbolt meets a damaged file into an error. Defer the function that it returns.
func (s *Store) guard(err *error) func() {
	previous := debug.SetPanicOnFault(true)
	return func() {
		debug.SetPanicOnFault(previous)
		if cause := recover(); cause != nil {
			*err = s.damaged(fmt.Errorf("%v", cause))
		}
	}
}

func (s *Store) damaged(cause error) error {
	return fmt.Errorf("%s is damaged (%w); restore it from a backup, or move it away to start empty", s.path, cause)
}

func bucketsOf(version int) []string {
	names := []string{
		metaBucket, configBucket, jobsBucket, payloadsBucket, outcomesBucket, string(Accounting), string(Mail),
	}
	if version > 1 {
		names = append(names, partsBucket, partUsesBucket)
	}
	return names
}

func (s *Store) checkFormat(tx *bolt.Tx) error {
	version, err := versionOf(tx)
	switch {
	case err != nil || version < 1:
		return s.damaged(errors.New("it has no format version"))
	case version > Version:
		return fmt.Errorf("%s has format %d, and this pbsgate reads up to %d; %w", s.path, version, Version, ErrNewer)
	case slices.ContainsFunc(bucketsOf(version), func(name string) bool { return bucket(tx, name) == nil }):
		return s.damaged(errors.New("a part of it is missing"))
	}
	return nil
}

// create gives a database the buckets and the stamp of [Version].
func create(tx *bolt.Tx) error {
	for _, name := range bucketsOf(Version) {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return bucket(tx, metaBucket).Put([]byte(versionKey), []byte(strconv.Itoa(Version)))
}

// Close closes the database. [Store.KeepCompact] must have returned.
func (s *Store) Close() error { return errors.Join(s.saveFreePages(), s.file.Close()) }

func bucket(tx *bolt.Tx, name string) *bolt.Bucket { return tx.Bucket([]byte(name)) }

// idKey sorts as [pbs.ID.Compare] does.
func idKey(id pbs.ID) []byte {
	return binary.BigEndian.AppendUint32(numberKey(uint64(id.Seq)), uint32(id.Index-pbs.WholeArray))
}

func numberKey(n uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 12), n) }

func (s *Store) get(name string, key []byte, record any) (found bool, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		data := bucket(tx, name).Get(key)
		found = data != nil
		if !found {
			return nil
		}
		return decode(key, data, record)
	})
	return found, err
}

// Identity is what a server is given once, when it is created.
type Identity struct {
	Name string `cbor:"1,keyasint"`
	// Secret signs job tokens and seeds the server's TLS key.
	Secret []byte `cbor:"2,keyasint"`
	// JobPort is the loopback port on which jobs on Slurm were last told to find the server.
	JobPort int `cbor:"3,keyasint,omitempty"`
}

// Identity returns the server's identity, or nil for a new database.
func (s *Store) Identity() (identity *Identity, err error) {
	defer s.guard(&err)()
	if _, err := s.get(metaBucket, []byte(identityKey), &identity); err != nil {
		return nil, s.damaged(err)
	}
	return identity, nil
}

// Load returns the configuration and the next job number, and passes each job to add, in the order of their ids.
func (s *Store) Load(add func(*pbs.Job)) (c *config.Config, nextJob int64, err error) {
	return s.LoadPacked(func(job pbs.Packed) { add(job.Unpack()) })
}

// LoadPacked is Load for the jobs as they are stored.
func (s *Store) LoadPacked(add func(pbs.Packed)) (c *config.Config, nextJob int64, err error) {
	defer s.guard(&err)()
	_, numberErr := s.get(metaBucket, []byte(nextJobKey), &nextJob)
	err = s.view(func(tx *bolt.Tx) (err error) {
		defer dropPages(tx)
		c, err = readConfig(tx)
		return errors.Join(numberErr, err, readJobs(tx, add))
	})
	if err != nil {
		return nil, 0, s.damaged(err)
	}
	return c, nextJob, nil
}

// Change is everything that one commit writes. Nil and empty fields change nothing.
type Change struct {
	Identity *Identity
	Config   *config.Config
	// ConfigBefore, if set, is the stored configuration. Only what differs from it is written.
	ConfigBefore *config.Config
	NextJob      *int64
	// Jobs and Payloads hold nil for what is to be removed.
	Jobs     map[pbs.ID]*pbs.Job
	Payloads map[int64]*backends.Payload
	Outcomes map[pbs.ID]Outcome
	Messages []Message
	Endings  []Ending
	Usage    Usage
	Hosts    []Host
	Receipts map[ReceiptKey]Receipt
	// Drafts holds new parts, and EndedDrafts the numbers of the drafts that are to be removed.
	Drafts      []Draft
	EndedDrafts []int64
	// Invitations are by id, and hold nil for what is to be removed.
	Invitations map[string]*Invitation
	// Mailed numbers the last message that is to leave the box [Mail].
	Mailed uint64
	// Retired has the ids of servers that no longer share the database.
	Retired []string
}

// IsEmpty reports whether there is nothing to write.
func (c *Change) IsEmpty() bool {
	return c.Identity == nil && c.Config == nil && c.NextJob == nil && c.Usage.isEmpty() && c.Mailed == 0 &&
		len(c.Hosts)+len(c.Invitations)+len(c.Retired)+len(c.Receipts)+len(c.Drafts)+len(c.EndedDrafts) == 0 &&
		len(c.Jobs)+len(c.Payloads)+len(c.Outcomes)+len(c.Messages)+len(c.Endings) == 0
}

// Commit writes a change, wholly or not at all. Nothing in it may be written to afterwards.
// An error other than [ErrInDoubt] means that nothing has changed.
func (s *Store) Commit(c *Change) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if s.propose == nil {
		return s.update(func(s *Store, tx *bolt.Tx) error {
			s.tendPages(tx, len(c.Jobs)+len(c.Messages)+len(c.Endings))
			return s.writeChange(writer{Tx: tx}, c)
		})
	}
	entry, err := s.rehearse(c)
	if err != nil {
		return err
	}
	return s.propose(entry)
}

func (s *Store) writeChange(w writer, c *Change) error {
	return errors.Join(writeMeta(w, c), writeHosts(w, c), writeConfig(w, c), writeEndings(w, c), s.writeJobs(w, c),
		writeOutcomes(w, c.Outcomes), trim(w.table(string(Mail)), c.Mailed), writeMessages(w, c.Messages),
		writeUsage(w, &c.Usage), writeReceipts(w, c.Receipts), writeDrafts(w, c))
}

func writeMeta(w writer, c *Change) (err error) {
	meta := w.table(metaBucket)
	if c.Identity != nil {
		err = put(meta, []byte(identityKey), c.Identity)
	}
	if c.NextJob != nil {
		err = errors.Join(err, put(meta, []byte(nextJobKey), *c.NextJob))
	}
	for _, id := range c.Retired {
		err = errors.Join(err, put(meta, []byte(retiredPrefix+id), true))
	}
	return err
}
