package store

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func (s *Store) writeJobs(w writer, c *Change) error {
	jobs, payloads := w.table(jobsBucket), w.table(payloadsBucket)
	uses := &partUses{map[partKey]int{}, map[partKey]part{}, &s.digests}
	for _, id := range sortedIDs(c.Jobs) {
		if err := writeRow(jobs, uses, id, c.Jobs[id]); err != nil {
			return err
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(c.Payloads)) {
		if err := s.writePayload(payloads, uses, c, seq); err != nil {
			return err
		}
	}
	return uses.write(w)
}

// writeRow removes the row if job is nil. Of the waiting jobs of one kind, all but the first are stored packed.
func writeRow(jobs table, uses *partUses, id pbs.ID, job *pbs.Job) error {
	key := idKey(id)
	if err := uses.release(id.Seq, key, jobs.Get(key)); err != nil {
		return err
	}
	if job == nil {
		return remove(jobs, key)
	}
	if packed := pbs.Pack(job); packed.Kind() != job {
		kind := packed.Kind()
		pattern := part{source{start: kind}, func() *partRecord { return &partRecord{Pattern: newJobRecord(kind)} }}
		return uses.putDerived(jobs, key, pattern, packed.Difference())
	}
	row, parts := splitJob(job)
	for _, p := range parts {
		sum, err := uses.take(id.Seq, p)
		if err != nil {
			return err
		}
		row.Parts = append(row.Parts, sum)
	}
	return put(jobs, key, row)
}

func (u *partUses) putDerived(t table, key []byte, from part, difference string) error {
	sum, err := u.take(anyJob, from)
	if err != nil {
		return err
	}
	return put(t, key, derivedRecord{From: sum, Difference: difference})
}

// RowCount returns how many jobs [Store.Load] would pass on.
func (s *Store) RowCount() (count int, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		count = int(bucket(tx, jobsBucket).Sequence())
		return nil
	})
	return count, err
}

const rowsPerRun = 1024

// run is consecutive rows that one goroutine decodes.
type run struct {
	rows []row
	err  error
	done chan struct{}
}

// row is a job's record on its way into memory. Once decoded, it has a job that lacks the parts, or else is derived.
type row struct {
	key, data []byte
	job       *pbs.Job
	parts     []digest
	derived   derivedRecord
}

// readJobs decodes on all processors, since that is much of a start.
func readJobs(tx *bolt.Tx, add func(pbs.Packed)) (err error) {
	var started []*run
	var spare []row
	reader := &partReader{parts: bucket(tx, partsBucket), patterns: map[digest]*pbs.Pattern{}}
	finishOldest := func() {
		r := started[0]
		<-r.done
		err = cmp.Or(err, r.err)
		for i := 0; i < len(r.rows) && err == nil; i++ {
			err = r.rows[i].finish(reader, add)
		}
		started, spare = started[1:], r.rows[:0]
	}
	cursor := bucket(tx, jobsBucket).Cursor()
	for key, data := cursor.First(); key != nil && err == nil; {
		r := &run{rows: spare, done: make(chan struct{})}
		for ; key != nil && len(r.rows) < rowsPerRun; key, data = cursor.Next() {
			r.rows = append(r.rows, row{key: key, data: data})
		}
		go r.decode()
		started, spare = append(started, r), nil
		if len(started) > 2*runtime.GOMAXPROCS(0) {
			finishOldest()
		}
	}
	for len(started) > 0 {
		finishOldest()
	}
	return err
}

func (r *run) decode() {
	defer close(r.done)
	var record jobRecord
	var last *pbs.Job
	for i := range r.rows {
		row := &r.rows[i]
		var err error
		if isDerived(row.data) {
			err = decode(row.key, row.data, &row.derived)
		} else {
			row.job, err = record.decodeJob(row.key, row.data)
			row.parts = record.Parts
		}
		if err != nil {
			r.err = fmt.Errorf("job row %x: %w", row.key, err)
			return
		}
		if row.job != nil && last != nil {
			row.job.Share(last)
		}
		last = cmp.Or(row.job, last)
	}
}

func (r *row) finish(reader *partReader, add func(pbs.Packed)) error {
	if r.job != nil {
		err := reader.complete(r.job, r.parts)
		if err == nil {
			add(pbs.Whole(r.job))
		}
		return err
	}
	pattern, err := reader.pattern(r.derived.From)
	if err == nil {
		id := pbs.ID{Seq: int64(binary.BigEndian.Uint64(r.key)), Index: pbs.Plain}
		add(pattern.Packed(id, r.derived.Difference))
	}
	return err
}
