package store

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// A part is a piece of a job's record that is stored once for all rows with the job's number, under the digest of its
// content. An array and its elements therefore share whatever they have in common, and a row that changes does not
// write its long values again. A part goes with the last row that uses it. The counts of uses have a bucket of their
// own, since bbolt writes a record's neighbours along with it.

// anyJob is the job number of the parts from which the records of many jobs are derived.
const anyJob = -1

type digest [16]byte

// partKey is a job's number and a digest.
type partKey struct {
	seq    int64
	digest digest
}

func (k partKey) bytes() []byte { return append(numberKey(uint64(k.seq)), k.digest[:]...) }

func (k partKey) compare(other partKey) int {
	return cmp.Or(cmp.Compare(k.seq, other.seq), slices.Compare(k.digest[:], other.digest[:]))
}

// part is a piece of a job that is about to be written.
type part struct {
	// source is zero for a part that is quick to encode.
	source source
	record func() *partRecord
}

// source is the memory that holds a long value. Jobs are never written to, so equal sources have equal content.
type source struct {
	name   string
	start  any
	length int
}

const (
	// maxRememberedBytes bounds the values that [digests] keeps from being freed.
	maxRememberedBytes = 16 << 20
	// entryBytes allows for what a value takes in memory beyond its encoding.
	entryBytes = 2048
)

// digests spares the long values of a job from being encoded each time that one of its rows is written.
type digests struct {
	known map[source]digest
	bytes int
}

func (d *digests) of(p part) (digest, error) {
	if sum, known := d.known[p.source]; known {
		return sum, nil
	}
	data, err := codec.Marshal(p.record())
	if err != nil {
		return digest{}, err
	}
	whole := sha256.Sum256(data)
	sum := digest(whole[:])
	if p.source == (source{}) {
		return sum, nil
	}
	if d.known == nil || d.bytes > maxRememberedBytes {
		*d = digests{known: map[source]digest{}}
	}
	d.known[p.source] = sum
	d.bytes += len(data) + entryBytes
	return sum, nil
}

// partUses gathers how one transaction changes the use of parts.
type partUses struct {
	change  map[partKey]int
	content map[partKey]part
	digests *digests
}

// take adds a use of a part, and returns its digest.
func (u *partUses) take(seq int64, p part) (digest, error) {
	sum, err := u.digests.of(p)
	u.change[partKey{seq, sum}]++
	u.content[partKey{seq, sum}] = p
	return sum, err
}

// release takes away the uses of a stored row, or of a derived payload. It does nothing for nil.
func (u *partUses) release(seq int64, key, data []byte) error {
	if data == nil {
		return nil
	}
	if isDerived(data) {
		var record derivedRecord
		err := decode(key, data, &record)
		u.change[partKey{anyJob, record.From}]--
		return err
	}
	var row struct {
		Parts []digest `cbor:"41,keyasint"`
	}
	err := decode(key, data, &row)
	for _, sum := range row.Parts {
		u.change[partKey{seq, sum}]--
	}
	return err
}

func (u *partUses) write(w writer) error {
	maps.DeleteFunc(u.change, func(_ partKey, n int) bool { return n == 0 })
	for _, k := range slices.SortedFunc(maps.Keys(u.change), partKey.compare) {
		if err := u.writePart(w.table(partsBucket), w.table(partUsesBucket), k); err != nil {
			return err
		}
	}
	return nil
}

func (u *partUses) writePart(parts, counts table, k partKey) (err error) {
	key, uses := k.bytes(), 0
	if data := counts.Get(key); data != nil {
		err = decode(key, data, &uses)
	} else if u.change[k] > 0 {
		err = put(parts, key, u.content[k].record())
	}
	if err != nil {
		return err
	}
	uses += u.change[k]
	if uses > 0 {
		return put(counts, key, uses)
	}
	if err := remove(parts, key); err != nil {
		return err
	}
	return remove(counts, key)
}

// partReader reads the parts of rows that come in order. It decodes each once, so that the rows share its memory.
type partReader struct {
	parts *bolt.Bucket
	seq   int64
	known map[digest]*sharedPart

	patterns map[digest]*pbs.Pattern
}

func readPart(parts *bolt.Bucket, k partKey) (record partRecord, err error) {
	key := k.bytes()
	data := parts.Get(key)
	if data == nil {
		return record, fmt.Errorf("the part %x of a job is missing", key)
	}
	err = decode(key, data, &record)
	return record, err
}

func (r *partReader) pattern(sum digest) (*pbs.Pattern, error) {
	if p := r.patterns[sum]; p != nil {
		return p, nil
	}
	record, err := readPart(r.parts, partKey{anyJob, sum})
	if err != nil {
		return nil, err
	}
	kind, err := record.Pattern.job()
	if err != nil {
		return nil, err
	}
	r.patterns[sum] = pbs.NewPattern(kind)
	return r.patterns[sum], nil
}

// complete adds its parts to a job.
func (r *partReader) complete(job *pbs.Job, sums []digest) error {
	for _, sum := range sums {
		p, err := r.read(job.ID.Seq, sum)
		if err != nil {
			return err
		}
		if err := p.addTo(job); err != nil {
			return err
		}
	}
	return nil
}

func (r *partReader) read(seq int64, sum digest) (*sharedPart, error) {
	if r.known == nil || r.seq != seq {
		r.seq, r.known = seq, map[digest]*sharedPart{}
	}
	if p := r.known[sum]; p != nil {
		return p, nil
	}
	record, err := readPart(r.parts, partKey{seq, sum})
	if err != nil {
		return nil, err
	}
	r.known[sum] = record.decoded()
	return r.known[sum], nil
}
