package store

import (
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// The sample is a key and its record. It must never be written anew: every later release has to read it as it is.
func TestDraftStaysReadableAndGrows(t *testing.T) {
	const keyBytes = 12
	want := Draft{
		Seq: 7, Submitter: Submitter{"alice", 1000, "login", true, true, true}, Script: []byte("first\xff"),
		Settings: []DraftSetting{{"Job_Name", "\xff"}}, Environment: []string{"A=\xff"},
	}
	sample, err := os.ReadFile("testdata/draft2")
	must(t, err)
	s := reopened(t)
	must(t, s.update(func(_ *Store, tx *bolt.Tx) error {
		return writer{Tx: tx}.table(draftsBucket).do(putRecord, sample[:keyBytes], sample[keyBytes:])
	}))
	must(t, s.Commit(&Change{Drafts: []Draft{{Seq: 6}, {Seq: 6, Part: 1}, {Seq: 7, Part: 1, Script: []byte("second")}}}))
	must(t, s.Commit(&Change{EndedDrafts: []int64{6, 8}}))
	got, err := s.Drafts()
	must(t, err)
	want.Script = append(want.Script, "second"...)
	equal(t, "the drafts", []Draft{want}, got)
}
