package testbed

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

func TestMain(m *testing.M) { Main(m) }

func TestSnippetsRunAsTheirAccounts(t *testing.T) {
	c := Start(t, Options{})
	c.Equal("the user's command", Result{c.User.Name + "\n" + c.User.Work + "\n", "it's\n", 3},
		c.Run("id -un; pwd; echo "+shellword.Join("it's")+" >&2; exit 3"))
	c.Equal("the manager's name", Result{Stdout: c.Manager.Name + "\n"}, c.RunManager("id -un"))
	c.Equal("the other's name", Result{Stdout: c.Other.Name + "\n"}, c.RunOther("id -un"))
	c.Equal("the user's groups", Result{Stdout: c.User.Name + " " + c.User.ExtraGroup + "\n"}, c.Run("id -Gn"))
}
