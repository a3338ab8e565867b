package history

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
)

// copySuffix and some random digits follow the file's name in that of a copy.
const copySuffix = ".copy-"

// Copy returns a whole copy of the file, which has no name and is gone once it is closed. A server that starts on the
// copy adds the jobs that its accounting logs have from yesterday on.
func (h *History) Copy(ctx context.Context) (*os.File, error) {
	yesterday := accounting.FileName(h.opts.Now().AddDate(0, 0, -1))
	db, err := h.open()
	if err != nil {
		return nil, h.explain(err)
	}
	file, err := copyOf(ctx, db, h.opts.Path, yesterday)
	return file, h.explain(err)
}

// CopyFile is [History.Copy] for another server, which gets the outbox too. It returns nil if there is no file.
func CopyFile(ctx context.Context, path string) (*os.File, error) {
	if !exists(path) {
		return nil, nil
	}
	db, err := connect(path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return copyOf(ctx, db, path, "")
}

func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// copyOf makes the copy load the accounting logs from nextLog on, unless that is empty.
func copyOf(ctx context.Context, db *sql.DB, path, nextLog string) (*os.File, error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+copySuffix)
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // The next start removes what is left.
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", file.Name())
	if err == nil && nextLog != "" {
		err = execute(ctx, file.Name(), "UPDATE progress SET next_log = coalesce(next_log, ?)", nextLog)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Refill makes the history at path, if there is one, add what it lacks from the accounting logs when it next runs.
func Refill(ctx context.Context, path string) error {
	if !exists(path) {
		return nil
	}
	return execute(ctx, path, "UPDATE progress SET next_log = ?", "")
}

func execute(ctx context.Context, path, statement, value string) error {
	db, err := connect(path)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement, value)
	return errors.Join(err, db.Close())
}

// removeCopies removes those of a server that was killed during a backup.
func (h *History) removeCopies() {
	folder, name := filepath.Split(h.opts.Path)
	entries, _ := os.ReadDir(folder) // Without the folder there are none.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+copySuffix) {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // It only takes room.
		}
	}
}
