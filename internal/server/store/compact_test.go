package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// afterABurst returns a database that is mostly free, and has several batches to copy.
func afterABurst(t *testing.T, path string) *Store {
	s := opened(t, path)
	scripts := map[int64]*backends.Payload{0: {Script: strings.Repeat("x", 2*leastWaste)}}
	for seq := range int64(300) {
		scripts[1+seq] = &backends.Payload{Script: strings.Repeat("y", batchBytes/100)}
	}
	must(t, s.Commit(&Change{Identity: &Identity{Name: "head"}, Payloads: scripts}))
	must(t, s.Commit(&Change{Payloads: map[int64]*backends.Payload{0: nil}}))
	return s
}

// changeEverything makes the nth of a series of changes, none of which may be lost or made twice.
func changeEverything(t *testing.T, s *Store, n int64) {
	job := fullJob()
	job.ID.Seq = n
	book := fairshare.Book{{Day: 1}: {1}}
	must(t, s.Commit(&Change{
		NextJob: &n, Jobs: map[pbs.ID]*pbs.Job{job.ID: job, {Seq: n - 3, Index: job.ID.Index}: nil},
		Payloads: map[int64]*backends.Payload{n + 2: nil}, Messages: []Message{{Box: Mail}, {Box: Mail}},
		Usage: Usage{Charged: book, Imported: map[string]fairshare.Book{fmt.Sprint(n % 2): book}},
	}))
	must(t, s.Trim(Mail, uint64(n)))
	must(t, s.SaveHost(Host{Name: fmt.Sprint(n)}))
}

func dump(t *testing.T, s *Store) (lines []string) {
	must(t, s.view(func(tx *bolt.Tx) error {
		return eachBucket(tx, func(name []byte, b *bolt.Bucket) error {
			if string(name) != metaBucket {
				lines = append(lines, fmt.Sprint(string(name), b.Sequence()))
			}
			for key, data := range records(b) {
				if string(key) != originKey {
					lines = append(lines, fmt.Sprintf("%x %x", key, checksum(nil, data[:len(data)-4])))
				}
			}
			return nil
		})
	}))
	return lines
}

func compacted(t *testing.T, s *Store) {
	t.Helper()
	_, err := s.compact(t.Context(), 4*batchBytes)
	must(t, err)
}

func originOf(t *testing.T, s *Store) string {
	origin, err := s.Origin()
	must(t, err)
	return origin
}

func TestCompactionKeepsWhatIsWrittenMeanwhile(t *testing.T) {
	s := afterABurst(t, filepath.Join(t.TempDir(), "db"))
	twin := afterABurst(t, filepath.Join(t.TempDir(), "db"))
	var count int64
	for range 3 {
		done := make(chan error, 1)
		go func() { _, err := s.compact(t.Context(), 4*batchBytes); done <- err }()
		// Where a sync costs nothing, a writer that never rests could keep ahead of the copy.
		for last := count + 100; len(done) == 0 && count < last; count++ {
			changeEverything(t, s, count)
			_, err := s.Payload(1)
			must(t, err)
		}
		must(t, <-done)
	}
	for n := range count {
		changeEverything(t, twin, n)
	}
	crashed := opened(t, saved(t, imageOf(t, s.path)))
	equal(t, "the records", dump(t, twin), dump(t, crashed))
	space, err := crashed.Space()
	must(t, err)
	equal(t, "whether it has shrunk", true, space.Total < leastWaste)
}

func TestCompactionKeepsTheOriginThatCopiesLose(t *testing.T) {
	dir, other := home.Dir(t.TempDir()), home.Dir(t.TempDir())
	must(t, os.MkdirAll(dir.Private(), 0o700))
	must(t, os.MkdirAll(other.Private(), 0o700))
	elsewhere := written(t)
	must(t, os.Symlink(elsewhere, dir.Database()))
	s := afterABurst(t, dir.Database())
	origin := originOf(t, s)

	// This backup is under way from before the compaction until the file has been replaced.
	from, to := io.Pipe()
	var working sync.WaitGroup
	defer working.Wait()
	defer from.Close()
	working.Go(func() { to.CloseWithError(s.Backup(to, dir, func() *os.File { return nil })) })
	var backup bytes.Buffer
	_, err := io.CopyN(&backup, from, 1)
	must(t, err)
	done := make(chan error, 1)
	working.Go(func() { _, err := s.compact(t.Context(), 4*batchBytes); done <- err })
	testbed.Eventually(t, "a smaller file", func() bool {
		info, err := os.Stat(elsewhere)
		return err == nil && info.Size() < leastWaste
	})
	changeEverything(t, s, 1)
	_, err = io.Copy(&backup, from)
	must(t, err)
	must(t, <-done)
	compacted(t, s)
	equal(t, "the origin", origin, originOf(t, s))

	_, err = Restore(&backup, other)
	must(t, err)
	for _, path := range []string{other.Database(), saved(t, imageOf(t, s.path))} {
		duplicate := opened(t, path)
		own := originOf(t, duplicate)
		equal(t, "whether a copy has the same origin", false, own == origin)
		compacted(t, duplicate)
		equal(t, "the copy's origin", own, originOf(t, duplicate))
	}
}

func TestCompactionThatIsCutShortLeavesNothing(t *testing.T) {
	path := written(t)
	must(t, os.WriteFile(path+copySuffix, []byte("left by a crash"), 0o600))
	s := afterABurst(t, path)
	want := dump(t, s)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for range 2 {
		files, _ := filepath.Glob(path + "*")
		equal(t, "the files", []string{path}, files)
		_, err := s.compact(stopped, batchBytes)
		equal(t, "whether it failed", true, err != nil)
	}
	equal(t, "the records", want, dump(t, s))
}

func TestCompactionRidesOutALackOfRoom(t *testing.T) {
	s := afterABurst(t, written(t))
	want := dump(t, s)
	_, err := s.compact(t.Context(), 1<<60)
	equal(t, "whether it asks for room", true, strings.Contains(fmt.Sprint(err), "MiB of room"))

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 3 * batchBytes, Max: limit.Max}))
	_, err = s.compact(t.Context(), batchBytes)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	equal(t, "whether it failed halfway", true, err != nil)
	equal(t, "whether the copy is left", false, isFile(s.path+copySuffix))

	compacted(t, s)
	equal(t, "the records", want, dump(t, s))
}
