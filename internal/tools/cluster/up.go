package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	pollInterval = 5 * time.Millisecond
	// startLimit leaves a server time to load a very large database.
	startLimit = 2 * time.Minute
	// maxHostNameBytes is the kernel's limit.
	maxHostNameBytes = 64
	// EvictSignal makes a node's daemon end its jobs before it stops.
	EvictSignal = syscall.SIGUSR1
)

// Options says which cluster to bring up.
type Options struct {
	Home       home.Dir
	ServerName string
	// Commands are the names that jobs find in the state folder.
	Commands []string
	// Layout is for a new cluster. If Insist is set, an existing one must have been made with the same.
	Layout Layout
	Insist bool
	// Tethered ends the daemons, and their jobs, when the calling process ends.
	Tethered bool
}

// starter starts daemons and notices when one gives up.
type starter struct {
	Options
	client *client.Client
	died   chan error
	// absence is why the last request got no answer, if it got none.
	absence error
}

// Up starts whichever of the cluster's daemons are not running, and returns when all are ready.
func Up(ctx context.Context, o Options) error {
	if err := o.Home.Create(); err != nil {
		return err
	}
	unlock, err := lock(o.Home)
	if err != nil {
		return err
	}
	defer unlock()
	layout, err := o.existingLayout()
	if err != nil {
		return err
	}
	if err := home.InstallShims(o.Home.Shims(), o.Commands, true); err != nil {
		return err
	}
	daemon.SealDescriptors()
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	s := &starter{Options: o, client: client.New(o.Home), died: make(chan error, MaxLocalNodes+MaxLocalServers)}
	s.client.Patience = 0
	defer s.client.Close()
	if o.Home.IsFront() || o.Layout.Servers > 0 {
		return s.upSeveral(ctx, layout)
	}
	if layout != nil && home.Exists(o.Home.Seat()) {
		return s.upSeated(ctx, layout)
	}
	if err := s.startServer(ctx); err != nil {
		return err
	}
	if layout == nil {
		layout = &o.Layout
		if err := s.setUp(ctx); err != nil {
			return err
		}
	}
	return s.startNodes(ctx, layout)
}

// existingLayout returns nil if the cluster is yet to be made, in the shape that o then has.
func (o *Options) existingLayout() (*Layout, error) {
	layout, err := loadLayout(o.Home)
	if err != nil {
		return nil, err
	}
	isSeated := home.Exists(o.Home.Seat())
	hasState := isSeated || home.Exists(o.Home.Database())
	switch {
	case o.Layout.Servers > 0 && hasState:
		return nil, fmt.Errorf("%s holds a server already; add others with 'pbsgate hosts invite NAME --server' and "+
			"'pbsgate join', or set %s to a new folder", o.Home, home.Variable)
	case layout == nil && isSeated && o.Insist:
		return nil, fmt.Errorf("%s holds one of several servers; run pbsgate up without flags", o.Home)
	case layout == nil && isSeated:
		// The cluster was made elsewhere.
		return &Layout{}, nil
	case layout == nil:
		return nil, nil
	case o.Insist && !bytes.Equal(layout.encode(), o.Layout.encode()),
		o.Layout.Servers > 0 && o.Layout.Servers != layout.Servers:
		return nil, fmt.Errorf("%s holds a cluster of another shape; run pbsgate up without flags to resume it "+
			"and change it with qmgr, or set %s to a new folder", o.Home, home.Variable)
	case !hasState && !hasLocalState(o.Home):
		// The database has been moved away, so the cluster is made anew in its old shape.
		o.Layout = *layout
		return nil, nil
	}
	return layout, nil
}

// lock keeps two commands from starting or stopping one cluster at once.
func lock(dir home.Dir) (unlock func(), err error) {
	folder, err := os.Open(dir.Private())
	if err != nil {
		return nil, err
	}
	// A file system without such locks still has the daemons' own.
	_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	return func() { _ = folder.Close() }, nil
}

func (s *starter) startServer(ctx context.Context) error {
	started := false
	return s.awaitServer(ctx, func() error {
		// A server that has just been killed may hold its lock for a moment longer.
		if started || daemon.Find(s.Home.PIDFile()) != 0 {
			return nil
		}
		started = true
		return s.spawnServer(s.Home)
	})
}

func (s *starter) spawnServer(dir home.Dir) error {
	return s.spawn(dir.ServerLog(), &syscall.SysProcAttr{}, syscall.SIGTERM, []string{home.Variable + "=" + string(dir)},
		"server", "--name="+s.ServerName)
}

// awaitServer calls start before each try.
func (s *starter) awaitServer(ctx context.Context, start func() error) error {
	var server *api.Objects
	err := s.await(ctx, "the server", func() (ready bool, err error) {
		if err := start(); err != nil {
			return false, err
		}
		server, err = s.client.Objects(ctx, api.Server)
		return err == nil, s.unlessPassing(err)
	})
	if err == nil && s.ServerName != "" && server.Server != s.ServerName {
		err = fmt.Errorf("the server in %s is named %s, not %s", s.Home, server.Server, s.ServerName)
	}
	return err
}

// unlessPassing returns nil for the error of a server that is starting, or of an election.
func (s *starter) unlessPassing(err error) error {
	s.absence = nil
	if err != nil && slices.Contains([]pbs.Code{pbs.NoServer, pbs.Unavailable}, pbs.AsError(err).Code) {
		s.absence = err
		return nil
	}
	return err
}

// setUp can be run again after it was cut short.
func (s *starter) setUp(ctx context.Context) error {
	for _, directive := range s.Layout.Setup {
		if directive.Command == api.Create {
			existing, err := s.client.Objects(ctx, directive.Kind)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(existing.Objects, func(o api.Object) bool { return o.Name == directive.Name }) {
				directive.Command = api.Set
			}
		}
		if _, err := s.client.Configure(ctx, &directive); err != nil {
			return fmt.Errorf("%s %s %s: %w", directive.Command, directive.Kind, directive.Name, err)
		}
	}
	return home.ReplaceFile(s.Home.Layout(), s.Layout.encode(), 0o644)
}

// startNodes passes over the nodes that have been deleted from the configuration.
func (s *starter) startNodes(ctx context.Context, layout *Layout) error {
	nodes, started := layout.Nodes, map[string]bool{}
	shares := sync.OnceValue(func() map[string][]string { return layout.gpuVariables(ctx) })
	return s.await(ctx, "the nodes", func() (bool, error) {
		configured, err := s.client.Objects(ctx, api.Node)
		if err != nil {
			return false, s.unlessPassing(err)
		}
		ready := true
		for _, object := range configured.Objects {
			i := slices.IndexFunc(nodes, func(n LocalNode) bool { return n.Name == object.Name })
			if i < 0 || object.Attributes.Get(config.AttrBackend) != "" {
				continue
			}
			running := daemon.Find(s.Home.NodePIDFile(object.Name)) != 0
			if !running && !started[object.Name] {
				started[object.Name] = true
				if err := s.startNode(nodes[i], shares()[object.Name]); err != nil {
					return false, err
				}
			}
			// Only a connected node has a status, also if its health check keeps it down.
			ready = ready && running && object.Attributes.Get(config.AttrStatus) != ""
		}
		return ready, nil
	})
}

// startNode gives a made-up node its own host name, where root can, so that its jobs see the node's.
func (s *starter) startNode(n LocalNode, variables []string) error {
	if err := errors.Join(os.MkdirAll(s.Home.Node(n.Name), 0o755), os.Chmod(s.Home.Node(n.Name), 0o755)); err != nil {
		return err
	}
	args := []string{"node", "--name=" + n.Name, "--memory=" + strconv.FormatInt(n.Memory, 10)}
	if host, _ := os.Hostname(); host != n.Name && len(n.Name) <= maxHostNameBytes && os.Geteuid() == 0 {
		err := s.spawn(s.Home.NodeLog(n.Name), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUTS}, EvictSignal, variables,
			append(args, "--set-hostname")...)
		if !errors.Is(err, syscall.EPERM) {
			return err
		}
	}
	return s.spawn(s.Home.NodeLog(n.Name), &syscall.SysProcAttr{}, EvictSignal, variables, args...)
}

func (s *starter) spawn(
	logPath string, attributes *syscall.SysProcAttr, whenOrphaned syscall.Signal, variables []string, args ...string,
) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(logPath, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	begin, _ := log.Seek(0, io.SeekEnd)
	attributes.Setsid = true
	if s.Tethered {
		attributes.Pdeathsig = whenOrphaned
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = "/"
	cmd.Env = slices.Concat(os.Environ(), []string{home.Variable + "=" + string(s.Home)}, variables)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = attributes
	if err := cmd.Start(); err != nil {
		return errors.Join(err, log.Close())
	}
	go func() {
		defer log.Close()
		if cmd.Wait() == nil && args[0] == "server" && s.Home.IsFront() {
			// It has learnt that it was removed. The others go on.
			return
		}
		said, _ := io.ReadAll(io.NewSectionReader(log, begin, 4<<10))
		s.died <- fmt.Errorf("the %s did not start, and logged this: %s", args[0], bytes.TrimSpace(said))
	}()
	return nil
}

func (s *starter) await(ctx context.Context, what string, ready func() (bool, error)) error {
	for {
		if done, err := ready(); done || err != nil {
			return err
		}
		select {
		case err := <-s.died:
			return err
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s; see the logs in %s: %w", what, s.Home, cmp.Or(s.absence, ctx.Err()))
		case <-time.After(pollInterval):
		}
	}
}
