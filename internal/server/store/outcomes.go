package store

import (
	"maps"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// outcomeLifetime is how long a job that has left qstat can still be depended on.
const outcomeLifetime = 30 * 24 * time.Hour

// Outcome is what remains of a job that has left qstat.
type Outcome struct {
	Owner      string            `cbor:"1,keyasint"`
	Completed  int64             `cbor:"2,keyasint"`
	Counts     [5]int            `cbor:"3,keyasint"`
	ExitStatus *int              `cbor:"4,keyasint,omitempty"`
	Comment    string            `cbor:"5,keyasint,omitempty"`
	Notes      string            `cbor:"6,keyasint,omitempty"`
	Story      []HappeningRecord `cbor:"7,keyasint,omitempty"`
	UID        *uint32           `cbor:"8,keyasint,omitempty"`
}

// OutcomeOf returns what is kept of a job.
func OutcomeOf(job *pbs.Job) Outcome {
	o := Outcome{
		Owner: job.Owner, Completed: job.Completed, Counts: tallyCounts(job.Tally()), ExitStatus: job.ExitStatus,
		Comment: job.Comment, UID: job.UID, Story: storyRecords(job),
	}
	if job.Attempt != nil {
		o.Notes = job.Attempt.Notes
	}
	return o
}

// maxElementText bounds the comment, and the story, of an element's stored outcome. One request can give a long one to
// each of a great many elements.
const maxElementText = 512

func (o Outcome) abridged() Outcome {
	o.Comment = text.Shorten(o.Comment, maxElementText)
	size := 0
	for i, entry := range slices.Backward(o.Story) {
		size += len(entry.Text)
		if size > maxElementText {
			o.Story = o.Story[i:]
			break
		}
	}
	return o
}

// Tally returns what became of the job or the array's elements.
func (o Outcome) Tally() pbs.Tally { return countsTally(o.Counts) }

// Outcome returns the outcome of a job that has left qstat.
func (s *Store) Outcome(id pbs.ID) (o Outcome, found bool, err error) {
	found, err = s.get(outcomesBucket, idKey(id), &o)
	return o, found, err
}

// sortedIDs gives the order in which bbolt takes many new keys in linear time.
func sortedIDs[V any](byID map[pbs.ID]V) []pbs.ID {
	return slices.SortedFunc(maps.Keys(byID), pbs.ID.Compare)
}

// writeOutcomes also removes up to twice as many expired ones, so that pruning needs no schedule of its own.
func writeOutcomes(w writer, outcomes map[pbs.ID]Outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	b := w.table(outcomesBucket)
	oldest := time.Now().Add(-outcomeLifetime).Unix()
	isOld := func(key, data []byte) bool {
		var o Outcome
		return decode(key, data, &o) != nil || o.Completed < oldest
	}
	if err := removeExpired(b, 2*len(outcomes), isOld); err != nil {
		return err
	}
	for _, id := range sortedIDs(outcomes) {
		outcome := outcomes[id]
		if id.IsElement() {
			outcome = outcome.abridged()
		}
		if err := put(b, idKey(id), outcome); err != nil {
			return err
		}
	}
	return nil
}
