package account

import (
	"errors"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestPersonalClusterPassesOverShellsThatRefuseLogins(t *testing.T) {
	testbed.Equal(t, "with SHELL set", "/bin/zsh", firstRealShell("/bin/zsh", "/bin/bash"))
	testbed.Equal(t, "without it", "/bin/bash", firstRealShell("", "/bin/bash"))
	testbed.Equal(t, "with no real shell", "", firstRealShell("/bin/false", "/usr/sbin/nologin"))
}

func TestLookups(t *testing.T) {
	var d Directory
	if user, err := d.ByUID(0); err != nil || user.Name != "root" || d.Remembered("root").Home != user.Home {
		t.Errorf("uid 0 is %+v, %v", user, err)
	}
	for _, name := range []string{"no-such-user-here", "--help"} {
		if user, err := d.ByName(name); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q is %+v, %v; want ErrUnknown", name, user, err)
		}
	}
	if user, err := d.Owner("root", nil, "no-such-group-here"); err == nil {
		t.Errorf("a foreign group gave %+v", user)
	}
}

func TestUnsetUserIsNeverRoot(t *testing.T) {
	if credential, err := (User{}).Credential(); err == nil {
		t.Errorf("got %+v, want an error", credential)
	}
}
