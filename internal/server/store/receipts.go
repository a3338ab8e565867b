package store

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const receiptsBucket = "receipts"

// ReceiptLifetime is in seconds, and well beyond the time for which a client repeats a request.
const ReceiptLifetime = 300

// ReceiptKey is a digest of who asked, the key that they gave, and which part of the request is meant.
type ReceiptKey [16]byte

// Receipt says that a part of a request has been carried out. It is stored with that change, so a server that gets the
// request again knows, whichever server had it first.
type Receipt struct {
	// At is in seconds since the epoch.
	At int64
	// Job is the full id of the job that it was about, if any.
	Job string
	// Partial is set if more commits were to follow.
	Partial  bool
	Findings []translate.Finding
}

type receiptRecord struct {
	Job      string          `cbor:"1,keyasint,omitempty"`
	Partial  bool            `cbor:"2,keyasint,omitempty"`
	Findings []findingRecord `cbor:"3,keyasint,omitempty"`
}

func timeOfReceipt(key []byte) int64 { return int64(binary.BigEndian.Uint64(key)) }

// Receipts passes each receipt to add, oldest first. Some may have expired.
func (s *Store) Receipts(add func(ReceiptKey, Receipt)) (err error) {
	defer s.guard(&err)()
	return s.view(func(tx *bolt.Tx) error {
		b := bucket(tx, receiptsBucket)
		if b == nil {
			return nil
		}
		for key, data := range records(b) {
			var r receiptRecord
			if err := decode(key, data, &r); err != nil {
				return s.damaged(err)
			}
			add(ReceiptKey(key[8:]), Receipt{timeOfReceipt(key), r.Job, r.Partial, each(r.Findings, findingRecord.finding)})
		}
		return nil
	})
}

// writeReceipts also removes up to twice as many expired ones. The time begins each key, so those come first.
func writeReceipts(w writer, receipts map[ReceiptKey]Receipt) error {
	if len(receipts) == 0 {
		return nil
	}
	keys := slices.SortedFunc(maps.Keys(receipts), func(a, b ReceiptKey) int { return bytes.Compare(a[:], b[:]) })
	b, now := w.table(receiptsBucket), receipts[keys[0]].At
	isOld := func(key, _ []byte) bool { return timeOfReceipt(key)+ReceiptLifetime <= now }
	if err := removeExpired(b, 2*len(keys), isOld); err != nil {
		return err
	}
	for _, key := range keys {
		r := receipts[key]
		record := receiptRecord{r.Job, r.Partial, findingRecords(&pbs.Job{Findings: r.Findings})}
		if err := put(b, append(numberKey(uint64(r.At)), key[:]...), record); err != nil {
			return err
		}
	}
	return nil
}
