package gateway

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/translate"
)

// idleBackend takes every job and does nothing with it. Tests report in its place.
type idleBackend struct{ Native }

func (*idleBackend) Check(*backends.Spec) ([]translate.Finding, error)   { return nil, nil }
func (*idleBackend) Run(context.Context, func(...backends.Status) error) {}
func (*idleBackend) Add(...backends.Attempt)                             {}
func (*idleBackend) Withdraw(backends.Key)                               {}
func (*idleBackend) Kill(backends.Key, time.Duration)                    {}
func (*idleBackend) SetPolicy(backends.Policy)                           {}
func (*idleBackend) SetNodes([]backends.Node)                            {}

// rig is a gateway on a real store, with the execution queue "batch".
type rig struct {
	*Gateway
	t     *testing.T
	owner Caller
	path  string
	stop  func()
}

func newRig(t *testing.T) *rig {
	r := openRig(t, filepath.Join(t.TempDir(), "db"))
	r.addQueue("batch", "queue_type=Execution")
	r.configure(api.Set, api.Server, "", "scheduling=True default_queue=batch acl_roots=root")
	return r
}

// openRig starts a gateway on the database at path, as it is.
func openRig(t *testing.T, path string) *rig {
	db, err := store.Open(path)
	must(t, err)
	uid := uint32(os.Geteuid())
	g, err := Open(Options{
		Store:      db,
		Identity:   store.Identity{Name: "head"},
		Host:       "head",
		OwnerUID:   uid,
		Accounts:   &account.Directory{},
		Log:        zerolog.Nop(),
		Native:     &idleBackend{},
		Configured: func(*config.Config) {},
		Posted:     func(store.Box) {},
	})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	g.Start(ctx)
	r := &rig{Gateway: g, t: t, path: path}
	r.stop = sync.OnceFunc(func() {
		cancel()
		g.Wait()
		must(t, db.Close())
	})
	t.Cleanup(r.stop)
	r.owner, err = g.CallerByUID(uid)
	must(t, err)
	return r
}

// restarted stops the gateway, and starts another on its database.
func (r *rig) restarted() *rig {
	r.stop()
	next := openRig(r.t, r.path)
	next.drain()
	return next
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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) configure(command api.Command, kind api.Kind, name, assignments string) {
	r.t.Helper()
	d := &api.Directive{Command: command, Kind: kind, Name: name}
	for _, s := range settings(assignments) {
		d.Changes = append(d.Changes, api.Change{Name: s.Name, Operator: "=", Value: string(s.Value)})
	}
	_, err := r.Configure(r.owner, d)
	must(r.t, err)
}

func (r *rig) addQueue(name, assignments string) {
	r.t.Helper()
	r.configure(api.Create, api.Queue, name, "enabled=True started=True "+assignments)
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
	return r.published.Load().job(id)
}

// report closes the job's open attempt.
func (r *rig) report(id string, status backends.Status) {
	r.t.Helper()
	status.Key = r.job(id).Attempt.Key
	must(r.t, r.do(func(t *tx) error { t.report(status); return nil }))
}

// act returns the code of the first refusal, or zero.
func (r *rig) act(c Caller, verb api.Verb, a api.Action) pbs.Code {
	r.t.Helper()
	results, err := r.Act(r.t.Context(), c, verb, &a)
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
