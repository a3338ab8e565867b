package store

import (
	"encoding/binary"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Ending tells the history of the end of a job, or of a run after which the job has not ended.
type Ending struct {
	Job *pbs.Job
	// Samples are those of the run.
	Samples []api.Sample
	// Resubmit, if set, is the array with all of its settings. They are passed on with its script and variables.
	Resubmit *pbs.Job
	// Unlist says only that qstat is no longer to find the job, of which Job has just the id.
	Unlist bool
	// Logged, if set, stands in place of all the rest.
	Logged *Logged
}

// Logged is an end record from a site's earlier accounting logs, which a manager has loaded into the leader's history.
type Logged struct {
	Line    string `cbor:"1,keyasint"`
	Backend string `cbor:"2,keyasint"`
}

// PostedEnding is an [Ending] in the box [History]. The history stores its encoded parts as they are.
type PostedEnding struct {
	Number uint64 `cbor:"-"`
	// Job is for [DecodeJob], Samples for [DecodeSamples], and Recipe for [DecodeRecipe].
	Job     []byte  `cbor:"1,keyasint"`
	Samples []byte  `cbor:"2,keyasint,omitempty"`
	Recipe  []byte  `cbor:"3,keyasint,omitempty"`
	Unlist  bool    `cbor:"4,keyasint,omitempty"`
	Logged  *Logged `cbor:"5,keyasint,omitempty"`
}

type recipeRecord struct {
	Job     []byte        `cbor:"1,keyasint"`
	Payload payloadRecord `cbor:"2,keyasint"`
}

type sampleRecord struct {
	_          struct{} `cbor:",toarray"`
	Seconds    int64
	Memory     int64
	CPUSeconds float64
}

// EncodeJob returns a job's whole record, with its checksum.
func EncodeJob(job *pbs.Job) ([]byte, error) { return seal(nil, newJobRecord(job)) }

// DecodeJob reads what [EncodeJob] wrote, in this release or an earlier one.
func DecodeJob(data []byte) (*pbs.Job, error) { return new(jobRecord).decodeJob(nil, data) }

// DecodeSamples reads [PostedEnding.Samples].
func DecodeSamples(data []byte) ([]api.Sample, error) {
	if len(data) == 0 {
		return nil, nil
	}
	var records []sampleRecord
	err := codec.Unmarshal(data, &records)
	return each(records, func(r sampleRecord) api.Sample {
		return api.Sample{Seconds: r.Seconds, Memory: r.Memory, CPUSeconds: r.CPUSeconds}
	}), err
}

// DecodeRecipe reads [PostedEnding.Recipe].
func DecodeRecipe(data []byte) (*pbs.Job, backends.Payload, error) {
	var record recipeRecord
	if err := decode(nil, data, &record); err != nil {
		return nil, backends.Payload{}, err
	}
	job, err := DecodeJob(record.Job)
	return job, backends.Payload(record.Payload), err
}

// writeEndings comes before the jobs of its change are written, since that may remove their payloads.
func writeEndings(w writer, c *Change) error {
	for _, e := range c.Endings {
		posted, err := e.encode(w.Tx, c)
		if err != nil {
			return err
		}
		if err := post(w.table(string(History)), posted); err != nil {
			return err
		}
	}
	return nil
}

func (e Ending) encode(tx *bolt.Tx, c *Change) (posted PostedEnding, err error) {
	if e.Logged != nil {
		return PostedEnding{Logged: e.Logged}, nil
	}
	posted.Unlist = e.Unlist
	posted.Job, err = EncodeJob(e.Job)
	if err == nil && len(e.Samples) > 0 {
		posted.Samples, err = codec.Marshal(each(e.Samples, func(s api.Sample) sampleRecord {
			return sampleRecord{Seconds: s.Seconds, Memory: s.Memory, CPUSeconds: s.CPUSeconds}
		}))
	}
	if err == nil && e.Resubmit != nil {
		posted.Recipe, err = encodeRecipe(tx, c, e.Resubmit)
	}
	return posted, err
}

// encodeRecipe returns nothing for an array whose script cannot be read, which must still be able to end.
func encodeRecipe(tx *bolt.Tx, c *Change, array *pbs.Job) (_ []byte, err error) {
	var record recipeRecord
	if payload := c.Payloads[array.ID.Seq]; payload != nil {
		record.Payload = payloadRecord(*payload)
	} else if readPayload(tx, array.ID.Seq, &record.Payload) != nil {
		return nil, nil //nolint:nilerr // See above.
	}
	record.Job, err = EncodeJob(array)
	if err != nil {
		return nil, err
	}
	return seal(nil, record)
}

// Endings returns the endings that follow the one numbered after, oldest first, until they have about maxBytes.
func (s *Store) Endings(after uint64, maxBytes int) (endings []PostedEnding, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		b := bucket(tx, string(History))
		if b == nil {
			return nil
		}
		cursor := b.Cursor()
		for key, data := cursor.Seek(numberKey(after + 1)); key != nil && maxBytes > 0; key, data = cursor.Next() {
			e := PostedEnding{Number: binary.BigEndian.Uint64(key)}
			if err := decode(key, data, &e); err != nil {
				return err
			}
			endings = append(endings, e)
			maxBytes -= len(data)
		}
		return nil
	})
	return endings, err
}
