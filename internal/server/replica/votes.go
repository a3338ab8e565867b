package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	votesName = "votes"
	// termKey is raft's name for the latest term.
	termKey = "CurrentTerm"
)

var votesBucket = []byte("votes")

// voteFile is a [raft.StableStore]: the latest term, and the vote in it. Raft panics if a term cannot be saved, so they
// have a file of their own, which never grows and can be written on a full disk.
type voteFile struct {
	// leastTerm is that of the mark with which the log was begun.
	leastTerm uint64

	mu     sync.Mutex
	file   *bolt.DB
	values map[string][]byte
}

func createVotes(folder string) error {
	file, err := bolt.Open(filepath.Join(folder, votesName), 0o600, nil)
	if err != nil {
		return err
	}
	// The second and third commits take the pages between which later ones alternate.
	for range 3 {
		err = errors.Join(err, file.Update(func(tx *bolt.Tx) error {
			b, err := tx.CreateBucketIfNotExists(votesBucket)
			if err != nil {
				return err
			}
			return putSealed(b, []byte(termKey), indexKey(0))
		}))
	}
	return errors.Join(err, file.Close())
}

func openVotes(dir home.Dir, leastTerm uint64) (_ *voteFile, err error) {
	v := &voteFile{leastTerm: leastTerm, values: map[string][]byte{}}
	v.file, err = openPart(dir, votesName, 0, func(tx *bolt.Tx) error {
		return tx.Bucket(votesBucket).ForEach(func(key, data []byte) error {
			var value []byte
			err := store.Unseal(key, data, &value)
			v.values[string(key)] = value
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return v, nil
}

// Get implements [raft.StableStore].
func (v *voteFile) Get(key []byte) ([]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.values[string(key)], nil
}

// Set implements [raft.StableStore].
func (v *voteFile) Set(key, value []byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if bytes.Equal(v.values[string(key)], value) {
		return nil
	}
	err := v.file.Update(func(tx *bolt.Tx) error { return putSealed(tx.Bucket(votesBucket), key, value) })
	if err == nil {
		v.values[string(key)] = bytes.Clone(value)
	}
	return err
}

// GetUint64 implements [raft.StableStore].
func (v *voteFile) GetUint64(key []byte) (number uint64, err error) {
	value, err := v.Get(key)
	if value != nil {
		number = binary.BigEndian.Uint64(value)
	}
	if string(key) == termKey {
		number = max(number, v.leastTerm)
	}
	return number, err
}

// SetUint64 implements [raft.StableStore].
func (v *voteFile) SetUint64(key []byte, number uint64) error { return v.Set(key, indexKey(number)) }

func (v *voteFile) close() error { return v.file.Close() }
