package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

var must = testbed.Check

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	testbed.Equal(t, what, want, got)
}

// fill gives every field a value of its own, so that a field which the records lack, or swap, fails a comparison.
func fill(v reflect.Value, count *int) {
	*count++
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(int64(*count), 7)))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), count)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), count)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), count)
	case v.Kind() == reflect.String:
		v.SetString("\xff" + strconv.Itoa(*count))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanUint():
		v.SetUint(uint64(*count))
	case v.CanFloat():
		v.SetFloat(float64(*count) + 0.25)
	default:
		v.SetInt(int64(*count))
	}
}

func filled[T any]() *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem(), new(0))
	return value
}

func fullJob() *pbs.Job {
	j := filled[pbs.Job]()
	j.Join, j.Keep, j.Umask, j.MailPoints, j.Dialect, j.Holds = "oe", "e", "027", "abe", pbs.ProDialect, "su"
	j.Extras.StageIn, j.Extras.StageOut, j.Extras.Remove = "a@h:b", "c@h:d", "o"
	// These two exist only while a request is being applied.
	j.Depends.Before, j.Depends.Cleared = nil, nil
	// A finding is stored with its whole reason, and without the parts of it.
	j.Findings[0].Why, j.Findings[0].Fix = "", ""
	// The memory in use is measured anew after a restart.
	j.Attempt.InUse = 0
	j.Attempt.Key.Job, j.Attempt.Key.Index = j.ID.Seq, j.ID.Index
	return j
}

// written returns the path of a closed database that holds the changes.
func written(t *testing.T, changes ...*Change) string {
	path := filepath.Join(t.TempDir(), "db")
	s, err := Open(path)
	must(t, err)
	for _, change := range changes {
		must(t, s.Commit(change))
	}
	must(t, s.Close())
	return path
}

func reopened(t *testing.T, changes ...*Change) *Store { return opened(t, written(t, changes...)) }

func imageOf(t *testing.T, path string) []byte {
	image, err := os.ReadFile(path)
	must(t, err)
	return image
}

// saved returns the path of a new file that holds the image.
func saved(t *testing.T, image []byte) string {
	path := filepath.Join(t.TempDir(), "db")
	must(t, os.WriteFile(path, image, 0o600))
	return path
}

func opened(t *testing.T, path string) *Store {
	s, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestEveryFieldSurvivesARestart(t *testing.T) {
	job, payload := fullJob(), filled[backends.Payload]()
	// A ticket is issued for each attempt.
	payload.Ticket = ""
	// The history marks the jobs that it returns.
	job.FromHistory = false
	identity := &Identity{Name: "head", Secret: []byte{0, 255}, JobPort: 7}
	job.Completed = time.Now().Unix()
	s := reopened(t, &Change{
		Identity: identity, NextJob: new(int64(9)), Jobs: map[pbs.ID]*pbs.Job{job.ID: job},
		Payloads: map[int64]*backends.Payload{8: payload}, Outcomes: map[pbs.ID]Outcome{job.ID: OutcomeOf(job)},
	})
	var jobs []*pbs.Job
	_, next, loadErr := s.Load(func(j *pbs.Job) { jobs = append(jobs, j) })
	gotPayload, payloadErr := s.Payload(8)
	gotIdentity, identityErr := s.Identity()
	outcome, _, outcomeErr := s.Outcome(job.ID)
	must(t, errors.Join(loadErr, payloadErr, identityErr, outcomeErr))
	equal(t, "jobs", []*pbs.Job{job}, jobs)
	equal(t, "next job", 9, next)
	equal(t, "payload", *payload, gotPayload)
	equal(t, "identity", identity, gotIdentity)
	equal(t, "outcome", OutcomeOf(job), outcome)
}

func TestOldOutcomesMakeWayForNewOnes(t *testing.T) {
	ended := func(seq int64, at time.Time) *Change {
		return &Change{Outcomes: map[pbs.ID]Outcome{{Seq: seq}: {Completed: at.Unix()}}}
	}
	s := reopened(t, ended(0, time.Now().Add(-2*outcomeLifetime)), ended(1, time.Now()), ended(2, time.Now()))
	for seq, want := range []bool{false, true, true} {
		_, found, err := s.Outcome(pbs.ID{Seq: int64(seq)})
		must(t, err)
		equal(t, "whether outcome "+strconv.Itoa(seq)+" is kept", want, found)
	}
}

func TestUnreadableDatabaseIsRefusedAndLeftAlone(t *testing.T) {
	edit := func(change func(*bolt.Tx) error) string {
		path := written(t)
		db, err := bolt.Open(path, 0o600, nil)
		must(t, err)
		must(t, errors.Join(db.Update(change), db.Close()))
		return path
	}
	overwrite := func(name, key, value string) string {
		return edit(func(tx *bolt.Tx) error { return bucket(tx, name).Put([]byte(key), []byte(value)) })
	}
	for name, tt := range map[string]struct{ path, want string }{
		"newer":            {overwrite(metaBucket, versionKey, "99"), "has format 99"},
		"bad job":          {overwrite(jobsBucket, "k", "\xff"), "is damaged"},
		"bad identity":     {overwrite(metaBucket, identityKey, "\xff"), "is damaged"},
		"missing bucket":   {edit(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(payloadsBucket)) }), "is damaged"},
		"another database": {edit(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(metaBucket)) }), "is damaged"},
		"not a database":   {saved(t, bytes.Repeat([]byte("text"), 9999)), "is damaged"},
	} {
		before := imageOf(t, tt.path)
		if err := readAll(tt.path); err == nil || !strings.Contains(err.Error(), tt.path+" "+tt.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, tt.want)
		}
		equal(t, name+": whether the file is as it was", true, bytes.Equal(before, imageOf(t, tt.path)))
	}
}

func readAll(path string) error {
	s, err := Open(path)
	if err != nil {
		return err
	}
	_, identityErr := s.Identity()
	_, _, loadErr := s.Load(func(*pbs.Job) {})
	return errors.Join(identityErr, loadErr, s.Close())
}
