package undelivered

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func put(t *testing.T, folder Folder, name string, change func(*Item)) Item {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	writeErr := os.WriteFile(file, []byte("text"), 0o600)
	item := Item{UID: 7, File: file, Spooled: true, Shelved: true, Size: 4, To: jobenv.Destination{Unique: name}}
	item, putErr := folder.Put(item)
	change(&item)
	testbed.Check(t, errors.Join(writeErr, putErr, folder.write(item)))
	return item
}

func TestOldOutputExpiresAndANewerFormatIsLeftAlone(t *testing.T) {
	folder := Folder(t.TempDir())
	expired := func(item *Item) { item.Kept = time.Now().Add(-Lifetime - time.Minute) }
	old := put(t, folder, "old", expired)
	young := put(t, folder, "young", func(item *Item) { item.Kept = time.Now().Add(-Lifetime + time.Hour) })
	newer := put(t, folder, "newer", func(item *Item) {
		expired(item)
		item.Version = Version + 1
	})
	var log strings.Builder
	s, err := Open(folder, Options{Accounts: &account.Directory{}, Log: zerolog.New(&log)})
	testbed.Check(t, err)
	s.makeRound(t.Context(), 7, s.owners[7].due(time.Now()))

	for file, stays := range map[string]bool{
		old.File: false, folder.record(old): false, young.File: true, newer.File: true, folder.record(newer): true,
	} {
		if _, err := os.Stat(file); (err == nil) != stays {
			t.Errorf("%s: %v, though its staying is %t", file, err, stays)
		}
	}
	if items, _ := s.List(7); len(items) != 1 || items[0].Name() != "young" || s.RoomOf(7) != leastRoom+4 {
		t.Errorf("the store has %+v, in %d bytes", items, s.RoomOf(7))
	}
	if !strings.Contains(log.String(), "has format 2, and this pbsgate reads up to 1") {
		t.Errorf("the log does not refuse the newer record:\n%s", &log)
	}
}

func TestARecordThatFoundNoRoomIsWrittenLater(t *testing.T) {
	folder := Folder(t.TempDir())
	item := put(t, folder, "late", func(*Item) {})
	record := folder.record(item)
	s, err := Open(folder, Options{})
	testbed.Check(t, errors.Join(err, os.Remove(record), os.Symlink("/dev/full", record+".new")))
	round := func() { s.makeRound(t.Context(), 7, s.owners[7].due(time.Now().Add(time.Hour))) }
	round()
	if left, _ := filepath.Glob(record + "*"); len(left) > 0 {
		t.Fatalf("a write to a full disk left %q", left)
	}
	round()
	if read, err := ReadItem(record); err != nil || read.File != item.File {
		t.Errorf("the record is %+v, %v", read, err)
	}
}
