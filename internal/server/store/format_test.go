package store

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
)

func openPacked(t *testing.T, name string) *Store {
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	packed, err := gzip.NewReader(file)
	must(t, err)
	image, err := io.ReadAll(packed)
	must(t, err)
	return opened(t, saved(t, image))
}

// The database in testdata must never be written anew: every later release has to read it as it is. Its job has a
// value in every field.
func TestFormat1StaysReadable(t *testing.T) {
	s := openPacked(t, "testdata/format1.db.gz")
	var job *pbs.Job
	c, next, err := s.Load(func(j *pbs.Job) { job = j })
	must(t, err)
	payload, payloadErr := s.Payload(8)
	identity, identityErr := s.Identity()
	outcome, _, outcomeErr := s.Outcome(job.ID)
	mails, mailErr := s.Messages(Mail, 0, 9)
	usage, usageErr := s.Usage()
	must(t, errors.Join(payloadErr, identityErr, outcomeErr, mailErr, usageErr))
	equal(t, "the next job", 9, next)
	equal(t, "the node's cores", 8, c.NativeNodes()[0].Cores)
	equal(t, "the script", "true\n", payload.Script)
	equal(t, "the identity", &Identity{Name: "head", Secret: []byte{0, 255}, JobPort: 7}, identity)
	equal(t, "the outcome", OutcomeOf(job), outcome)
	equal(t, "the mail", []Message{{Box: Mail, Number: 1, Time: 5, Text: "text", Command: []string{"sendmail"}}}, mails)
	sheet := fairshare.Sheet{Day: 3, Credentials: backends.Credentials{User: "u", Group: "g", Account: "a"}}
	equal(t, "the use", fairshare.Book{sheet: {1, 2}}, usage[fairshare.Own])

	must(t, s.file.View(func(tx *bolt.Tx) error {
		var stored, again map[int]any
		must(t, decode(idKey(job.ID), bucket(tx, jobsBucket).Get(idKey(job.ID)), &stored))
		data, err := codec.Marshal(newJobRecord(job))
		must(t, errors.Join(err, codec.Unmarshal(data, &again)))
		// The attempt's field 4 only repeats limits that are in the configuration.
		delete(stored[20].(map[any]any), uint64(4))
		equal(t, "the job's record, read and written again", stored, again)
		return nil
	}))
}

func TestUpgradeMarksTheCommentsThatExplainAHold(t *testing.T) {
	const restored = "Held after a restore: it may have run since the backup. If not, run qrls."
	job := func(seq, index int64, comment string, marked bool) *pbs.Job {
		return &pbs.Job{
			ID: pbs.ID{Seq: seq, Index: index}, Owner: "ann", CommentOnHold: marked,
			Settings: pbs.Settings{Name: "Held after all", Holds: pbs.UserHold, Comment: comment},
		}
	}
	want := []*pbs.Job{
		job(20, pbs.Plain, restored, true),
		job(21, pbs.Plain, "my own words", false),
		job(22, pbs.WholeArray, restored, true),
		job(22, 1, "Held after 3 failed starts", true),
		job(22, 2, "", false),
	}
	s := openPacked(t, "testdata/format1.db.gz")
	must(t, s.file.Update(func(tx *bolt.Tx) (err error) {
		for _, j := range want {
			row := newJobRecord(j)
			row.CommentOnHold = false
			err = errors.Join(err, put(writer{Tx: tx}.table(jobsBucket), idKey(j.ID), row))
		}
		return err
	}))
	must(t, s.Upgrade())
	var got []*pbs.Job
	_, _, err := s.Load(func(j *pbs.Job) { got = append(got, j) })
	must(t, err)
	equal(t, "the jobs after the one in testdata", want, got[1:])
}

// As for format 1. The job is both in a row with parts, and whole in the outbox of the history.
func TestFormat2StaysReadable(t *testing.T) {
	s := openPacked(t, "testdata/format2.db.gz")
	var job *pbs.Job
	c, next, err := s.Load(func(j *pbs.Job) { job = j })
	must(t, err)
	equal(t, "the next job", 9, next)
	equal(t, "the queues", 1, len(c.Queues))
	endings, err := s.Endings(0, 1<<20)
	must(t, err)
	ended, jobErr := DecodeJob(endings[0].Job)
	samples, samplesErr := DecodeSamples(endings[0].Samples)
	_, payload, recipeErr := DecodeRecipe(endings[0].Recipe)
	retired, retiredErr := s.IsRetired("head3/1")
	var receipt Receipt
	receiptsErr := s.Receipts(func(_ ReceiptKey, r Receipt) { receipt = r })
	must(t, errors.Join(jobErr, samplesErr, recipeErr, retiredErr, receiptsErr))
	equal(t, "the job", ended, job)
	equal(t, "the samples", []api.Sample{{Seconds: 1, Memory: 2, CPUSeconds: 3}}, samples)
	equal(t, "the script", "true\n", payload.Script)
	equal(t, "the loaded record", &Logged{Line: "line", Backend: "former"}, endings[1].Logged)
	equal(t, "whether the server is retired", true, retired)
	equal(t, "the receipt's job", "8.head", receipt.Job)

	var stored, again map[int]any
	data, err := codec.Marshal(newJobRecord(job))
	must(t, errors.Join(err, codec.Unmarshal(data, &again), decode(nil, endings[0].Job, &stored)))
	equal(t, "the job's record, read and written again", stored, again)
}
