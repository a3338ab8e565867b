package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"
	"unsafe"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/home"
)

// bbolt trusts its pages, so each record ends with a checksum of its key and content. A bucket's sequence counts
// its records, since no checksum shows that one has gone.

func checksum(key, content []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, content)
}

func unseal(key, data []byte) ([]byte, error) {
	end := len(data) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(data[end:]) != checksum(key, data[:end]) {
		return nil, fmt.Errorf("the record %.32x does not match its checksum", key)
	}
	return data[:end], nil
}

// decode reads what put wrote.
func decode(key, data []byte, record any) error {
	content, err := unseal(key, data)
	if err != nil {
		return err
	}
	return codec.Unmarshal(content, record)
}

func seal(key []byte, record any) ([]byte, error) {
	data, err := codec.Marshal(record)
	return binary.BigEndian.AppendUint32(data, checksum(key, data)), err
}

// removeExpired removes up to limit records from a bucket's start, until one has not expired.
func removeExpired(t table, limit int, hasExpired func(key, data []byte) bool) error {
	b := t.find()
	if b == nil {
		return nil
	}
	var expired [][]byte
	for key, data := range records(b) {
		if len(expired) == limit || !hasExpired(key, data) {
			break
		}
		expired = append(expired, key)
	}
	for _, key := range expired {
		if err := remove(t, key); err != nil {
			return err
		}
	}
	return nil
}

// createFile puts a database in place only once it is whole, so that an empty one can only be a damaged one.
func createFile(path string) error {
	fresh := path + ".new"
	_ = os.Remove(fresh) // left by a crash, if any
	db, err := bolt.Open(fresh, 0o600, &bolt.Options{Timeout: time.Second})
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(create), db.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(fresh, path), home.SyncFolder(filepath.Dir(path)))
}

// inspect reads the whole file, through a map of its own that cannot be written to and costs no memory afterwards.
func (s *Store) inspect(size int64) error {
	if size == 0 {
		return s.damaged(errors.New("it is empty"))
	}
	var reading sync.WaitGroup
	reading.Go(func() { readAhead(s.path, size) })
	defer reading.Wait()
	db, err := s.openFile(&bolt.Options{Timeout: time.Second, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if size < tx.Size() {
			return s.damaged(fmt.Errorf("it is cut short, at %d of %d bytes", size, tx.Size()))
		}
		if err := s.checkFormat(tx); err != nil {
			return err
		}
		err := checkHeaders(s.path, db.Info().PageSize)
		if err == nil {
			err = checkContent(tx)
		}
		if err != nil {
			return s.damaged(err)
		}
		return nil
	})
}

// checkHeaders wants both of bbolt's meta pages whole. Given one, bbolt may go back a commit without a word.
func checkHeaders(path string, pageSize int) error {
	const offset, length = 16, 56
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for page := range 2 {
		var header [length + 8]byte
		if _, err := file.ReadAt(header[:], int64(page*pageSize+offset)); err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(header[:length])
		if sum.Sum64() != binary.NativeEndian.Uint64(header[length:]) {
			return fmt.Errorf("header page %d does not match its checksum", page)
		}
	}
	return nil
}

// checkContent visits the records first: bbolt's own check runs on a goroutine where a stray pointer is fatal.
func checkContent(tx *bolt.Tx) error {
	pageSize := uintptr(tx.DB().Info().PageSize)
	err := eachBucket(tx, func(name []byte, b *bolt.Bucket) error {
		var count uint64
		var lastPage uintptr
		for key, data := range records(b) {
			if _, err := unseal(key, data); err != nil {
				return err
			}
			// A search reads the keys of the inner pages, which a walk does not. One for each leaf reads them all.
			page := uintptr(unsafe.Pointer(unsafe.SliceData(key))) / pageSize
			if page != lastPage && b.Get(key) == nil {
				return fmt.Errorf("the record %.32x cannot be found by its key", key)
			}
			lastPage = page
			count++
		}
		isCounted := Box(name) != Accounting && Box(name) != Mail && Box(name) != History
		if isCounted && count != b.Sequence() {
			return fmt.Errorf("its part %.32q has %d of %d records", name, count, b.Sequence())
		}
		return nil
	})
	if err != nil {
		return err
	}
	for problem := range tx.Check(bolt.WithKVStringer(boundedNames{})) {
		err = cmp.Or(err, problem)
	}
	return err
}

// boundedNames keeps bbolt's check from reading a whole key, whose length may be the very thing that is damaged.
type boundedNames struct{}

func (boundedNames) KeyToString(key []byte) string     { return fmt.Sprintf("%.32x", key) }
func (boundedNames) ValueToString(value []byte) string { return fmt.Sprintf("%.32x", value) }

func eachBucket(tx *bolt.Tx, visit func(name []byte, b *bolt.Bucket) error) error {
	return tx.ForEach(func(name []byte, b *bolt.Bucket) error {
		if b == nil {
			return fmt.Errorf("its part %.32q cannot be found", name)
		}
		if err := visit(name, b); err != nil || string(name) != usageBucket {
			return err
		}
		return b.ForEachBucket(func(source []byte) error { return visit(source, b.Bucket(source)) })
	})
}

// records passes over inner buckets, and the version, which must be readable in any format.
func records(b *bolt.Bucket) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, data []byte) bool) {
		cursor := b.Cursor()
		for key, data := cursor.First(); key != nil; key, data = cursor.Next() {
			if data != nil && string(key) != versionKey && !yield(key, data) {
				return
			}
		}
	}
}
