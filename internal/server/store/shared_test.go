package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// allRecords returns every record, and every bucket's count.
func allRecords(t *testing.T, s *Store) map[string]string {
	all := map[string]string{}
	must(t, s.view(func(tx *bolt.Tx) error {
		return eachBucket(tx, func(name []byte, b *bolt.Bucket) error {
			all[string(name)] = string(numberKey(b.Sequence()))
			for key, data := range records(b) {
				all[string(name)+"/"+string(key)] = string(data)
			}
			return nil
		})
	}))
	return all
}

// sharing returns a shared store whose entries go to log, and are applied at once.
func sharing(t *testing.T, log *[]Entry) *Store {
	s := reopened(t)
	must(t, s.Share("instance", func(data []byte) error {
		*log = append(*log, Entry{Index: FirstPosition + 1 + uint64(len(*log)), Data: data})
		_, err := s.Apply(*log)
		return err
	}))
	return s
}

func changesOfEveryKind() []*Change {
	job := fullJob()
	return []*Change{
		{Identity: &Identity{Name: "head"}, Config: &config.Config{}, NextJob: new(int64(9))},
		{
			Jobs: map[pbs.ID]*pbs.Job{job.ID: job}, Payloads: map[int64]*backends.Payload{8: {Script: "true\n"}},
			Messages: []Message{{Box: Mail, Text: "one"}, {Box: Mail, Text: "two"}, {Box: Accounting, Text: "Q"}},
			Hosts:    []Host{{Name: "n1"}}, Invitations: map[string]*Invitation{"i": {ID: "i"}},
		},
		{
			Jobs: map[pbs.ID]*pbs.Job{job.ID: nil}, Payloads: map[int64]*backends.Payload{8: nil}, Mailed: 1,
			Outcomes: map[pbs.ID]Outcome{job.ID: OutcomeOf(job)}, Endings: []Ending{{Job: job}},
			Invitations: map[string]*Invitation{"i": nil}, Retired: []string{"b/1"},
		},
	}
}

func TestEntriesGiveEachCopyWhatACommitGivesASingleServer(t *testing.T) {
	var log []Entry
	leader, standby, single := sharing(t, &log), sharing(t, new([]Entry)), reopened(t, changesOfEveryKind()...)
	for _, change := range changesOfEveryKind() {
		must(t, leader.Commit(change))
	}
	touched, err := standby.Apply(log)
	must(t, err)
	equal(t, "what was touched", Touched{Config: true, Accounting: true, History: true}, touched)
	equal(t, "the standby", allRecords(t, leader), allRecords(t, standby))
	must(t, single.Share("instance", nil))
	must(t, single.update(func(_ *Store, tx *bolt.Tx) error { return setPosition(tx, log[len(log)-1].Index) }))
	equal(t, "the single server", allRecords(t, leader), allRecords(t, single))
}

func TestAnEntryAppliesOnlyToTheStateInWhichItWasRehearsed(t *testing.T) {
	var log []Entry
	leader, standby := sharing(t, &log), sharing(t, new([]Entry))
	overtaken, err := leader.rehearse(&Change{NextJob: new(int64(7))})
	must(t, err)
	must(t, errors.Join(leader.Commit(&Change{NextJob: new(int64(8))}), leader.Commit(&Change{NextJob: new(int64(9))})))
	if _, err := standby.Apply(log[1:]); !errors.Is(err, ErrUnusableEntry) {
		t.Errorf("an entry after a gap: got %v", err)
	}
	_, err = standby.Apply(append(log, Entry{Index: 9, Data: overtaken}))
	must(t, err)
	equal(t, "the standby", allRecords(t, leader), allRecords(t, standby))
}

func TestAnInstallThatIsCutShortIsFinishedAtTheNextStart(t *testing.T) {
	leader, from := sharing(t, new([]Entry)), home.Dir(t.TempDir())
	must(t, leader.Commit(changesOfEveryKind()[0]))
	write := func(dir home.Dir, files map[string]string) {
		must(t, errors.Join(dir.Create(), os.MkdirAll(dir.Accounting(), 0o700), os.MkdirAll(ReplicaFolder(dir), 0o700)))
		for name, text := range files {
			must(t, os.WriteFile(filepath.Join(dir.Accounting(), name), []byte(text), 0o600))
		}
	}
	write(from, map[string]string{"20240102": "leader's 2", "20240103": "leader's 3"})
	var backup bytes.Buffer
	must(t, leader.Backup(&backup, from, func() *os.File { return nil }))

	moves := []string{top.Accounting() + "/20240102", top.Accounting() + "/20240103", top.Database()}
	for done := range len(moves) + 1 {
		dir := home.Dir(t.TempDir())
		write(dir, map[string]string{"20240101": "own 1", "20240103": "own 3", "20240104": "own 4"})
		arrival, err := Receive(bytes.NewReader(backup.Bytes()), dir)
		must(t, err)
		stage := string(installingFolder(dir))
		must(t, os.Rename(string(arrival.stage), stage))
		for _, name := range moves[:done] {
			must(t, os.RemoveAll(filepath.Join(dir.Accounting(), "20240104")))
			must(t, os.Rename(filepath.Join(stage, name), filepath.Join(string(dir), name)))
		}
		s, err := OpenShared(dir, nil)
		must(t, err)
		equal(t, "the database", allRecords(t, leader), allRecords(t, s))
		must(t, s.Close())
		var logs []string
		files, _ := filepath.Glob(filepath.Join(dir.Accounting(), "*"))
		for _, file := range files {
			logs = append(logs, string(imageOf(t, file)))
		}
		equal(t, "the logs", []string{"own 1", "leader's 2", "leader's 3"}, logs)
	}
}
