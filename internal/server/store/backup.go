package store

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/home"
)

// A backup is a gzipped tar archive: the manifest, the database, the history, and then plain files. Each is named by
// its path in the state folder.
const (
	backupVersion    = 2
	manifestName     = "pbsgate-backup.json"
	maxManifestBytes = 4 << 10
	// top gives paths within a state folder.
	top home.Dir = "."
)

// Manifest says what a backup is of.
type Manifest struct {
	Version int       `json:"version"`
	Server  string    `json:"server"`
	Taken   time.Time `json:"taken"`
	// HasHistory is what a reader of the archive has found.
	HasHistory bool `json:"-"`
}

func settingsFiles() []string { return []string{top.Layout(), top.ClientConfig()} }

// member is the start of a file that is only appended to or replaced whole.
type member struct {
	name string
	size int64
}

// Backup writes an archive of the database and of the files in dir that go with it, as they were at one moment.
// It calls history for a copy of that, or nil, after the moment: each ending is then in the outbox or in the copy.
func (s *Store) Backup(w io.Writer, dir home.Dir, history func() *os.File) error {
	identity, err := s.Identity()
	if err != nil {
		return err
	}
	manifest := Manifest{Version: backupVersion, Server: identity.Name, Taken: time.Now().Truncate(time.Second)}
	stamp, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	snapshot, logs, err := s.snapshot(dir)
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	a := archive{tar.NewWriter(packed), manifest.Taken}
	err = a.addBytes(manifestName, stamp)
	if err == nil {
		err = a.add(top.Database(), snapshot.Size(), func() error { _, err := snapshot.WriteTo(a); return err })
	}
	if err := errors.Join(err, snapshot.Rollback()); err != nil {
		return err
	}
	if err := a.addHistory(history()); err != nil {
		return err
	}
	if err := a.addFiles(dir, logs); err != nil {
		return err
	}
	return errors.Join(a.Close(), packed.Close())
}

// snapshot holds off writers while it measures the accounting files. No record can leave the outbox meanwhile, so each
// is in the snapshot's outbox or in the measured part of a file.
func (s *Store) snapshot(dir home.Dir) (*bolt.Tx, []member, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	entries, err := os.ReadDir(dir.Accounting())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	var logs []member
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			logs = append(logs, member{path.Join(top.Accounting(), entry.Name()), info.Size()})
		}
	}
	tx, err := s.beginReading()
	return tx, logs, err
}

type archive struct {
	*tar.Writer
	taken time.Time
}

func (a archive) add(name string, size int64, write func() error) error {
	if err := a.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: a.taken}); err != nil {
		return err
	}
	return write()
}

func (a archive) addBytes(name string, data []byte) error {
	return a.add(name, int64(len(data)), func() error { _, err := a.Write(data); return err })
}

func (a archive) addHistory(file *os.File) error {
	if file == nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return a.add(top.History(), info.Size(), func() error { _, err := io.Copy(a, file); return err })
}

func (a archive) addFiles(dir home.Dir, logs []member) error {
	for _, name := range settingsFiles() {
		data, err := os.ReadFile(filepath.Join(string(dir), name))
		if err == nil {
			err = a.addBytes(name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, log := range logs {
		file, err := os.Open(filepath.Join(string(dir), log.name))
		if err != nil {
			return err
		}
		err = a.add(log.name, log.size, func() error { _, err := io.CopyN(a, file, log.size); return err })
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// CheckBackup reads a whole archive and returns its manifest.
func CheckBackup(r io.Reader) (Manifest, error) {
	return readBackup(r, func(string, io.Reader) error { return nil })
}

// readBackup passes each file to take. They are known to be sound only if it returns no error.
func readBackup(r io.Reader, take func(name string, content io.Reader) error) (m Manifest, err error) {
	packed, err := gzip.NewReader(r)
	if err != nil {
		return m, fmt.Errorf("it is not a backup of pbsgate: %w", err)
	}
	files := tar.NewReader(packed)
	first, err := files.Next()
	if err != nil || first.Name != manifestName ||
		json.NewDecoder(io.LimitReader(files, maxManifestBytes)).Decode(&m) != nil ||
		m.Version < 1 {
		return m, errors.New("it is damaged, or not a backup of pbsgate: it has no manifest")
	}
	if m.Version > backupVersion {
		return m, fmt.Errorf("it has format %d, and this pbsgate reads up to %d; %w", m.Version, backupVersion,
			ErrNewer)
	}
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes last.
			_, err = io.Copy(io.Discard, packed)
			if err == nil {
				return m, nil
			}
		}
		if err != nil {
			return m, fmt.Errorf("it is damaged: %w", err)
		}
		if header.Typeflag != tar.TypeReg || !belongsInBackup(header.Name) {
			return m, fmt.Errorf("it holds %q, which no backup does", header.Name)
		}
		m.HasHistory = m.HasHistory || header.Name == top.History()
		if err := take(header.Name, files); err != nil {
			return m, fmt.Errorf("its %s cannot be unpacked: %w", header.Name, err)
		}
	}
}

func belongsInBackup(name string) bool {
	return name == top.Database() || name == top.History() || slices.Contains(settingsFiles(), name) ||
		(name == path.Clean(name) && path.Dir(name) == top.Accounting())
}
