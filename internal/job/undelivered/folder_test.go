package undelivered

import (
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The record in testdata must never be written anew: every later release has to read it as it is.
func TestAStoredRecordIsRead(t *testing.T) {
	want := Item{
		Version: 1, Job: "12.head", Owner: "ana", UID: 1000, Group: "lab", Stream: "stdout",
		To: jobenv.Destination{
			Host: "login", Relayed: true, Path: "/home/ana/caf\xe9/", Name: "align.o12", Unique: "12.head.3fa0c1.OU",
			Umask: 0o077, Append: true, Ticket: "ticket",
		},
		File: "/var/lib/pbsgate/undelivered/1000/12.head.3fa0c1.OU", Spooled: true, Size: 4096,
		Started: time.Unix(1_700_000_000, 0), Kept: time.Unix(1_700_003_600, 0), Shelved: true,
	}
	got, err := ReadItem("testdata/format1.record")
	testbed.Check(t, err)
	testbed.Equal(t, "the record", want, got)
}
