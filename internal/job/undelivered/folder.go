// Package undelivered keeps the output that jobs could not deliver, tries again, and lets it expire. Each node has a
// [Store], and the server has one for the jobs on Slurm. All work in a user's paths is done as that user.
package undelivered

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	// Version is the format of a record that this build writes. It refuses a newer one.
	Version = 1
	// Lifetime is how long output is kept.
	Lifetime     = 30 * 24 * time.Hour
	recordSuffix = ".record"
	// passable lets an owner read a file whose name they know.
	passable = 0o711
)

// Item is the record of one kept stream. A field's number never changes meaning.
type Item struct {
	Version int    `cbor:"1,keyasint"`
	Job     string `cbor:"2,keyasint"`
	Owner   string `cbor:"3,keyasint"`
	UID     uint32 `cbor:"4,keyasint"`
	Group   string `cbor:"5,keyasint"`
	// Stream is "stdout" or "stderr".
	Stream string             `cbor:"6,keyasint"`
	To     jobenv.Destination `cbor:"7,keyasint"`
	// File has the bytes. Spooled is set if it is in the [Folder]; otherwise it is in a folder of the owner's.
	File    string `cbor:"8,keyasint"`
	Spooled bool   `cbor:"9,keyasint,omitempty"`
	Size    int64  `cbor:"10,keyasint"`
	// Started is when the job began, and Kept when its delivery failed.
	Started time.Time `cbor:"11,keyasint"`
	Kept    time.Time `cbor:"12,keyasint"`
	// Shelved is set if no delivery must be tried, as when the job may be running elsewhere.
	Shelved bool `cbor:"13,keyasint,omitempty"`
}

// Name tells the item from all others of its owner's.
func (i Item) Name() string { return i.To.Unique }

// Expires returns when the item is removed.
func (i Item) Expires() time.Time { return i.Kept.Add(Lifetime) }

// Folder has a folder for each uid, with the records and the spooled files. Only the daemon's user can change it.
type Folder string

func (f Folder) of(uid uint32) string { return filepath.Join(string(f), fmt.Sprint(uid)) }

func (f Folder) record(item Item) string {
	return filepath.Join(f.of(item.UID), item.Name()+recordSuffix)
}

// Put records an item, and gives a spooled one's file a name in the folder. If there is no room for the record, the
// file is kept all the same, and the item that it returns with the error says where. One without a File is lost.
func (f Folder) Put(item Item) (Item, error) {
	item.Version, item.Kept = Version, time.Now()
	err := f.makeFolderOf(item.UID)
	if item.Spooled {
		kept := filepath.Join(f.of(item.UID), item.Name())
		if err != nil {
			kept = filepath.Join(string(f), item.Name())
		}
		if err := os.Link(item.File, kept); err != nil && !errors.Is(err, os.ErrExist) {
			return Item{}, err
		}
		item.File = kept
		err = errors.Join(err, syncFile(kept))
	}
	if err != nil {
		return item, err
	}
	return item, f.write(item)
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (f Folder) makeFolderOf(uid uint32) error {
	return errors.Join(os.MkdirAll(f.of(uid), passable), os.Chmod(f.of(uid), passable))
}

func (f Folder) write(item Item) error {
	content, err := codec.Marshal(item)
	if err != nil {
		return err
	}
	if err := home.ReplaceFile(f.record(item), content, 0o600); err != nil {
		return err
	}
	// The owner's folder may be new too.
	return home.SyncFolder(string(f))
}

// WriteDraft notes an item that may have to be kept. Unlike a record, it is not synced.
func WriteDraft(path string, item Item) error {
	item.Version = Version
	content, err := codec.Marshal(item)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// ReadItem reads a record or a draft.
func ReadItem(path string) (Item, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Item{}, err
	}
	var item Item
	err = codec.Unmarshal(content, &item)
	switch {
	case item.Version > Version:
		return Item{}, fmt.Errorf("%s has format %d, and this pbsgate reads up to %d; run the newer pbsgate that wrote it",
			path, item.Version, Version)
	case err != nil:
		return Item{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return item, nil
}
