package store

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
)

// The log of several servers is a bbolt file too, and is guarded against damage as the database is.

// Seal encodes a record, with a checksum of it and its key.
func Seal(key []byte, record any) ([]byte, error) { return seal(key, record) }

// Unseal reads what [Seal] wrote.
func Unseal(key, data []byte, record any) error { return decode(key, data, record) }

// DropPages takes a file's pages out of the process's memory, until they are used again.
func DropPages(tx *bolt.Tx) { dropPages(tx) }

// InspectFile calls read for a bbolt file that it does not write to. Damage comes back as an error.
func InspectFile(path string, read func(*bolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty")
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size())
		}
		if err := checkHeaders(path, db.Info().PageSize); err != nil {
			return err
		}
		return read(tx)
	})
}
