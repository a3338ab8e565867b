package server

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/translate"
)

// SlurmOptions returns what a backend's attributes say.
func SlurmOptions(b config.Backend) slurm.Options {
	return slurm.Options{
		Name:         b.Name,
		URL:          b.URL,
		CAFile:       b.CAFile,
		APIVersion:   b.APIVersion,
		JWTKey:       b.JWTKey,
		TokenFile:    b.TokenFile,
		TokenCommand: b.TokenCommand,
		MaxJobs:      b.MaxJobs.Value,
		SpoolDir:     b.Spool,
		Program:      b.Program,
		Commands:     b.Commands,
		Site: translate.SlurmSite{
			Partition: b.Partition, GPUPartition: b.GPUPartition, RefuseUnknown: b.UnknownResources == "refuse",
			Features: pairs(b.FeatureMap), Accounts: pairs(b.AccountMap), QOS: pairs(b.QOSMap), Resources: pairs(b.ResourceMap),
		},
	}
}

func pairs(list []string) map[string]string {
	mapped := map[string]string{}
	for _, entry := range list {
		from, to, _ := strings.Cut(entry, ":")
		mapped[from] = to
	}
	return mapped
}

// instanceOf names the server that has the database. A copy has the same secret, but another origin or another
// host, so it does not take the original's jobs in Slurm for strays of its own.
func instanceOf(db *store.Store, identity store.Identity, host, path string) (string, error) {
	origin, err := db.Origin()
	return fmt.Sprintf("%s %s %s %s", identity.Secret, host, path, origin), err
}

// newSlurm takes Slurm's nodes to have this program, and its commands, where this host has them, unless the site says
// otherwise.
func newSlurm(
	settings config.Backend, server string, servers *group.Group, kept *undelivered.Store, limits *quota.Ledger,
	log zerolog.Logger,
) backends.Backend {
	o := SlurmOptions(settings)
	own, _ := os.Executable()
	o.Program = cmp.Or(o.Program, own)
	o.Shims, o.OffPath = filepath.Dir(o.Program), !home.OnDefaultPath(o.Program)
	instance := sha256.Sum256(fmt.Appendf(nil, "slurm instance %s %s", server, settings.Name))
	o.Instance, o.Log = fmt.Sprintf("%x", instance[:6]), log
	o.Undelivered, o.Limits = kept, limits
	o.Lead, o.Servers = servers, servers.Addresses
	return slurm.New(o)
}
