package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/home"
)

const pamName = "pam"

type pamCommand struct {
	Home string
}

// Run is what pam_exec runs for sshd, whose process for the connection is its parent.
func (c *pamCommand) Run() error {
	name, stage := pamItem("PAM_USER"), pamItem("PAM_TYPE")
	switch {
	case name == "":
		return errors.New("PAM_USER is not set; this command is for pam_exec, in /etc/pam.d/sshd")
	case stage == "close_session":
		return nil
	case stage != "account" && stage != "open_session":
		return fmt.Errorf("this command is for PAM's account and session stages, not for %q", stage)
	}
	// PAM passes on the variables in a user's ~/.pam_environment, which must choose neither a program nor a cluster.
	os.Clearenv()
	if err := errors.Join(os.Setenv("PATH", home.DefaultPath), os.Setenv(home.Variable, c.Home)); err != nil {
		return err
	}
	user, err := new(account.Directory).ByName(name)
	if err == nil && user.UID != 0 {
		err = native.AdoptLogin(home.ForServer().Nodes(), user.UID, os.Getppid())
	}
	if err != nil {
		return fmt.Errorf("access denied: %w", err)
	}
	return nil
}

// pamItem returns the last value of a variable. pam_exec adds its own after the user's, and os.Getenv gives the first.
func pamItem(name string) (value string) {
	entries := os.Environ()
	if text, err := os.ReadFile("/proc/self/environ"); err == nil {
		entries = strings.Split(string(text), "\x00")
	}
	for _, entry := range entries {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}
