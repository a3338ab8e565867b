package replica

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The folder in testdata must never be written anew: every later release has to start on it. It is that of a server
// alone, whose database has two jobs. Its log has a mark, and then entries for two more.
func TestLog1StaysReadable(t *testing.T) {
	s := newSite(t)
	a := s.newServer("a")
	must(t, exec.Command("tar", "-xzf", "testdata/log1.tar.gz", "--no-same-owner", "-C", string(a.dir)).Run())
	must(t, a.outcome())
	testbed.Equal(t, "the jobs", []int64{1, 2, 3, 4}, storedJobs(t, a.db))
	testbed.Equal(t, "the term", uint64(3), a.Term())
	testbed.Equal(t, "the voters", "a", a.voters())
}

// These bytes are what a server of the first release with standbys says, and every later one has to understand.
func TestProtocol1StaysUnderstood(t *testing.T) {
	a := newSite(t).newServer("a")
	a.found(a.single())
	conn, err := a.connect(t.Context(), "a")
	must(t, err)
	defer conn.Close()
	// {1: 1, 2: 2, 3: "b/1", 4: ""} behind its length, and then a question.
	question, _ := hex.DecodeString("0000000c" + "a4010102020343622f310440" + "00")
	_, err = conn.Write(question)
	must(t, err)
	var greeting, answer map[int]any
	must(t, errors.Join(codec.ReadSized(conn, &greeting), codec.NewDecoder(conn).Decode(&answer)))
	testbed.Equal(t, "the greeting", map[int]any{1: uint64(1), 2: []byte(a.id)}, greeting)
	last := a.raft.LastIndex()
	testbed.Equal(t, "the answer", []any{a.Term(), last, last}, []any{answer[1], answer[2], answer[3]})
}

func TestANewerProtocolIsRefusedWithTheVersionThatIsKnown(t *testing.T) {
	a := newSite(t).newServer("a").start()
	conn, err := a.connect(t.Context(), "a")
	must(t, err)
	defer conn.Close()
	must(t, codec.WriteSized(conn, map[int]any{1: wireVersion + 1, 2: "a field of another type"}))
	answer, err := readWelcome(conn)
	wantWords(t, err, "upgrade it")
	testbed.Equal(t, "the version", wireVersion, answer.Version)
}

func TestAStandbyStopsAtANewerEntryAndKeepsIt(t *testing.T) {
	for name, entry := range map[string]map[int]any{
		"of the log":      {1: 99, 2: store.Version, 4: "a field of another type"},
		"of the database": {1: 1, 2: 99},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			a, b := s.newServer("a"), s.newServer("b").start()
			a.found(a.single())
			a.admit(b)
			a.end(2)
			data, err := store.Seal(nil, entry)
			must(t, err)
			// The leader stands for a newer one, and so must not read the entry itself.
			a.applier.stop()
			future := a.raft.Apply(data, 0)
			must(t, future.Error())
			wantWords(t, b.awaitLead(), "run the newer pbsgate that the other servers run")
			testbed.Equal(t, "its last entry", future.Index(), b.raft.LastIndex())
		})
	}
}

func TestAStandbyStopsAtANewerBackup(t *testing.T) {
	b := newSite(t).newServer("b").start()
	folder := t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "pbsgate-backup.json"), []byte(`{"version":99}`), 0o600))
	backup, err := exec.Command("tar", "-czf", "-", "-C", folder, "pbsgate-backup.json").Output()
	must(t, err)
	wantError(t, "the backup", store.ErrNewer, b.install(bytes.NewReader(backup)))
	wantWords(t, b.awaitLead(), "has format 99")
}

func TestABackupThatBreaksOffChangesNothing(t *testing.T) {
	s := newSite(t)
	a, _, c := s.three()
	a.end(2)
	a.awaitCopy(c).setCutOff(true)
	a.end(2)
	var backup bytes.Buffer
	must(t, a.writeArchive(t.Context(), &backup))
	wantWords(t, c.install(io.LimitReader(&backup, int64(backup.Len()-5))), "damaged")
	testbed.Equal(t, "its jobs", []int64{1, 2}, storedJobs(t, c.db))
	c.setCutOff(false)
	s.checkWhole(a, c)
}

func TestAnUnreadableLogIsRefusedAndLeftAlone(t *testing.T) {
	edit := func(change func(*bolt.Tx) error) func(string) error {
		return func(folder string) error {
			file, err := bolt.Open(filepath.Join(folder, logName), 0o600, nil)
			if err != nil {
				return err
			}
			return errors.Join(file.Update(change), file.Close())
		}
	}
	for name, tt := range map[string]struct {
		harm func(folder string) error
		want string
	}{
		"newer": {edit(func(tx *bolt.Tx) error {
			return putSealed(tx.Bucket(headerBucket), headerKey, map[int]any{1: 99, 3: "a field of another type"})
		}), "log has format 99"},
		"a changed entry": {edit(func(tx *bolt.Tx) error {
			return tx.Bucket(entriesBucket).Put(indexKey(4), []byte("other bytes"))
		}), "does not match its checksum"},
		"a missing entry": {edit(func(tx *bolt.Tx) error {
			return putSealed(tx.Bucket(entriesBucket), indexKey(math.MaxUint32), logRecord{})
		}), "is missing"},
		"another file": {edit(func(tx *bolt.Tx) error { return tx.DeleteBucket(headerBucket) }), "log is damaged"},
		"cut short":    {func(dir string) error { return os.Truncate(filepath.Join(dir, logName), 9000) }, "is damaged"},
		"no votes":     {func(dir string) error { return os.Remove(filepath.Join(dir, votesName)) }, "votes is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newSite(t).newServer("a")
			a.found(a.single()).stop()
			folder := store.ReplicaFolder(a.dir)
			must(t, tt.harm(folder))
			before, err := os.ReadFile(filepath.Join(folder, logName))
			must(t, err)
			wantWords(t, a.tryStart(), tt.want)
			after, err := os.ReadFile(filepath.Join(folder, logName))
			must(t, err)
			testbed.Equal(t, "whether the log is as it was", true, bytes.Equal(before, after))
		})
	}
}
