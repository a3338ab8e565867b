package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// Rename is the whole delivery in the usual case, where the hidden file is in the right folder and nothing is in its
// way. It reports whether it has done that.
func (p *Pump) Rename(f File) bool {
	return !f.Spooled && asOwner(p.User, func() error {
		to := target(p.Stream.To)
		if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) || f.name() != f.Path || folderOf(to) != folderOf(f.Path) {
			return fs.ErrExist
		}
		// A file system that refuses this leaves the file private, which is safe.
		_ = f.Handle.Chmod(0o666 &^ p.Stream.To.Umask)
		if err := os.Rename(f.Path, to); err != nil {
			return err
		}
		// The sink has seen any error that closing can give.
		_ = f.Close()
		return nil
	}) == nil
}

// Delivery describes the delivery of any other file, and rewinds its handle.
func (p *Pump) Delivery(f File) (jobenv.Delivery, error) {
	return account.Within(p.User, pathPatience, func() (jobenv.Delivery, error) {
		delivery := jobenv.Delivery{Destination: p.Stream.To, File: f.name(), Remake: f.HadFolder}
		if delivery.File != f.Path {
			// What has the file's first name now can only be a stale copy.
			_ = os.Remove(f.Path)
		}
		info, err := f.Handle.Stat()
		if err != nil {
			return delivery, err
		}
		delivery.Size = info.Size()
		_, err = f.Handle.Seek(0, io.SeekStart)
		return delivery, err
	})
}

// Tidy removes what a delivery has left of the file.
func (p *Pump) Tidy(f File, delivered jobenv.Delivery) {
	// Nothing is lost if it stays, and a spooled file goes with the run folder.
	_ = asOwner(p.User, func() error {
		err := f.Close()
		if path.Base(delivered.File) == p.Stream.Hidden() {
			err = os.Remove(delivered.File)
		}
		return err
	})
}

// Spool copies a hidden file that has lost its name to the spool, as far as there is room.
func (p *Pump) Spool(f File, size int64) (spooled File, lost int64) {
	spooled, err := p.openSpooled(f.HadFolder)
	if err != nil {
		return File{}, size
	}
	copied, _ := io.Copy(spooled.Handle, io.NewSectionReader(f.Handle, 0, p.Room.Take(size)))
	return spooled, size - copied
}
