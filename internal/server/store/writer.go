package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// verb says what an operation does. The numbers are part of the format of an entry.
type verb int

const (
	// putRecord and removeRecord keep the count of a bucket's records.
	putRecord    verb = 1
	removeRecord verb = 2
	// postMessage and removeMessage are for an outbox, whose sequence is the number of its latest message.
	postMessage   verb = 3
	removeMessage verb = 4
	// removeBucket removes the inner bucket that the key names.
	removeBucket verb = 5
)

// operation is one write, in bytes. It can be repeated on another server that knows nothing of what they mean.
type operation struct {
	_      struct{} `cbor:",toarray"`
	Verb   verb
	Bucket string
	// Inner names a bucket within the other, if any.
	Inner     string
	Key, Data []byte
}

// writer is a transaction in which all writes are operations.
type writer struct {
	*bolt.Tx
	// done gathers the operations of a rehearsal. It is nil otherwise.
	done *[]operation
}

// table is a bucket that a writer writes to. It is made by the first write.
type table struct {
	w           writer
	name, inner string
}

func (w writer) table(name string) table { return table{w: w, name: name} }

// find returns nil before the first write.
func (t table) find() *bolt.Bucket {
	b := bucket(t.w.Tx, t.name)
	if b == nil || t.inner == "" {
		return b
	}
	return b.Bucket([]byte(t.inner))
}

func (t table) open() (*bolt.Bucket, error) {
	if b := t.find(); b != nil {
		return b, nil
	}
	b, err := t.w.CreateBucketIfNotExists([]byte(t.name))
	if err != nil || t.inner == "" {
		return b, err
	}
	return b.CreateBucket([]byte(t.inner))
}

// Get returns a record as it is stored, or nil.
func (t table) Get(key []byte) []byte {
	if b := t.find(); b != nil {
		return b.Get(key)
	}
	return nil
}

func (t table) do(v verb, key, data []byte) error {
	op := operation{Verb: v, Bucket: t.name, Inner: t.inner, Key: key, Data: data}
	if t.w.done != nil {
		*t.w.done = append(*t.w.done, op)
	}
	return t.w.perform(op)
}

func put(t table, key []byte, record any) error {
	data, err := seal(key, record)
	if err != nil {
		return err
	}
	return t.do(putRecord, key, data)
}

func remove(t table, key []byte) error {
	if t.Get(key) == nil {
		return nil
	}
	return t.do(removeRecord, key, nil)
}

// post gives a message the next number of its outbox.
func post(box table, message any) error {
	b, err := box.open()
	if err != nil {
		return err
	}
	key := numberKey(b.Sequence() + 1)
	data, err := seal(key, message)
	if err != nil {
		return err
	}
	return box.do(postMessage, key, data)
}

func (w writer) perform(op operation) error {
	b, err := table{w, op.Bucket, op.Inner}.open()
	if err != nil {
		return err
	}
	b.FillPercent = fillOf(op.Bucket)
	switch op.Verb {
	case putRecord:
		if b.Get(op.Key) == nil {
			err = b.SetSequence(b.Sequence() + 1)
		}
		return errors.Join(err, b.Put(op.Key, op.Data))
	case removeRecord:
		if b.Get(op.Key) == nil {
			return nil
		}
		return errors.Join(b.SetSequence(b.Sequence()-1), b.Delete(op.Key))
	case postMessage:
		return errors.Join(b.SetSequence(binary.BigEndian.Uint64(op.Key)), b.Put(op.Key, op.Data))
	case removeMessage:
		return b.Delete(op.Key)
	case removeBucket:
		if err := b.DeleteBucket(op.Key); !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
		return nil
	}
	return fmt.Errorf("operation %d is unknown", op.Verb)
}

// fillOf says how full a page that splits is left. Where keys mostly rise, it needs room only for its records to grow.
func fillOf(name string) float64 {
	switch name {
	case jobsBucket:
		return 0.8
	case payloadsBucket, string(Accounting), string(Mail), string(History):
		return 1
	}
	return bolt.DefaultFillPercent
}
