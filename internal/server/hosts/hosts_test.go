package hosts

import (
	"crypto/ed25519"
	"crypto/x509"
	"path/filepath"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestAnInvitationThatIsUsedDuringAJoinAdmitsOnlyTheFirstToFinish(t *testing.T) {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	testbed.Check(t, err)
	defer db.Close()
	r, err := Open(db, make([]byte, 32))
	testbed.Check(t, err)
	secret, err := r.Invite(api.Invite{Name: "c1", Role: api.NodeHost, Seconds: 600})
	testbed.Check(t, err)
	join := func(meanwhile func()) (*api.Membership, error) {
		key, _, err := ed25519.GenerateKey(nil)
		testbed.Check(t, err)
		return r.Join(secret, key, time.Hour, func(string, api.HostRole) error {
			meanwhile()
			return nil
		})
	}

	var first *api.Membership
	_, late := join(func() {
		first, err = join(func() {})
		testbed.Check(t, err)
	})
	if late == nil || pbs.AsError(late).Code != pbs.Unauthorized {
		t.Errorf("the later join ended with %v, want it refused", late)
	}
	certificate, err := x509.ParseCertificate(first.Certificate)
	testbed.Check(t, err)
	_, err = r.Identify(certificate)
	testbed.Check(t, err)
}
