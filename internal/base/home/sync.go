package home

import (
	"errors"
	"os"
)

// SyncFolder makes a folder's entries, such as that of a file which was renamed, outlast a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
