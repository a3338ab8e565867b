package client

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

const serversVersion = 1

// serversFile is the content of [home.Dir.Servers].
type serversFile struct {
	Version int `json:"version"`
	api.Leadership
}

// NoteServers tells the commands that use dir's socket who leads. For a single server it removes the note.
func NoteServers(dir home.Dir, l api.Leadership) error {
	if !l.Several() {
		if err := os.Remove(dir.Servers()); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.Marshal(serversFile{Version: serversVersion, Leadership: l})
	if err != nil {
		return err
	}
	return dir.NoteServers(string(data) + "\n")
}

// KnownServers returns what [NoteServers] last wrote. The note only speeds commands on their way, so one that is
// missing, damaged or of a newer format reads as a single server's.
func KnownServers(dir home.Dir) api.Leadership {
	var file serversFile
	data, err := os.ReadFile(dir.Servers())
	if err != nil || json.Unmarshal(data, &file) != nil || file.Version > serversVersion {
		return api.Leadership{}
	}
	return file.Leadership
}

// laterServers returns the addresses that a job can learn of, besides those that it began with.
func laterServers(dir home.Dir) []string {
	addresses := KnownServers(dir).Addresses
	// Unlike the node file, a script has no cause to point this one elsewhere.
	if inFolder := os.Getenv("PBS_GPUFILE"); inFolder != "" {
		text, _ := os.ReadFile(filepath.Join(filepath.Dir(inFolder), api.JobServersFile))
		addresses = union(addresses, api.ParseJobServers(string(text)))
	}
	return addresses
}
