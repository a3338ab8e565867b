package gateway

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

// idleBackend takes every job and does nothing with it. Tests report in its place.
type idleBackend struct {
	backends.Backend
	backends.Planner
	nodes atomic.Pointer[[]backends.Node]
}

func (*idleBackend) Check(*backends.Spec) ([]translate.Finding, error)   { return nil, nil }
func (*idleBackend) Run(context.Context, func(...backends.Status) error) {}
func (*idleBackend) Add(...backends.Attempt)                             {}
func (*idleBackend) Withdraw(backends.Key)                               {}
func (*idleBackend) Kill(backends.Key, time.Duration)                    {}
func (*idleBackend) Explain(backends.Key) string                         { return "" }
func (*idleBackend) SetPolicy(backends.Policy)                           {}
func (*idleBackend) SetRerunnable(backends.Key, bool)                    {}
func (b *idleBackend) SetNodes(nodes []backends.Node)                    { b.nodes.Store(&nodes) }

func (b *idleBackend) Nodes() []backends.Node {
	if nodes := b.nodes.Load(); nodes != nil {
		return *nodes
	}
	return nil
}

// noon is where a rig's clock stands until a test moves it.
var noon = time.Date(2031, 3, 14, 12, 0, 0, 0, time.UTC)

var succeeded = backends.Status{Phase: backends.Ended, Started: time.Unix(1, 0)}

// rig is a gateway on a real store, with the execution queue "batch".
type rig struct {
	*Gateway
	t     *testing.T
	owner access.Caller
	clock atomic.Pointer[time.Time]
	path  string
	stop  func()
	// backend is what the next start uses.
	backend backends.Backend
}

func newRig(t *testing.T) *rig {
	r := openRig(t, filepath.Join(t.TempDir(), "db"))
	r.configure("create queue batch queue_type=Execution, enabled=True, started=True")
	r.configure("set server scheduling=True, default_queue=batch, acl_roots=root")
	return r
}

// openRig starts a gateway on the database at path, as it is.
func openRig(t *testing.T, path string) *rig {
	r := &rig{t: t, path: path, backend: &idleBackend{}}
	r.clock.Store(&noon)
	user, err := new(account.Directory).ByUID(uint32(os.Geteuid()))
	must(t, err)
	r.owner = access.Caller{User: user, Host: "head", IsOwner: true}
	return r.start()
}

func (r *rig) start() *rig {
	t := r.t
	db, err := store.Open(r.path)
	must(t, err)
	g, err := Open(Options{
		Store: db, Here: pbs.Here{Name: "head", Host: "head"}, Accounts: &account.Directory{}, Log: zerolog.Nop(),
		Now: func() time.Time { return *r.clock.Load() }, BuiltIn: backends.Set{backends.Native: r.backend},
		Configured: func(*config.Config) {}, Posted: func(store.Box) {},
	})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	g.Start(ctx)
	r.Gateway = g
	r.stop = sync.OnceFunc(func() {
		cancel()
		g.Wait()
		must(t, db.Close())
	})
	t.Cleanup(r.stop)
	return r
}

// restarted stops the gateway, and starts another on its database.
func (r *rig) restarted() *rig {
	return r.restartedWith(&idleBackend{})
}

func (r *rig) restartedWith(b backends.Backend) *rig {
	r.stop()
	r.backend = b
	r.start().drain()
	return r
}

// drain returns when the gateway has nothing left to settle.
func (r *rig) drain() {
	r.t.Helper()
	for behind := true; behind; {
		must(r.t, r.do(func(*tx) error {
			behind = len(r.backlog) > 0
			return nil
		}))
	}
}

var must = testbed.Check

// qmgr applies a directive in qmgr's words.
func (r *rig) qmgr(directive string) error {
	for s, err := range qmgr.Parse(directive) {
		must(r.t, err)
		d := &api.Directive{Command: api.Command(s.Verb), Kind: s.Kind, Changes: s.Changes}
		if len(s.Names) > 0 {
			d.Name = s.Names[0].Object
		}
		if _, err := r.Configure(r.owner, d); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) configure(directive string) {
	r.t.Helper()
	must(r.t, r.qmgr(directive))
}

func settings(assignments string) (list []api.Setting) {
	for _, assignment := range strings.Fields(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		list = append(list, api.Setting{Name: name, Value: api.Text(value)})
	}
	return list
}

func (r *rig) submit(assignments string) string {
	r.t.Helper()
	submitted, err := r.Submit(r.owner, &api.Submission{Script: "true", Settings: settings(assignments)})
	must(r.t, err)
	return submitted.ID
}

func (r *rig) job(text string) *pbs.Job {
	id, _, _ := pbs.ParseID(text)
	return r.Query.State().Job(id)
}

// report closes the job's open attempt.
func (r *rig) report(id string, status backends.Status) {
	r.t.Helper()
	status.Key = r.job(id).Attempt.Key
	must(r.t, r.do(func(t *tx) error { t.report(status); return nil }))
}

// act returns the code of the first refusal, or zero.
func (r *rig) act(verb api.Verb, a api.Action) pbs.Code {
	r.t.Helper()
	results, err := r.Act(r.t.Context(), r.owner, verb, &a)
	must(r.t, err)
	if results[0].Error != nil {
		return results[0].Error.Code
	}
	return 0
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
