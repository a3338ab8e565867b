package store

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// upgradeBytes bounds the old rows that one transaction of an upgrade writes anew.
const upgradeBytes = 16 << 20

// Upgrade brings an older database to [Version], after which its release cannot open it. Jobs can be written only then.
//
// A row of version 1 is a row of version 2 that has no parts, so an upgrade that is cut short leaves a sound database.
func (s *Store) Upgrade() (err error) {
	defer s.guard(&err)()
	var version int
	err = s.db.View(func(tx *bolt.Tx) (err error) {
		version, err = versionOf(tx)
		return err
	})
	if err != nil || version == Version {
		return err
	}
	err = s.db.Update(func(tx *bolt.Tx) error {
		if err := create(tx); err != nil {
			return err
		}
		// This goes with the new version's stamp, since an upgrade that is cut short is not taken up again.
		return s.markHoldComments(tx)
	})
	for next := []byte{0}; next != nil && err == nil; {
		err = s.db.Update(func(tx *bolt.Tx) (err error) {
			next, err = s.splitArrayRows(tx, next)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("%s cannot be brought from format %d to %d: %w", s.path, version, Version, err)
	}
	return nil
}

func versionOf(tx *bolt.Tx) (int, error) {
	var stamp []byte
	if meta := bucket(tx, metaBucket); meta != nil {
		stamp = meta.Get([]byte(versionKey))
	}
	return strconv.Atoi(string(stamp))
}

// markHoldComments sets [pbs.Job.CommentOnHold], for which version 1 has only the comment's first words.
func (s *Store) markHoldComments(tx *bolt.Tx) error {
	const mark = "Held after"
	change := &Change{Jobs: map[pbs.ID]*pbs.Job{}}
	var record jobRecord
	last := &pbs.Job{}
	err := bucket(tx, jobsBucket).ForEach(func(key, data []byte) error {
		if !bytes.Contains(data, []byte(mark)) {
			return nil
		}
		job, err := record.decodeJob(key, data)
		if err == nil && strings.HasPrefix(job.Comment, mark) {
			job.CommentOnHold = true
			job.Share(last)
			change.Jobs[job.ID], last = job, job
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.writeJobs(tx, change)
}

// splitArrayRows writes rows of arrays and elements anew, from the given key on. It returns the key at which to go on.
func (s *Store) splitArrayRows(tx *bolt.Tx, from []byte) (next []byte, err error) {
	dropPages(tx)
	change := &Change{Jobs: map[pbs.ID]*pbs.Job{}}
	cursor, size := bucket(tx, jobsBucket).Cursor(), 0
	var record jobRecord
	last := &pbs.Job{}
	key, data := cursor.Seek(from)
	for ; key != nil && size < upgradeBytes; key, data = cursor.Next() {
		if isPlainKey(key) {
			continue
		}
		job, err := record.decodeJob(key, data)
		if err != nil {
			return nil, err
		}
		if len(record.Parts) > 0 {
			continue // It was split when its comment was marked.
		}
		job.Share(last)
		change.Jobs[job.ID], last = job, job
		size += len(data)
	}
	next = append(next, key...)
	return next, s.writeJobs(tx, change)
}
