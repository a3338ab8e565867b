package store

import (
	"fmt"

	"github.com/klauspost/compress/s2"
	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// maxDictionaries bounds the users whose latest payloads are remembered.
const maxDictionaries = 128

// dictionaries has a recent payload of each user who submits. Scripts and variables come in runs of like ones, so the
// next is mostly stored as a block of S2 that has that one for its dictionary. A start reads the whole database, and
// this keeps it small.
type dictionaries map[string]*dictionary

type dictionary struct {
	content []byte
	coder   *s2.Dict
}

func (d *dictionary) part() part {
	return part{source{start: d}, func() *partRecord { return &partRecord{Dictionary: d.content} }}
}

// shorten returns the dictionary by which an encoded payload takes at most half its size, and the block. If there is
// none, the payload becomes the owner's dictionary.
func (all *dictionaries) shorten(owner string, payload []byte) (*dictionary, []byte) {
	if len(payload) < s2.MinDictSize || len(payload) > s2.MaxDictSize {
		return nil, nil
	}
	if d := (*all)[owner]; d != nil {
		block := d.coder.Encode(nil, payload) //nolint:staticcheck // S2 is frozen, which suits a stored format.
		if len(block) <= len(payload)/2 {
			return d, block
		}
	} else if *all == nil || len(*all) == maxDictionaries {
		*all = dictionaries{}
	}
	(*all)[owner] = &dictionary{payload, s2.MakeDict(payload, nil)}
	return nil, nil
}

func (s *Store) writePayload(payloads table, uses *partUses, c *Change, seq int64) error {
	key := numberKey(uint64(seq))
	if stored := payloads.Get(key); isDerived(stored) {
		if err := uses.release(seq, key, stored); err != nil {
			return err
		}
	}
	if c.Payloads[seq] == nil {
		return remove(payloads, key)
	}
	record, job := payloadRecord(*c.Payloads[seq]), c.Jobs[pbs.ID{Seq: seq, Index: pbs.Plain}]
	if job == nil {
		return put(payloads, key, record)
	}
	data, err := codec.Marshal(record)
	if err != nil {
		return err
	}
	d, block := s.dictionaries.shorten(job.Owner, data)
	if d == nil {
		return put(payloads, key, record)
	}
	return uses.putDerived(payloads, key, d.part(), string(block))
}

// Payload returns the script and environment of the job or array with the given number.
func (s *Store) Payload(seq int64) (backends.Payload, error) {
	var record payloadRecord
	err := s.view(func(tx *bolt.Tx) error { return readPayload(tx, seq, &record) })
	return backends.Payload(record), err
}

func readPayload(tx *bolt.Tx, seq int64, record *payloadRecord) error {
	key := numberKey(uint64(seq))
	data := bucket(tx, payloadsBucket).Get(key)
	if data == nil {
		return fmt.Errorf("the script of job %d is gone", seq)
	}
	if !isDerived(data) {
		return decode(key, data, record)
	}
	var derived derivedRecord
	if err := decode(key, data, &derived); err != nil {
		return err
	}
	from, err := readPart(bucket(tx, partsBucket), partKey{anyJob, derived.From})
	if err != nil {
		return err
	}
	data, err = s2.MakeDict(from.Dictionary, nil).Decode(nil, []byte(derived.Difference))
	if err != nil {
		return fmt.Errorf("the script of job %d cannot be read: %w", seq, err)
	}
	return codec.Unmarshal(data, record)
}
