package account

import (
	"errors"
	"testing"
)

func TestPersonalClusterPassesOverShellsThatRefuseLogins(t *testing.T) {
	for _, tt := range []struct{ variable, entry, want string }{
		{"/bin/zsh", "/bin/bash", "/bin/zsh"},
		{"", "/bin/bash", "/bin/bash"},
		{"/bin/false", "/usr/sbin/nologin", ""},
	} {
		if got := firstRealShell(tt.variable, tt.entry); got != tt.want {
			t.Errorf("firstRealShell(%q, %q) = %q, want %q", tt.variable, tt.entry, got, tt.want)
		}
	}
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
