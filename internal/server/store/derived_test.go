package store

import (
	"fmt"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// sweepJob is one of many that wait, each with its own name, folder, script, resources and parent.
func sweepJob(seq int64) (*pbs.Job, *backends.Payload) {
	name, folder := fmt.Sprintf("run%d.pbs", seq), fmt.Sprint("/home/alice/sweep/", seq)
	at := translate.Position{File: name, Line: 2, Column: 9}
	memory := translate.Resource{Name: "mem", Value: fmt.Sprint(seq+1, "mb"), Position: at}
	job := &pbs.Job{
		ID: pbs.ID{Seq: seq, Index: pbs.Plain}, Owner: "alice", UID: new(uint32(1000)), SubmitHost: "head", Queue: "batch",
		SubmitKey: fmt.Sprint(seq, "key"), Cookie: fmt.Sprint(seq, "cookie"), Tries: seq,
		Created: 1000 + seq, Modified: 2000 + 2*seq, Enqueued: 3000 + 3*seq, Eligible: 4000 + 4*seq, Expires: 5 * seq,
		Order: pbs.Place{Since: 6 * seq, Rank: 7 * seq},
		Settings: pbs.Settings{
			Name: name, WorkDir: folder, Priority: seq + 1, Resources: pbs.Resources{{Resource: memory}},
			OutputPath: fmt.Sprintf("head:%s/%s.o%d", folder, name, seq), ErrorPath: "head:/scratch/" + name,
		},
		Findings: []translate.Finding{{Position: at, Reason: "stored only"}},
		Story:    []pbs.Happening{{Time: 8 * seq, Text: fmt.Sprint("Altered ", seq)}},
		Depends:  pbs.Depends{After: []pbs.Dependency{{Job: pbs.ID{Seq: 9 * seq, Index: seq}}}},
		Attempt: &pbs.Attempt{Backend: backends.Native, Status: backends.Status{
			Key: backends.Key{Job: seq, Index: pbs.Plain, Try: 10 * seq}, Phase: backends.Waiting,
		}},
	}
	if seq%3 == 0 {
		job.ErrorPath = job.OutputPath
	}
	var script strings.Builder
	for step := range 100 {
		fmt.Fprintln(&script, "step", step*step*step)
	}
	return job, &backends.Payload{Script: script.String() + "echo " + name, Environment: []string{"FOLDER=" + folder}}
}

func sweepOf(jobs int64) *Change {
	c := &Change{Jobs: map[pbs.ID]*pbs.Job{}, Payloads: map[int64]*backends.Payload{}}
	for seq := range jobs {
		job, payload := sweepJob(seq)
		c.Jobs[job.ID], c.Payloads[seq] = job, payload
	}
	return c
}

// checkSweep wants the jobs from first to just before end.
func checkSweep(t *testing.T, s *Store, first, end int64) {
	t.Helper()
	next := first
	_, _, err := s.Load(func(got *pbs.Job) {
		job, payload := sweepJob(next)
		stored, err := s.Payload(next)
		must(t, err)
		equal(t, "the job", job, got)
		equal(t, "its payload", *payload, stored)
		next++
	})
	must(t, err)
	equal(t, "the number after the last job's", end, next)
}

func bytesIn(t *testing.T, s *Store, buckets ...string) (size int) {
	must(t, s.view(func(tx *bolt.Tx) error {
		for _, name := range buckets {
			for _, data := range records(bucket(tx, name)) {
				size += len(data)
			}
		}
		return nil
	}))
	return size
}

func TestLikeJobsAreStoredByTheirDifferences(t *testing.T) {
	const jobs = 200
	s := reopened(t, sweepOf(jobs))
	checkSweep(t, s, 0, jobs)
	if each := bytesIn(t, s, jobsBucket, payloadsBucket, partsBucket) / jobs; each > 300 {
		t.Errorf("a job and its script of a kilobyte take %d bytes", each)
	}
}

func TestWhatJobsAreDerivedFromGoesWithTheLastOfThem(t *testing.T) {
	s := reopened(t, sweepOf(5))
	for seq := range int64(5) {
		checkSweep(t, s, seq, 5)
		must(t, s.Commit(&Change{
			Jobs: map[pbs.ID]*pbs.Job{{Seq: seq, Index: pbs.Plain}: nil}, Payloads: map[int64]*backends.Payload{seq: nil},
		}))
	}
	equal(t, "the bytes left", 0, bytesIn(t, s, jobsBucket, payloadsBucket, partsBucket, partUsesBucket))
}

// The database in testdata must never be written anew: every later release has to read it as it is.
func TestStoredDifferencesStayReadable(t *testing.T) {
	checkSweep(t, openPacked(t, "testdata/differences2.db.gz"), 0, 12)
}
