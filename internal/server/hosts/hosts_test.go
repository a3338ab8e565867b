package hosts

import (
	"crypto/ed25519"
	"crypto/x509"
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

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
	invitation, err := r.Invite(api.Invite{Name: "c1", Role: api.NodeHost, Seconds: 600})
	testbed.Check(t, err)
	join := func(meanwhile func()) (*api.Membership, error) {
		key, _, err := ed25519.GenerateKey(nil)
		testbed.Check(t, err)
		return r.Join(Applicant{Secret: invitation.Token, Name: "c1", Key: key}, time.Hour, func() error {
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

func TestAfterARestartAHostHasTimeToReturnAndADeadLinkKeepsNobodyOut(t *testing.T) {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	testbed.Check(t, err)
	defer db.Close()
	r, err := Open(db, make([]byte, 32))
	testbed.Check(t, err)
	invitation, err := r.Invite(api.Invite{Name: "c[1-2]", Role: api.NodeHost, Reusable: true})
	testbed.Check(t, err)
	join := func() (*api.Membership, error) {
		key, _, _ := ed25519.GenerateKey(nil)
		applicant := Applicant{Secret: invitation.Token, Claimed: "c1", Name: "c1", Key: key}
		return r.Join(applicant, time.Hour, func() error { return nil })
	}
	first, err := join()
	testbed.Check(t, err)
	certificate, err := x509.ParseCertificate(first.Certificate)
	testbed.Check(t, err)

	r, err = Open(db, make([]byte, 32))
	testbed.Check(t, err)
	peer, err := r.Identify(certificate)
	testbed.Check(t, err)
	near, far := net.Pipe()
	link := &resettable{Conn: near}
	daemon, err := yamux.Client(far, nil)
	testbed.Check(t, err)
	defer daemon.Close()
	go func() { _ = r.Serve(peer, "v1", link) }()
	_, err = join()
	testbed.Equal(t, "the refusal", Connected("c1").Error(), fmt.Sprint(err))

	link.reset.Store(true)
	_, err = join()
	testbed.Check(t, err)
}

// resettable is a link whose other end can be gone without a word, which shows only when it is written to.
type resettable struct {
	net.Conn
	reset atomic.Bool
}

func (c *resettable) Write(data []byte) (int, error) {
	if c.reset.Load() {
		return 0, syscall.ECONNRESET
	}
	return c.Conn.Write(data)
}
