package slurm

import (
	"path"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/peek"
)

var _ peek.Backend = (*Backend)(nil)

// OutputSite implements [peek.Backend]. Slurm's nodes have no daemon of ours, so only shared files can be read.
func (b *Backend) OutputSite(a *backends.Attempt, owner account.User, host string) peek.Site {
	spool, site := b.spoolOf(owner), b.siteOf(a, owner, nil)
	site.Host = host
	return peek.Site{Site: site, Spool: peek.Spool{
		Folder: path.Join(spool, "undelivered"), Shared: path.Dir(site.Dir), Result: resultFile(spool, nameOf(a)),
	}}
}
