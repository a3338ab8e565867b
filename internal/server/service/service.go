// Package service holds the rules that every front door shares: who a caller is, who may do what, each user's turn,
// tracing, and the streams of terminals, tasks and files. It knows no wire protocol.
//
// A front door calls [Service.ConfirmLead], [Service.Identify] and [Service.TakeTurn], and then the method for the
// request. Where there is no such method, the gateway or the reader applies all the rules, and the front door calls it
// with the caller.
package service

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/peek"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/gateway"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/query"
)

// Nodes is the native backend's side of the streams.
type Nodes interface {
	HasNode(name string) bool
	// Answers reports whether the node's daemon is there.
	Answers(name string) bool
	Diagnose(name string) (*api.Diagnosis, error)
	ServeNode(name string, conn net.Conn) error
	OpenTask(k backends.Key, host string) (net.Conn, error)
	// Keepers returns the nodes that keep undelivered output of a user's.
	Keepers(uid uint32) []undelivered.Keeper
}

// Options is what the service acts on.
type Options struct {
	Gateway *gateway.Gateway
	Query   *query.Reader
	// OwnerUID is the user who runs the server. Unless it is root, nobody else is served.
	OwnerUID   uint32
	Secret     access.Secret
	Nodes      Nodes
	Accounting accounting.Log
	Hosts      *hosts.Registry
	Group      *group.Group
	// Needs returns the paths that each server must have.
	Needs    func(*config.Config) []group.Need
	Accounts *account.Directory
	// Undelivered has the output that jobs on Slurm could not deliver.
	Undelivered undelivered.Keeper
	// Listening returns the server's TLS port, or nil if other hosts cannot reach it.
	Listening func() *api.Remote
	// WriteBackup writes an archive of the server's state.
	WriteBackup func(context.Context, io.Writer) error
	// Stop makes the server stop. It must not block.
	Stop func()
	Log  zerolog.Logger
}

// Service is shared by all front doors, so that a user has one share of the server and a job one terminal.
type Service struct {
	Options
	terminals switchboard
	turns     *guard.Turns
	arrivals  arrivals
	peeks     peek.Host
}

// New returns the service of a server.
func New(o Options) *Service {
	return &Service{Options: o, terminals: switchboard{lines: map[pbs.ID]*line{}}, turns: guard.NewTurns()}
}

// ErrCutShort means that a part of an answer may have been sent, which must not pass for the whole.
var ErrCutShort = errors.New("the answer was cut short")

// Health fails while the database does.
func (s *Service) Health() (*api.Health, error) {
	if s.Gateway.Counters().Failing {
		return nil, pbs.Refusef(pbs.Unavailable, "the server's last write to its database failed; its log says why")
	}
	return &api.Health{Status: "ok"}, nil
}

// Backup writes an archive for the server's owner. It calls begin only if the caller may have one.
func (s *Service) Backup(ctx context.Context, c *Caller, begin func() io.Writer) error {
	if err := c.needOwner(); err != nil {
		return err
	}
	if err := s.WriteBackup(ctx, begin()); err != nil {
		s.Log.Error().Err(err).Msg("A backup failed.")
		return ErrCutShort
	}
	s.Log.Info().Stringer("by", c).Msg("A backup was taken.")
	return nil
}

// Shutdown stops the server for a manager.
func (s *Service) Shutdown(c *Caller) error {
	if !s.isManager(c) {
		return pbs.Refuse(pbs.Unauthorized)
	}
	s.Log.Info().Stringer("by", c).Msg("The server was asked to stop.")
	s.Stop()
	return nil
}

// ImportUsage loads past use into fair share. Only a manager may make the server read so many values.
func (s *Service) ImportUsage(c *Caller, read func() (*api.PastUse, error)) (*api.UsageImported, error) {
	if !s.isManager(c) {
		return nil, pbs.Refuse(pbs.Unauthorized)
	}
	use, err := read()
	if err != nil {
		return nil, err
	}
	if use.Runs == nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "runs is missing; an empty list removes the source")
	}
	counted, err := s.Gateway.ImportUsage(use.Source, use.Runs)
	if err == nil && counted > 0 {
		s.Log.Info().Stringer("by", c).Str("source", use.Source).Int("jobs", counted).Msg("Past use was loaded.")
	}
	return &api.UsageImported{Counted: counted}, err
}
