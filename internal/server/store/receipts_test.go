package store

import (
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

// The sample is a key and its record. It must never be written anew: every later release has to read it as it is.
func TestReceiptStaysReadable(t *testing.T) {
	const keyBytes = 24
	want := map[ReceiptKey]Receipt{{1, 2, 3}: {
		At: 1000, Job: "7.head", Partial: true, Findings: []translate.Finding{{Subject: "mem", Reason: "why"}},
	}}
	sample, err := os.ReadFile("testdata/receipt2")
	testbed.Check(t, err)
	s, err := Open(filepath.Join(t.TempDir(), "db"))
	testbed.Check(t, err)
	defer s.Close()
	testbed.Check(t, s.update(func(_ *Store, tx *bolt.Tx) error {
		return writer{Tx: tx}.table(receiptsBucket).do(putRecord, sample[:keyBytes], sample[keyBytes:])
	}))
	got := map[ReceiptKey]Receipt{}
	testbed.Check(t, s.Receipts(func(key ReceiptKey, receipt Receipt) { got[key] = receipt }))
	testbed.Equal(t, "the receipts", want, got)
}
