package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"os"
	"sync"
	"time"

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
	"github.com/pbsgate/pbsgate/internal/server/group"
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

// serve is the work of a single server, and of a leader.
func serve(ctx context.Context, o Options, db *store.Store, servers *group.Group, instance string) error {
	host, front := servers.Machine, o.Home.Front()
	identity, err := identify(db, o.Name, host)
	if err != nil {
		return err
	}
	registry, err := hosts.Open(db, identity.Secret)
	if err != nil {
		return err
	}
	port := &tlsListener{db: db, identity: *identity, servers: servers, log: o.Log}
	err = servers.Begin(group.Led{
		Store: db, Hosts: registry, Secret: identity.Secret, Instance: instance, Listening: port.ownAddress,
	})
	if err != nil {
		return err
	}
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	limits := quota.NewLedger()
	nodes, accounts := native.New(o.Log, limits), &account.Directory{}
	nodes.SetLead(servers)
	kept, err := undelivered.Open(undelivered.Folder(front.Undelivered()),
		undelivered.Options{Host: host, Accounts: accounts, Log: o.Log})
	if err != nil {
		return err
	}
	records := accounting.Log(o.Home.Accounting())
	outboxes := outbox.NewSender(db, records, o.Log)
	past := newHistory(o, db, records)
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
		if err := front.NoteDialect(dialect); err != nil {
			o.Log.Error().Err(err).Msg("The commands on this host cannot be told the server's dialect.")
		}
		if err := front.NoteLSFSettings(c.Server.LSFSettings()); err != nil {
			o.Log.Error().Err(err).Msg("The lsf.conf for client tools cannot be written.")
		}
		web.SetMetricsAddress(c.Server.MetricsListen)
	}
	g, err := gateway.Open(gateway.Options{
		Store:    db,
		Past:     past.History,
		Here:     pbs.Here{Name: identity.Name, Host: host, Joined: servers.HasJoined()},
		Secret:   identity.Secret,
		Personal: os.Geteuid() != 0,
		Now:      time.Now,
		Accounts: accounts,
		Log:      o.Log,
		BuiltIn:  backends.Set{backends.Native: nodes},
		NewBackend: func(settings config.Backend) backends.Backend {
			return newSlurm(settings, instance, servers, kept, limits, o.Log)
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
			return []string{home.Variable + "=" + string(front), api.JobAccessVariable + "=" + port.access(token)}
		},
	})
	if err != nil {
		return err
	}
	shared := service.New(service.Options{
		Gateway: g, Query: g.Query, OwnerUID: uint32(os.Geteuid()), Secret: identity.Secret,
		Nodes: nodes, Accounting: records, Hosts: registry, Accounts: accounts, Undelivered: kept,
		WriteBackup: past.backUp, Group: servers, Needs: needsOf,
		Listening: func() *api.Remote { return port.remote(true) }, Stop: stop, Log: o.Log,
	})
	connections := servers.Port.Connections
	door = torque.NewDoor(shared, connections)
	web = httpapi.NewServer(shared, connections, door)
	listener, err := unixsock.Listen(o.Home.Socket(), home.SocketMode())
	if err != nil {
		return err
	}

	// The gateway outlives the requests that are in progress.
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	requests := servers.Port.Requests()
	g.Start(working)
	g.SubmitDrafts()
	var draining sync.WaitGroup
	draining.Go(func() { outboxes.Run(working) })
	draining.Go(func() { past.Run(working) })
	draining.Go(func() { kept.Run(working) })
	draining.Go(func() { db.KeepCompact(working, o.Log) })
	draining.Go(func() { web.ServeMetrics(working) })
	draining.Go(door.Run)
	draining.Go(func() { servers.Tend(working) })
	failed := make(chan error, 3)
	go func() { failed <- web.Serve(listener) }()
	go func() { failed <- web.ServeRemote(requests) }()
	go func() {
		if servers.AwaitDeposition(working) {
			failed <- errDeposed
		}
	}()
	if err := servers.Announce(); err != nil {
		o.Log.Error().Err(err).Msg("The commands on this host cannot be told which server leads.")
	}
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
