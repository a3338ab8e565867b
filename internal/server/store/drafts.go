package store

import (
	"bytes"
	"encoding/binary"
	"errors"

	bolt "go.etcd.io/bbolt"
)

const draftsBucket = "drafts"

// Draft is a submission whose script is on its way, and may be whole already. It is written in parts, of which all but
// the first have only more of the script.
type Draft struct {
	Seq  int64  `cbor:"1,keyasint"`
	Part uint32 `cbor:"2,keyasint,omitempty"`

	Submitter   Submitter      `cbor:"3,keyasint,omitzero"`
	Settings    []DraftSetting `cbor:"4,keyasint,omitempty"`
	Environment []string       `cbor:"5,keyasint,omitempty"`
	Script      []byte         `cbor:"6,keyasint,omitempty"`
}

// Submitter is who sent a [Draft], as the server knew them then.
type Submitter struct {
	Name    string `cbor:"1,keyasint"`
	UID     uint32 `cbor:"2,keyasint"`
	Host    string `cbor:"3,keyasint"`
	IsOwner bool   `cbor:"4,keyasint,omitempty"`
	ByToken bool   `cbor:"5,keyasint,omitempty"`
	OnNode  bool   `cbor:"6,keyasint,omitempty"`
}

// DraftSetting is an attribute as it was asked for.
type DraftSetting struct {
	Name  string `cbor:"1,keyasint"`
	Value string `cbor:"2,keyasint"`
}

// Drafts returns each draft with its parts joined.
func (s *Store) Drafts() (drafts []Draft, err error) {
	defer s.guard(&err)()
	err = s.view(func(tx *bolt.Tx) error {
		b := bucket(tx, draftsBucket)
		if b == nil {
			return nil
		}
		for key, data := range records(b) {
			var part Draft
			if err := decode(key, data, &part); err != nil {
				return s.damaged(err)
			}
			if last := len(drafts) - 1; last >= 0 && drafts[last].Seq == part.Seq {
				drafts[last].Script = append(drafts[last].Script, part.Script...)
			} else {
				drafts = append(drafts, part)
			}
		}
		return nil
	})
	return drafts, err
}

func writeDrafts(w writer, c *Change) (err error) {
	drafts := w.table(draftsBucket)
	for _, seq := range c.EndedDrafts {
		err = errors.Join(err, removeDraft(drafts, seq))
	}
	for _, part := range c.Drafts {
		key := binary.BigEndian.AppendUint32(numberKey(uint64(part.Seq)), part.Part)
		err = errors.Join(err, put(drafts, key, part))
	}
	return err
}

func removeDraft(drafts table, seq int64) error {
	b, prefix := drafts.find(), numberKey(uint64(seq))
	if b == nil {
		return nil
	}
	var keys [][]byte
	cursor := b.Cursor()
	for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	for _, key := range keys {
		if err := remove(drafts, key); err != nil {
			return err
		}
	}
	return nil
}
