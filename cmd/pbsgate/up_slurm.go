package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server"
	"github.com/pbsgate/pbsgate/internal/tools/cluster"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
)

const (
	slurmBackend  = "slurm"
	tokenVariable = "SLURM_JWT"
)

var errNeedsSlurm = errors.New("the flags for Slurm need --slurm URL; to change a backend that exists, use qmgr")

// slurmFlags name a Slurm cluster.
type slurmFlags struct {
	URL          string `group:"Slurm" name:"slurm" placeholder:"URL"`
	Partition    string `group:"Slurm" placeholder:"NAME"`
	JWTKey       string `group:"Slurm" name:"jwt-key" placeholder:"FILE" xor:"token"`
	TokenFile    string `group:"Slurm" placeholder:"FILE" xor:"token"`
	TokenCommand string `group:"Slurm" placeholder:"LINE" xor:"token"`
	CAFile       string `group:"Slurm" name:"ca-file" placeholder:"FILE"`
}

func (f slurmFlags) namesToken() bool { return f.JWTKey+f.TokenFile+f.TokenCommand != "" }

// useScontrol is the last resort for a token.
func (f *slurmFlags) useScontrol() error {
	if _, err := exec.LookPath("scontrol"); err != nil {
		return errors.New("there is no token for Slurm: set " + tokenVariable + " to what 'scontrol token' prints on the " +
			"cluster, or give --token-file, --token-command or --jwt-key")
	}
	f.TokenCommand = "scontrol token"
	return nil
}

// backend checks the flags by qmgr's rules. It returns the backend, and the directive that makes it.
func (f slurmFlags) backend() (*config.Backend, api.Directive, error) {
	create := api.Directive{Command: api.Create, Kind: api.Backend, Name: slurmBackend}
	for _, path := range []*string{&f.JWTKey, &f.TokenFile, &f.CAFile} {
		if *path != "" {
			var err error
			*path, err = filepath.Abs(*path)
			if err != nil {
				return nil, create, err
			}
		}
	}
	changes := cluster.Set(config.AttrType, "slurm", config.AttrURL, f.URL, config.AttrPartition, f.Partition,
		config.AttrCAFile, f.CAFile, config.AttrJWTKey, f.JWTKey, config.AttrTokenFile, f.TokenFile,
		config.AttrTokenCommand, f.TokenCommand)
	create.Changes = slices.DeleteFunc(changes, func(c api.Change) bool { return c.Value == "" })
	made, _, err := new(config.Config).Apply(&create, config.Owner, 0)
	if err != nil {
		return nil, create, err
	}
	return made.Backend(slurmBackend), create, nil
}

// upOnSlurm comes up even if Slurm does not answer, since jobs can wait for it.
func (c *upCommand) upOnSlurm(ctx context.Context, o cluster.Options) error {
	flags, isFirstToken := c.Slurm, false
	if !flags.namesToken() {
		// A cluster that exists keeps the kind of token that it was made with.
		isFirstToken = !home.Exists(o.Home.Layout()) && os.Getenv(tokenVariable) != ""
		if isFirstToken || home.Exists(savedToken(o.Home)) {
			flags.TokenFile = savedToken(o.Home)
		} else if err := flags.useScontrol(); err != nil {
			return err
		}
	}
	backend, create, err := flags.backend()
	if err != nil {
		return err
	}
	set := cluster.SetServer(config.AttrDefaultBackend, slurmBackend)
	if c.Listen != "" {
		set.Changes = append(set.Changes, cluster.Set(config.AttrListen, c.Listen)...)
	}
	if _, _, err := (&config.Config{Backends: []*config.Backend{backend}}).Apply(&set, config.Owner, 0); err != nil {
		return err
	}
	o.Layout.Setup = append([]api.Directive{create, set}, o.Layout.Setup...)
	if err := upWithToken(ctx, o, isFirstToken); err != nil {
		return err
	}
	if err := warnOfSlurm(ctx, o.Home); err != nil {
		return err
	}
	return printStatus(ctx, o.Home)
}

// warnOfSlurm checks the backend as it is now, which qmgr may have changed since it was made.
func warnOfSlurm(ctx context.Context, dir home.Dir) error {
	running := client.New(dir)
	defer running.Close()
	site, err := siteconfig.Fetch(ctx, running)
	if err != nil || site.Config.Backend(slurmBackend) == nil {
		return err
	}
	options := server.SlurmOptions(*site.Config.Backend(slurmBackend))
	for _, d := range slurm.Doctor(ctx, options, slurm.Checks{Listen: &site.Config.Server.Listen}) {
		if d.Cure != "" {
			fmt.Fprintf(os.Stderr, "pbsgate: warning: %s: %s\npbsgate: to mend it: %s\n", d.Subject, d.Text, d.Cure)
		}
	}
	return nil
}

func savedToken(dir home.Dir) string { return filepath.Join(dir.Private(), "slurm.token") }

// upWithToken brings the cluster up. It saves $SLURM_JWT if first is set, or in place of one that was saved before.
func upWithToken(ctx context.Context, o cluster.Options, first bool) error {
	token := os.Getenv(tokenVariable)
	if first {
		if err := o.Home.Create(); err != nil {
			return err
		}
		if err := saveToken(savedToken(o.Home), token); err != nil {
			return err
		}
	}
	// An up that is refused may have been meant for another Slurm, and so may its token.
	if err := cluster.Up(ctx, o); err != nil || token == "" || !home.Exists(savedToken(o.Home)) {
		return err
	}
	return saveToken(savedToken(o.Home), token)
}

func saveToken(path, token string) error { return home.ReplaceFile(path, []byte(token+"\n"), 0o600) }
