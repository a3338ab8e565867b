package store

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/pbs"
)

func writeJobs(tx *bolt.Tx, c *Change) (err error) {
	jobs, payloads := bucket(tx, jobsBucket), bucket(tx, payloadsBucket)
	// Keys mostly rise, so a page that splits need keep room only for its jobs to grow.
	jobs.FillPercent, payloads.FillPercent = 0.8, 1
	for _, id := range sortedIDs(c.Jobs) {
		if job := c.Jobs[id]; job == nil {
			err = remove(jobs, idKey(id))
		} else {
			err = put(jobs, idKey(id), newJobRecord(job))
		}
		if err != nil {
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
	return nil
}

const rowsPerRun = 1024

// run is consecutive rows that one goroutine decodes.
type run struct {
	keys, records [][]byte
	jobs          []*pbs.Job
	err           error
	done          chan struct{}
}

// readJobs decodes on all processors, since that is most of a start.
func readJobs(tx *bolt.Tx, add func(*pbs.Job)) (err error) {
	var started []*run
	finishOldest := func() {
		r := started[0]
		<-r.done
		for _, job := range r.jobs {
			add(job)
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
		if started = append(started, r); len(started) > 2*runtime.GOMAXPROCS(0) {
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
		r.jobs = append(r.jobs, job)
	}
}
