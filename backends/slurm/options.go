package slurm

import (
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

// Options configures the backend for one Slurm cluster.
type Options struct {
	// Name is the backend's name in messages. Instance marks its jobs in Slurm, of which it cancels those that it does
	// not know. No other backend, of this or any server, may have the same. Both are single words.
	Name, Instance string

	// URL is that of slurmrestd: http://, https:// or unix:///path.
	URL, CAFile string
	// APIVersion, such as "v0.0.42", skips the discovery.
	APIVersion string
	// One of these three authenticates. TokenCommand is a line for sh that prints a token.
	JWTKey, TokenFile, TokenCommand string

	Site translate.SlurmSite
	// MaxJobs caps the jobs that are in Slurm at once. Zero is 1000.
	MaxJobs int
	// SpoolDir holds a folder for each user's jobs. By default that folder is ~/.pbsgate.
	SpoolDir string
	// Program is the path of the pbsgate binary on Slurm's nodes, and Shims a folder of links to it there. It goes on
	// each job's PATH if OffPath is set. A plain job needs neither.
	Program, Shims string
	OffPath        bool
	// Commands is the folder of Slurm's own commands, if they cannot be found otherwise.
	Commands string
	// Undelivered, if set, is told of the output that jobs could not deliver.
	Undelivered *undelivered.Store
	// Limits, if set, has the limits on running jobs, which other backends may share.
	Limits *quota.Ledger
	// Lead, if set, is confirmed before each request that changes anything in Slurm.
	Lead backends.Lead
	// Servers, if set, returns the addresses of several servers with commas between them, and nothing for a single one.
	Servers func() string

	Log zerolog.Logger
}

// restConfig reads as the user self.
func (o *Options) restConfig(self string) rest.Config {
	config := rest.Config{
		URL: o.URL, CAFile: o.CAFile, APIVersion: o.APIVersion, JWTKey: o.JWTKey, TokenFile: o.TokenFile,
		TokenCommand: o.TokenCommand, Self: self,
	}
	if o.Lead != nil {
		config.Confirm = o.Lead.Confirm
	}
	return config
}
