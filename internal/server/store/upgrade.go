package store

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Upgrade brings an older database to [Version], after which its release cannot open it. Jobs can be written only then.
//
// A row of version 1 is a row of version 2 that has no parts. It gets those when it is next written.
func (s *Store) Upgrade() (err error) {
	defer s.guard(&err)()
	var version int
	err = s.view(func(tx *bolt.Tx) (err error) {
		version, err = versionOf(tx)
		return err
	})
	if err != nil || version == Version {
		return err
	}
	err = s.update(func(s *Store, tx *bolt.Tx) error {
		if err := create(tx); err != nil {
			return err
		}
		return s.markHoldComments(tx)
	})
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
	return s.writeJobs(writer{Tx: tx}, change)
}
