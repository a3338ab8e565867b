// Package server wires the store, the gateway, the backends and the API into one process.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/server/gateway"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/httpapi"
	"github.com/pbsgate/pbsgate/internal/server/outbox"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/server/torque"
)

// drainTime is how long requests in progress get when the server stops.
const drainTime = time.Second

// defaultRequeueDelay is node_requeue_delay, in seconds.
const defaultRequeueDelay = 600

// Options says which server to run.
type Options struct {
	Home home.Dir
	// Name is for a new server, and is the host's by default. It must not differ from an existing server's.
	Name string
	Log  zerolog.Logger
}

// Run serves until ctx ends or a manager asks it to stop.
func Run(ctx context.Context, o Options) error {
	if err := o.Home.Create(); err != nil {
		return err
	}
	if _, err := os.Stat(o.Home.Membership()); err == nil {
		return fmt.Errorf("%s belongs to a host that has joined another server; run 'pbsgate node' here", o.Home)
	}
	release, err := daemon.Claim(o.Home.PIDFile())
	if err != nil {
		return err
	}
	db, err := store.Open(o.Home.Database())
	if err != nil {
		return err
	}
	if err := errors.Join(serve(ctx, o, db), db.Close()); err != nil {
		return err
	}
	release()
	o.Log.Info().Msg("The server has stopped. Running jobs carry on, and it learns of them when it is started again.")
	return nil
}

func serve(ctx context.Context, o Options, db *store.Store) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	identity, err := identify(db, o.Name, host)
	if err != nil {
		return err
	}
	instance, err := instanceOf(db, *identity, host, o.Home.Database())
	if err != nil {
		return err
	}
	registry, err := hosts.Open(db, identity.Secret)
	if err != nil {
		return err
	}
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	limits := quota.NewLedger()
	nodes, accounts := native.New(o.Log, limits), &account.Directory{}
	kept, err := undelivered.Open(undelivered.Folder(o.Home.Undelivered()),
		undelivered.Options{Host: host, Accounts: accounts, Log: o.Log})
	if err != nil {
		return err
	}
	records := accounting.Log(o.Home.Accounting())
	outboxes := outbox.NewSender(db, records, o.Log)
	past := newHistory(o, db, records)
	port := &tlsListener{db: db, identity: *identity, hosts: registry, log: o.Log}
	var web *httpapi.Server
	var door *torque.Door
	configured := func(c *config.Config) {
		nodes.SetRequeueDelay(
			time.Duration(min(c.Server.NodeRequeueDelay.Or(defaultRequeueDelay), math.MaxInt32)) * time.Second)
		limits.SetRules(c.Limits())
		past.Configure(c)
		port.configure(c)
		door.Configure(c)
		dialect := cmp.Or(c.Server.Dialect, pbs.TorqueDialect)
		registry.SetDialect(dialect)
		if err := o.Home.NoteDialect(dialect); err != nil {
			o.Log.Error().Err(err).Msg("The commands on this host cannot be told the server's dialect.")
		}
		if err := o.Home.NoteLSFSettings(c.Server.LSFSettings()); err != nil {
			o.Log.Error().Err(err).Msg("The lsf.conf for client tools cannot be written.")
		}
		web.SetMetricsAddress(c.Server.MetricsListen)
	}
	g, err := gateway.Open(gateway.Options{
		Store:    db,
		Past:     past.History,
		Here:     pbs.Here{Name: identity.Name, Host: host},
		Secret:   identity.Secret,
		Personal: os.Geteuid() != 0,
		Now:      time.Now,
		Accounts: accounts,
		Log:      o.Log,
		BuiltIn:  backends.Set{backends.Native: nodes},
		NewBackend: func(settings config.Backend) backends.Backend {
			return newSlurm(settings, instance, kept, limits, o.Log)
		},
		Configured: configured,
		Posted: func(box store.Box) {
			if box == store.History {
				past.Wake()
			} else {
				outboxes.Wake(box)
			}
		},
		Access: func(backend, token string) []string {
			if backend == backends.Native {
				// Its nodes vouch for their users.
				token = ""
			}
			return []string{home.Variable + "=" + string(o.Home), api.JobAccessVariable + "=" + port.access(token)}
		},
	})
	if err != nil {
		return err
	}
	shared := service.New(service.Options{
		Gateway: g, Query: g.Query, OwnerUID: uint32(os.Geteuid()), Secret: identity.Secret,
		Nodes: nodes, Accounting: records, Hosts: registry, Accounts: accounts, Undelivered: kept,
		WriteBackup: past.backUp,
		Listening:   func() *api.Remote { return port.remote(true) }, Stop: stop, Log: o.Log,
	})
	connections := guard.NewConnections()
	door = torque.NewDoor(shared, connections)
	web = httpapi.NewServer(shared, connections, door)
	port.web = web
	listener, err := unixsock.Listen(o.Home.Socket(), home.SocketMode())
	if err != nil {
		return err
	}

	// The gateway outlives the requests that are in progress.
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	g.Start(working)
	var draining sync.WaitGroup
	draining.Go(func() { outboxes.Run(working) })
	draining.Go(func() { past.Run(working) })
	draining.Go(func() { kept.Run(working) })
	draining.Go(func() { db.KeepCompact(working, o.Log) })
	draining.Go(func() { web.ServeMetrics(working) })
	draining.Go(door.Run)
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	o.Log.Info().Str("name", identity.Name).Str("socket", o.Home.Socket()).Msg("The server is ready.")
	daemon.Ready()
	select {
	case err = <-failed:
	case <-stopping.Done():
	}
	shutDown(working, web.Server, door)
	stopWorking()
	g.Wait()
	draining.Wait()
	return err
}

func shutDown(ctx context.Context, web *http.Server, door *torque.Door) {
	ctx, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	door.Shutdown(ctx)
	if web.Shutdown(ctx) != nil {
		_ = web.Close()
	}
}

// identify returns the server's identity. A new server is given one, and starts with scheduling on.
func identify(db *store.Store, name, host string) (*store.Identity, error) {
	identity, err := db.Identity()
	switch {
	case err != nil:
		return nil, err
	case identity != nil && name != "" && name != identity.Name:
		return nil, fmt.Errorf("this server is named %s, which is part of its job ids; it cannot become %s", identity.Name,
			name)
	case identity != nil:
		return identity, nil
	}
	identity = &store.Identity{Name: cmp.Or(name, host), Secret: []byte(rand.Text() + rand.Text())}
	if err := config.CheckHostName("server", identity.Name); err != nil {
		return nil, err
	}
	first := &config.Config{Server: config.Server{Scheduling: config.Optional[bool]{Value: true, IsSet: true}}}
	return identity, db.Commit(&store.Change{Identity: identity, Config: first})
}
