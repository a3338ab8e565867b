package main

import (
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/release"
	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims"
)

type shimsCommand struct {
	Install shimsInstallCommand `cmd:""`
}

type shimsInstallCommand struct {
	Dir   string `arg:""`
	Force bool
}

func (c *shimsInstallCommand) Run() error { return home.InstallShims(c.Dir, shims.Names(), c.Force) }

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish"`
}

func (c *completionCommand) Run(parsed *kong.Context) error {
	_, err := fmt.Print(manual.Completion(c.Shell, ownHelp(parsed.Model)))
	return err
}

type manualCommand struct {
	Dir string `arg:""`
}

func (c *manualCommand) Run(parsed *kong.Context) error {
	return manual.WriteManPages(c.Dir, ownHelp(parsed.Model))
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println(version())
	return err
}

func version() string {
	return fmt.Sprintf("pbsgate %s, matching Torque %s", release.Version(), pbs.TorqueVersion)
}
