package undelivered

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/account"
)

const (
	// pathPatience bounds a wait on a folder of a user's.
	pathPatience = 10 * time.Second
	// leastRoom is what an item is taken to cost, however small: a block each for its record and its bytes.
	leastRoom = 8 << 10
)

// ErrUnknown marks a name that a keeper does not have.
var ErrUnknown = errors.New("no such output is kept")

// Keeper is a [Store], here or on a node. A user reaches only their own items.
type Keeper interface {
	Host() string
	List(uid uint32) ([]Item, error)
	Read(uid uint32, name string) (content io.ReadCloser, size int64, err error)
	Remove(uid uint32, name string) error
}

// Options is what a store needs of its daemon.
type Options struct {
	Host     string
	Accounts *account.Directory
	// Program is the pbsgate binary, and Environment what it needs to find the server.
	Program     string
	Environment []string
	// Emptied, if set, is told when a user's last item has gone.
	Emptied func()
	Log     zerolog.Logger
}

// Store is a daemon's view of a [Folder].
type Store struct {
	folder Folder
	opts   Options
	// added wakes the courier.
	added chan struct{}

	// mu guards all below, and the entries.
	mu     sync.Mutex
	owners map[uint32]shelf
	// busy has the users whose courier is at work.
	busy map[uint32]bool
}

// shelf has one user's items, by name.
type shelf map[string]*entry

type entry struct {
	Item
	// tried is when its last delivery was tried, and due when the next one is.
	tried, due time.Time
}

// Open reads a folder's records. One that cannot be read is left alone, with its file.
func Open(folder Folder, o Options) (*Store, error) {
	s := &Store{folder: folder, opts: o, added: make(chan struct{}, 1)}
	s.owners, s.busy = map[uint32]shelf{}, map[uint32]bool{}
	if err := os.MkdirAll(string(folder), passable); err != nil {
		return nil, err
	}
	records, err := fs.Glob(os.DirFS(string(folder)), "*/*"+recordSuffix)
	for _, record := range records {
		if item, err := ReadItem(filepath.Join(string(folder), record)); err == nil {
			s.Notice(item)
		} else {
			o.Log.Error().Err(err).Msg("A record of undelivered output cannot be read, so that output stays where it is.")
		}
	}
	return s, err
}

// Add is [Folder.Put] for the store's own process. An item that has no record gets one when there is room.
func (s *Store) Add(item Item) (Item, error) {
	item, err := s.folder.Put(item)
	if item.File != "" {
		s.Notice(item)
	}
	return item, err
}

// Adopt is [Store.Add] for a file of unknown size. It fails with [ErrUnknown] if that is gone.
func (s *Store) Adopt(item Item) (Item, error) {
	content, size, err := s.read(item)
	if errors.Is(err, ErrUnknown) {
		return Item{}, err
	}
	if err == nil {
		defer content.Close()
	}
	item.Size = size
	return s.Add(item)
}

// Notice takes in an item that has been put in the folder.
func (s *Store) Notice(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owners[item.UID] == nil {
		s.owners[item.UID] = shelf{}
	}
	s.owners[item.UID][item.Name()] = &entry{Item: item, due: item.Kept.Add(leastPause)}
	select {
	case s.added <- struct{}{}:
	default:
	}
}

// Host implements [Keeper].
func (s *Store) Host() string { return s.opts.Host }

// Owners returns the uids that have items.
func (s *Store) Owners() []uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.owners))
}

// List implements [Keeper].
func (s *Store) List(uid uint32) ([]Item, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var items []Item
	for _, e := range s.owners[uid] {
		items = append(items, e.Item)
	}
	return items, nil
}

// RoomOf returns the bytes that a user's items take in the folder.
func (s *Store) RoomOf(uid uint32) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	var room int64
	for _, e := range s.owners[uid] {
		room += leastRoom
		if e.Spooled {
			room += e.Size
		}
	}
	return room
}

// Find returns one of a user's items, or [ErrUnknown].
func (s *Store) Find(uid uint32, name string) (Item, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.owners[uid][name]; e != nil {
		return e.Item, nil
	}
	return Item{}, ErrUnknown
}

// Read implements [Keeper].
func (s *Store) Read(uid uint32, name string) (io.ReadCloser, int64, error) {
	item, err := s.Find(uid, name)
	if err != nil {
		return nil, 0, err
	}
	return s.read(item)
}

func (s *Store) read(item Item) (io.ReadCloser, int64, error) {
	owner, err := s.opts.Accounts.Submitter(item.Owner, &item.UID)
	if err != nil {
		return nil, 0, err
	}
	content, err := open(owner, item)
	return content.File, content.size, err
}

// content is an item's open file.
type content struct {
	*os.File
	size int64
}

// open fails with [ErrUnknown] if the owner has taken the file away. Slurm's nodes leave a link to a file that they
// cannot move.
func open(owner account.User, item Item) (content, error) {
	return account.Within(owner, pathPatience, func() (content, error) {
		path, err := filepath.EvalSymlinks(item.File)
		if _, noFolder := os.Stat(filepath.Dir(item.File)); errors.Is(err, fs.ErrNotExist) && noFolder == nil {
			return content{}, ErrUnknown
		} else if err != nil {
			return content{}, err
		}
		// A link that took the name since could lead through /proc/self to a file that this process has open.
		file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
		if err != nil {
			return content{}, err
		}
		info, err := file.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return content{}, errors.Join(fmt.Errorf("%s is not a plain file", path), file.Close())
		}
		return content{file, info.Size()}, nil
	})
}

// Remove implements [Keeper].
func (s *Store) Remove(uid uint32, name string) error {
	item, err := s.Find(uid, name)
	if err != nil {
		return err
	}
	if err := s.removeFile(item); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.forget(item)
}

func (s *Store) removeFile(item Item) error {
	if item.Spooled {
		return os.Remove(item.File)
	}
	owner, err := s.opts.Accounts.Submitter(item.Owner, &item.UID)
	if err != nil {
		return err
	}
	_, err = account.Within(owner, pathPatience, func() (none struct{}, _ error) {
		if target, err := os.Readlink(item.File); err == nil && strings.HasSuffix(target, "/."+item.Name()) {
			// It is gone already if it has been delivered.
			_ = os.Remove(target)
		}
		return none, os.Remove(item.File)
	})
	return err
}

func (s *Store) forget(item Item) error {
	s.mu.Lock()
	if err := os.Remove(s.folder.record(item)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.mu.Unlock()
		return err
	}
	entries := s.owners[item.UID]
	delete(entries, item.Name())
	emptied := len(entries) == 0
	if emptied {
		delete(s.owners, item.UID)
	}
	s.mu.Unlock()
	if emptied && s.opts.Emptied != nil {
		s.opts.Emptied()
	}
	return nil
}
