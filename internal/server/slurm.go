package server

import (
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/internal/account"
	"github.com/pbsgate/pbsgate/internal/config"
	"github.com/pbsgate/pbsgate/internal/store"
)

func newSlurm(_ config.Backend, _ store.Identity, _ *account.Directory, log zerolog.Logger) backends.Backend {
	return native.New(log)
}
