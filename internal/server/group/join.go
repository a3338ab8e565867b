package group

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/replica"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Joined is what has come of [Join].
type Joined struct {
	Seat
	// Aside, if set, is where the folder's earlier state has been moved.
	Aside string
}

// Join gives the folder a seat in the group that gave the invitation. The server gets the state, and then a vote, only
// once it runs. Without an address to listen on, one is chosen.
func Join(ctx context.Context, dir home.Dir, invitation api.Remote, listen string) (*Joined, error) {
	if err := checkVacant(dir); err != nil {
		return nil, err
	}
	if err := dir.Create(); err != nil {
		return nil, err
	}
	release, err := daemon.Claim(dir.PIDFile())
	if err != nil {
		return nil, fmt.Errorf("%w; stop the server first", err)
	}
	defer release()
	name, _ := api.InvitedAs(invitation.Token)
	others := invitation.Addresses()
	address, err := chooseAddress(ctx, listen, name, others[0])
	if err != nil {
		return nil, err
	}
	machine, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	leader := client.Port{Remote: invitation}.Client()
	defer leader.Close()
	leader.Patience = time.Second
	applicant := &api.JoiningServer{Host: machine, Address: address, UID: uint32(os.Geteuid())}
	granted, err := leader.Join(ctx, api.Join{PublicKey: public, Server: applicant})
	if err != nil {
		return nil, err
	}
	joined := &Joined{
		Seat: Seat{
			Name: granted.Name, Address: address, Secret: granted.Secret, Seed: private.Seed(), Joined: true, Others: others,
		},
	}
	if joined.Aside, err = moveAside(dir); err != nil {
		return nil, err
	}
	return joined, joined.save(dir)
}

// checkVacant lets a former member's folder pass, since an invitation for it was made on purpose.
func checkVacant(dir home.Dir) error {
	switch {
	case dir.IsFront() || (home.Exists(dir.Database()) && !replica.Exists(dir)):
		return fmt.Errorf("%s is a server's own folder; set %s to another", dir, home.Variable)
	case home.Exists(dir.Membership()):
		return fmt.Errorf("%s belongs to a host that has joined as a node or a submit host; "+
			"stop its daemon and remove %s, or set %s to another folder", dir, dir.Membership(), home.Variable)
	}
	return nil
}

// moveAside keeps what a former member had, which may hold jobs that no other server has.
func moveAside(dir home.Dir) (aside string, err error) {
	if !replica.Exists(dir) {
		return "", nil
	}
	aside, err = os.MkdirTemp(dir.Private(), "former-"+time.Now().Format("20060102")+"-")
	if err != nil {
		return "", err
	}
	// The seat goes first and the log last, so that no part of the state can pass for a single server's.
	for _, path := range []string{
		dir.Seat(), dir.Database(), dir.Accounting(), dir.History(), dir.History() + "-wal", dir.History() + "-shm",
		store.ReplicaFolder(dir),
	} {
		if err := os.Rename(path, filepath.Join(aside, filepath.Base(path))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return aside, dir.Create()
}
