package gateway

import (
	"hash/maphash"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

type submitKey struct{ user, key string }

func keyOf(job *pbs.Job) submitKey { return submitKey{job.Owner, job.SubmitKey} }

// submitKeys finds a job by the key of its submission. It holds job numbers under hashes, since the jobs have the keys.
type submitKeys struct {
	hash   func(submitKey) uint64
	byHash map[uint64]int64
	// clashing has the keys whose hash was taken.
	clashing map[submitKey]int64
}

func newSubmitKeys(jobs int) submitKeys {
	seed := maphash.MakeSeed()
	hash := func(key submitKey) uint64 { return maphash.Comparable(seed, key) }
	return submitKeys{hash, make(map[uint64]int64, jobs), map[submitKey]int64{}}
}

func (k *submitKeys) add(job *pbs.Job) {
	if job.SubmitKey == "" {
		return
	}
	hash := k.hash(keyOf(job))
	if _, isTaken := k.byHash[hash]; isTaken {
		k.clashing[keyOf(job)] = job.ID.Seq
	} else {
		k.byHash[hash] = job.ID.Seq
	}
}

func (k *submitKeys) remove(job *pbs.Job) {
	if job.SubmitKey == "" {
		return
	}
	hash := k.hash(keyOf(job))
	if seq, found := k.byHash[hash]; found && seq == job.ID.Seq {
		delete(k.byHash, hash)
	}
	delete(k.clashing, keyOf(job))
}

// find returns nil if no job has the key.
func (k *submitKeys) find(s *snapshot.State, key submitKey) *pbs.Job {
	seq, found := k.clashing[key]
	if !found {
		seq, found = k.byHash[k.hash(key)]
	}
	if !found || key.key == "" {
		return nil
	}
	for _, index := range [...]int64{pbs.Plain, pbs.WholeArray} {
		if job := s.Row(pbs.ID{Seq: seq, Index: index}); job != nil && keyOf(job) == key {
			return job
		}
	}
	return nil
}
