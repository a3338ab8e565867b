package group

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/replica"
)

const seatVersion = 1

// Seat is what one server of several keeps beside its copy of the state, and needs before it has that.
type Seat struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Address is where this server listens, whatever the attribute listen says.
	Address string `json:"address"`
	Secret  []byte `json:"secret"`
	// Seed is that of its key as a joined host.
	Seed []byte `json:"key_seed"`
	// Joined is set for all but the server with which the group began.
	Joined bool `json:"joined,omitempty"`
	// Others are the addresses of the other servers, as it last knew them.
	Others []string `json:"others,omitempty"`
	// Removed is set once it has learnt that it is no longer one of them.
	Removed bool `json:"removed,omitempty"`
}

// LoadSeat returns nil for the folder of a single server, or of none.
func LoadSeat(dir home.Dir) (*Seat, error) {
	if home.Exists(dir.Database()) && !replica.Exists(dir) {
		// A seat here is left from before a restore, or from a founding that failed.
		return nil, nil
	}
	data, err := os.ReadFile(dir.Seat())
	if errors.Is(err, fs.ErrNotExist) && !replica.Exists(dir) {
		return nil, nil
	}
	var seat Seat
	if err == nil {
		err = json.Unmarshal(data, &seat)
	}
	switch {
	case seat.Version > seatVersion:
		return nil, fmt.Errorf("%s has format %d, and this pbsgate reads up to %d; run the newer pbsgate that wrote it",
			dir.Seat(), seat.Version, seatVersion)
	case err == nil && (len(seat.Seed) != ed25519.SeedSize || len(seat.Secret) == 0):
		err = errors.New("a key is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read (%w); move %s away, and join this server again", dir.Seat(), err,
			dir.Private())
	}
	return &seat, nil
}

func (s Seat) save(dir home.Dir) error {
	s.Version = seatVersion
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return home.ReplaceFile(dir.Seat(), data, 0o600)
}
