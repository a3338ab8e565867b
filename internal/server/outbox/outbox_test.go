package outbox

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

var must = testbed.Check

// withoutRoom makes every write to a file fail, in the whole process, while f runs.
func withoutRoom(t *testing.T, f func()) {
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
	f()
}

func TestMailIsSentOnceThoughItsOutboxCannotBeTrimmed(t *testing.T) {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	must(t, err)
	defer db.Close()
	receipts := t.TempDir()
	must(t,
		db.Commit(&store.Change{Messages: []store.Message{{Box: store.Mail, Command: []string{"mktemp", "-p", receipts}}}}))
	o := NewSender(db, "", zerolog.Nop())
	withoutRoom(t, func() { _, err = o.sendMail(t.Context()) })
	if err == nil {
		t.Fatal("the outbox was trimmed without room")
	}
	_, err = o.sendMail(t.Context())
	must(t, err)
	sent, err := os.ReadDir(receipts)
	must(t, err)
	waiting, err := db.Messages(store.Mail, 0, 1)
	must(t, err)
	if len(sent) != 1 || len(waiting) != 0 {
		t.Errorf("%d mails were sent and %d wait, want 1 and 0", len(sent), len(waiting))
	}
}
