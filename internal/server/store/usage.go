package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
)

const (
	// usageBucket is made on first use. It holds a bucket for each source, whose rows are in the order of their days.
	usageBucket  = "usage"
	sourcePrefix = "from/"
	// maxExpiredSheets spreads the removal of old use over commits.
	maxExpiredSheets = 256
)

type sheetRecord struct {
	Day     int64  `cbor:"1,keyasint"`
	User    string `cbor:"2,keyasint"`
	Group   string `cbor:"3,keyasint"`
	Account string `cbor:"4,keyasint,omitempty"`
	// Hours are core-milliseconds.
	Hours [24]int64 `cbor:"5,keyasint"`
	Queue string    `cbor:"6,keyasint,omitempty"`
	QOS   string    `cbor:"7,keyasint,omitempty"`
}

// Usage is a change to the record of past use.
type Usage struct {
	// Charged is added to the source [fairshare.Own].
	Charged fairshare.Book
	// Imported replaces whole sources.
	Imported map[string]fairshare.Book
	// Horizon is the first day that is still needed.
	Horizon int64
}

func (u *Usage) isEmpty() bool { return len(u.Charged)+len(u.Imported) == 0 }

// sheetKey hashes the names, since an account's may be longer than a key.
func sheetKey(s fairshare.Sheet) []byte {
	names := fmt.Appendf(nil, "%q%q%q", s.User, s.Group, s.Account)
	// Rows of format 1 have neither, and keep their keys.
	if s.Queue != "" || s.QOS != "" {
		names = fmt.Appendf(names, "%q%q", s.Queue, s.QOS)
	}
	sum := sha256.Sum256(names)
	return append(numberKey(uint64(s.Day)), sum[:16]...)
}

// Usage returns past use by its source.
func (s *Store) Usage() (books map[string]fairshare.Book, err error) {
	defer s.guard(&err)()
	books = map[string]fairshare.Book{}
	err = s.view(func(tx *bolt.Tx) error {
		sources := bucket(tx, usageBucket)
		if sources == nil {
			return nil
		}
		return sources.ForEachBucket(func(name []byte) error {
			book := fairshare.Book{}
			books[strings.TrimPrefix(string(name), sourcePrefix)] = book
			return sources.Bucket(name).ForEach(func(key, data []byte) error {
				var r sheetRecord
				if err := decode(key, data, &r); err != nil {
					return s.damaged(fmt.Errorf("usage row %x: %w", key, err))
				}
				who := backends.Credentials{User: r.User, Group: r.Group, Account: r.Account, Queue: r.Queue, QOS: r.QOS}
				book[fairshare.Sheet{Day: r.Day, Credentials: who}] = r.Hours
				return nil
			})
		})
	})
	return books, err
}

func writeUsage(w writer, u *Usage) error {
	if u.isEmpty() {
		return nil
	}
	horizon := numberKey(uint64(u.Horizon))
	isOld := func(key, _ []byte) bool { return bytes.Compare(key, horizon) < 0 }
	expire := func(name []byte) error {
		return removeExpired(table{w, usageBucket, string(name)}, maxExpiredSheets, isOld)
	}
	if sources := w.table(usageBucket).find(); sources != nil {
		if err := sources.ForEachBucket(expire); err != nil {
			return err
		}
	}
	for source, book := range u.Imported {
		if err := w.table(usageBucket).do(removeBucket, []byte(sourcePrefix+source), nil); err != nil {
			return err
		}
		if err := addSheets(w, source, book); err != nil {
			return err
		}
	}
	return addSheets(w, fairshare.Own, u.Charged)
}

func addSheets(w writer, source string, book fairshare.Book) error {
	b := table{w, usageBucket, sourcePrefix + source}
	type keyed struct {
		key   []byte
		sheet fairshare.Sheet
	}
	rows := make([]keyed, 0, len(book))
	for sheet := range book {
		rows = append(rows, keyed{sheetKey(sheet), sheet})
	}
	// Only in order does bbolt take many new keys in linear time.
	slices.SortFunc(rows, func(x, y keyed) int { return bytes.Compare(x.key, y.key) })
	for _, row := range rows {
		s := row.sheet
		r := sheetRecord{Day: s.Day, User: s.User, Group: s.Group, Account: s.Account, Queue: s.Queue, QOS: s.QOS}
		if data := b.Get(row.key); data != nil {
			if err := decode(row.key, data, &r); err != nil {
				return err
			}
		}
		r.Hours = book[row.sheet].Plus(r.Hours)
		if err := put(b, row.key, r); err != nil {
			return err
		}
	}
	return nil
}
