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
	file, err := os.CreateTemp(filepath.Dir(h.opts.Path), filepath.Base(h.opts.Path)+copySuffix)
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // The next start removes what is left.
	if err := copyInto(ctx, db, file.Name(), yesterday); err != nil {
		return nil, errors.Join(h.explain(err), file.Close())
	}
	return file, nil
}

func copyInto(ctx context.Context, db *sql.DB, path, nextLog string) error {
	if _, err := db.ExecContext(ctx, "VACUUM INTO ?", path); err != nil {
		return err
	}
	copied, err := connect(path)
	if err != nil {
		return err
	}
	_, err = copied.ExecContext(ctx, "UPDATE progress SET next_log = coalesce(next_log, ?)", nextLog)
	return errors.Join(err, copied.Close())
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
