package store

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func (s *Store) writeJobs(w writer, c *Change) (err error) {
	jobs, payloads := w.table(jobsBucket), w.table(payloadsBucket)
	uses := &partUses{map[partKey]int{}, map[partKey]part{}}
	for _, id := range sortedIDs(c.Jobs) {
		if err := s.writeRow(jobs, uses, id, c.Jobs[id]); err != nil {
			return err
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(c.Payloads)) {
		if payload := c.Payloads[seq]; payload == nil {
			err = remove(payloads, numberKey(uint64(seq)))
		} else {
			err = put(payloads, numberKey(uint64(seq)), payloadRecord(*payload))
		}
		if err != nil {
			return err
		}
	}
	return uses.write(w)
}

// writeRow removes the row if job is nil.
func (s *Store) writeRow(jobs table, uses *partUses, id pbs.ID, job *pbs.Job) error {
	key := idKey(id)
	if err := uses.release(id.Seq, key, jobs.Get(key)); err != nil {
		return err
	}
	if job == nil {
		return remove(jobs, key)
	}
	row, parts := splitJob(job)
	for _, p := range parts {
		sum, err := s.digests.of(p)
		if err != nil {
			return err
		}
		row.Parts = append(row.Parts, sum)
		uses.change[partKey{id.Seq, sum}]++
		uses.content[partKey{id.Seq, sum}] = p
	}
	return put(jobs, key, row)
}

const rowsPerRun = 1024

// run is consecutive rows that one goroutine decodes.
type run struct {
	keys, records [][]byte
	jobs          []*pbs.Job
	parts         [][]digest
	err           error
	done          chan struct{}
}

// readJobs decodes on all processors, since that is most of a start.
func readJobs(tx *bolt.Tx, add func(*pbs.Job)) (err error) {
	var started []*run
	reader := &partReader{parts: bucket(tx, partsBucket)}
	finishOldest := func() {
		r := started[0]
		<-r.done
		for i, job := range r.jobs {
			err = cmp.Or(err, reader.complete(job, r.parts[i]))
			if err == nil {
				add(job)
			}
		}
		started, err = started[1:], cmp.Or(err, r.err)
	}
	cursor := bucket(tx, jobsBucket).Cursor()
	for key, data := cursor.First(); key != nil && err == nil; {
		r := &run{done: make(chan struct{})}
		for ; key != nil && len(r.keys) < rowsPerRun; key, data = cursor.Next() {
			r.keys, r.records = append(r.keys, key), append(r.records, data)
		}
		go r.decode()
		started = append(started, r)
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
	for i, key := range r.keys {
		job, err := record.decodeJob(key, r.records[i])
		if err != nil {
			r.err = fmt.Errorf("job row %x: %w", key, err)
			return
		}
		if i > 0 {
			job.Share(r.jobs[i-1])
		}
		r.jobs, r.parts = append(r.jobs, job), append(r.parts, record.Parts)
	}
}
